#include "device/recording/key.hpp"

#include <fmt/format.h>

#include <locale>

#include "core/model/serial.hpp"
#include "device/encoding.hpp"
#include "device/recording/unstable_bytes.hpp"

namespace warpdiff::detail::device {
namespace {

constexpr std::size_t longest_slug = 48;

/// A digest of each pointer's offset and target. Targets outside the job's buffers are all alike.
std::string digest_pointers(const std::vector<Word>& pointers, const PointerFinder& finder) {
  Writer writer;
  for (const Word& pointer : pointers) {
    const std::optional<BufferOffset> place = finder.locate(pointer.value);
    writer(pointer.offset, place ? place->region + 1 : 0, place ? place->distance : 0);
  }
  return digest(writer.view());
}

void write_input(Writer& writer, const Input& input, const PointerFinder& finder) {
  std::vector<Word> pointers = finder.pointers(input.contents, *input.element);
  writer(digest_pointers(pointers, finder));

  Contents stable = input.contents;
  for (Word& pointer : pointers) {
    pointer.value = 0;
  }
  write_words(stable, pointers);
  // Set padding to the fill byte, which keeps absent chunks absent.
  copy_padding(stable, Contents(stable.size(), stable.fill()), *input.element);

  writer(stable.size(), stable.fill(), stable.chunks().size());
  for (const auto& [index, chunk] : stable.chunks()) {
    writer(index, digest(*chunk));
  }
}

std::string digest_launch(const Job& job) {
  Writer writer;
  writer(job.kernel->name);
  if (job.variant != nullptr) {
    writer(to_string(job.variant->cause));
  }
  if (job.cooperative) {
    writer(std::string_view("cooperative"));
  }
  // A size that the kernel states is part of its code.
  if (const auto [x, y, z] = job.shape.cluster;
      x * y * z != 1 && job.kernel->cluster_size.empty()) {
    writer(std::string_view("cluster"), x, y, z);
  }
  shape_fields(writer, job.shape);
  writer(job.regions.size());
  for (const Region& region : job.regions) {
    // No pointer leads to a variable, so only its name tells it from another variable.
    writer(region.variable != nullptr ? region.variable->name : "");
  }
  const PointerFinder finder(job);
  for (const Input& input : inputs_of(job)) {
    write_input(writer, input, finder);
  }
  return digest(writer.view());
}

/// The name's runs of ASCII letters and digits, joined by underscores.
std::string slug_of(std::string_view name) {
  std::string slug;
  for (const char character : name) {
    if (std::isalnum(character, std::locale::classic())) {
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
          .toolchain = digest(serialise(job.image->nvcc_version, job.build->architecture)),
          .code = digest(bytes_of(job.kernel->code_hash))};
}

RecordingName name_of(std::string_view kernel_name, const RecordingKey& key) {
  RecordingName name;
  name.of_launch = fmt::format("{}-{:.16}-", slug_of(kernel_name), key.launch);
  name.of_toolchain = fmt::format("{}{:.8}-", name.of_launch, key.toolchain);
  name.whole = fmt::format("{}{:.12}{}", name.of_toolchain, key.code, recording_extension);
  return name;
}

}  // namespace warpdiff::detail::device
