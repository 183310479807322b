#include "device/recording/key.hpp"

#include <fmt/core.h>

#include <string_view>

#include "core/model/serial.hpp"
#include "device/encoding.hpp"
#include "device/recording/noise.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t longest_slug = 48;

/// Of where the pointers are and where they lead. All that lead to no buffer of the job are alike.
std::string digest_pointers(const std::vector<Word>& pointers, const NoiseFinder& finder) {
  Writer writer;
  for (const Word& pointer : pointers) {
    const std::optional<BufferPlace> place = finder.locate(pointer.value);
    writer(pointer.offset, place ? place->region + 1 : 0, place ? place->distance : 0);
  }
  return digest(writer.view());
}

void write_input(Writer& writer, const Input& input, const NoiseFinder& finder) {
  std::vector<Word> pointers = finder.pointers(input.contents, *input.element);
  writer(digest_pointers(pointers, finder));

  Contents quiet = input.contents;
  for (Word& pointer : pointers) {
    pointer.value = 0;
  }
  write_words(quiet, pointers);
  // Padding becomes the fill, which leaves absent chunks absent.
  copy_padding(quiet, Contents(quiet.size(), quiet.fill()), *input.element);

  writer(quiet.size(), quiet.fill(), quiet.chunks().size());
  for (const auto& [index, chunk] : quiet.chunks()) {
    writer(index, digest(*chunk));
  }
}

std::string digest_launch(const Job& job) {
  Writer writer;
  writer(job.kernel->name);
  if (job.variant != nullptr) {
    writer(job.variant->cause);
  }
  if (job.cooperative) {
    writer(std::string_view("cooperative"));
  }
  shape_fields(writer, job.shape);
  writer(job.regions.size());
  for (const Region& region : job.regions) {
    // Nothing else tells two variables apart: no pointer leads to them.
    writer(region.variable != nullptr ? region.variable->name : "");
  }
  const NoiseFinder finder(job);
  for (const Input& input : inputs_of(job)) {
    write_input(writer, input, finder);
  }
  return digest(writer.view());
}

std::string digest_toolchain(const Job& job) {
  Writer writer;
  writer(job.image->nvcc_version, job.build->architecture);
  return digest(writer.view());
}

/// Not std::isalnum, whose answer depends on the locale.
bool is_letter_or_digit(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9');
}

/// The name's runs of letters and digits, joined by underscores.
std::string slug_of(std::string_view name) {
  std::string slug;
  for (const char character : name) {
    if (is_letter_or_digit(character)) {
      slug += character;
    } else if (!slug.empty() && slug.back() != '_') {
      slug += '_';
    }
  }
  slug = slug.substr(0, longest_slug);
  if (slug.ends_with('_')) {
    slug.pop_back();
  }
  return slug.empty() ? "kernel" : slug;
}

}  // namespace

RecordingKey key_of(const Job& job) {
  return {.launch = digest_launch(job),
          .toolchain = digest_toolchain(job),
          .code = digest(bytes_of(job.kernel->code_hash))};
}

RecordingName name_of(std::string_view kernel_name, const RecordingKey& key) {
  RecordingName name;
  name.of_launch = fmt::format("{}-{:.16}-", slug_of(kernel_name), key.launch);
  name.of_toolchain = fmt::format("{}{:.8}-", name.of_launch, key.toolchain);
  name.whole = fmt::format("{}{:.12}{}", name.of_toolchain, key.code, recording_extension);
  return name;
}

}  // namespace warpdiff::detail
