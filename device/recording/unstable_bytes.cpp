#include "device/recording/unstable_bytes.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace warpdiff::detail::device {
namespace {

constexpr std::size_t word_bytes = sizeof(Address);
constexpr Address unwritten_word = Address{0x0101010101010101} * poison_byte;

/// Whether a byte of an element type can belong to a pointer.
enum class Role : std::uint8_t {
  data,
  /// The first byte of a pointer field.
  pointer_start,
  /// A byte that could be part of a pointer that is stored as raw bytes or as an integer.
  untyped,
};

bool is_untyped(const Field& field) {
  const bool is_integer =
      field.scalar == Scalar::signed_integer || field.scalar == Scalar::unsigned_integer;
  const bool fits = field.size == 1 || field.size == word_bytes;
  return field.bits == 0xff && (field.scalar == Scalar::opaque || (is_integer && fits));
}

/// The role of each of the element's bytes. Empty if the element cannot hold a pointer.
std::vector<Role> roles_of(const Layout& element) {
  std::vector<Role> roles;
  for (const Field& field : element.fields) {
    const bool is_pointer = field.scalar == Scalar::pointer && field.size == word_bytes;
    if (is_pointer || is_untyped(field)) {
      roles.resize(element.size, Role::data);
      const std::size_t step = is_pointer ? word_bytes : 1;
      for (std::size_t byte = 0; byte < field.size * field.count; byte += step) {
        roles.at(field.offset + byte) = is_pointer ? Role::pointer_start : Role::untyped;
      }
    }
  }
  return roles;
}

/// Whether an aligned word of untyped bytes starts at this offset into an array of elements.
bool starts_untyped_word(const std::vector<Role>& roles, std::size_t offset) {
  bool matches = offset % word_bytes == 0;
  for (std::size_t byte = 0; matches && byte < word_bytes; ++byte) {
    matches = roles[(offset + byte) % roles.size()] == Role::untyped;
  }
  return matches;
}

/// A chunk plus 7 bytes on each side, since a packed struct's pointer can straddle two chunks.
struct Window {
  Window(const Contents& contents, std::size_t chunk) {
    const std::size_t first = chunk * Contents::chunk_bytes;
    const std::size_t end = first + contents.chunk_size(chunk) + word_bytes - 1;
    start = first - std::min(first, word_bytes - 1);
    bytes.resize(std::min(end, contents.size()) - start);
    contents.read(start, bytes);
  }

  std::size_t start = 0;
  Bytes bytes;
};

}  // namespace

void write_words(Contents& contents, std::span<const Word> words) {
  // Each write to a Contents copies a whole chunk, so write all the words of one chunk together.
  while (!words.empty()) {
    const std::size_t chunk = words.front().offset / Contents::chunk_bytes;
    Window window(contents, chunk);
    while (!words.empty() && words.front().offset / Contents::chunk_bytes == chunk) {
      const Word& word = words.front();
      std::memcpy(&window.bytes[word.offset - window.start], &word.value, word_bytes);
      words = words.subspan(1);
    }
    contents.write(window.start, window.bytes);
  }
}

PointerFinder::PointerFinder(const Job& job) : job_(job) {
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    if (const Address address = job.regions[region].address; address_space::contains(address)) {
      region_by_slot_[address_space::slot_of(address)] = region;
    }
  }
}

std::optional<BufferOffset> PointerFinder::locate(Address address) const {
  if (!address_space::contains(address)) {
    return std::nullopt;
  }
  const auto found = region_by_slot_.find(address_space::slot_of(address));
  if (found == region_by_slot_.end()) {
    return std::nullopt;
  }
  const Address start = job_.regions[found->second].address;
  return BufferOffset{found->second, static_cast<std::int64_t>(address - start)};
}

bool PointerFinder::is_within_buffer(Address address) const {
  const std::optional<BufferOffset> place = locate(address);
  return place && place->distance >= 0 &&
         std::cmp_less_equal(place->distance, job_.regions[place->region].bytes.size());
}

std::vector<Word> PointerFinder::pointers(const Contents& contents, const Layout& element,
                                          std::span<const std::size_t> chunks) const {
  const std::vector<Role> roles = roles_of(element);
  if (roles.empty()) {
    return {};
  }
  const auto is_pointer = [&](const Word& word) {
    if (is_within_buffer(word.value) && starts_untyped_word(roles, word.offset)) {
      return true;
    }
    return word.value != 0 && word.value != unwritten_word &&
           roles[word.offset % roles.size()] == Role::pointer_start;
  };
  std::vector<Word> found;
  for (const std::size_t chunk : chunks) {
    const Window window(contents, chunk);
    for (std::size_t at = 0; at + word_bytes <= window.bytes.size(); ++at) {
      Word word{.offset = window.start + at};
      std::memcpy(&word.value, &window.bytes[at], word_bytes);
      // Neighbouring windows overlap, so skip a pointer that the previous window found.
      if (is_pointer(word) && (found.empty() || found.back().offset < word.offset)) {
        found.push_back(word);
      }
    }
  }
  return found;
}

std::vector<Word> PointerFinder::pointers(const Contents& contents, const Layout& element) const {
  std::vector<std::size_t> present;
  for (const auto& [index, chunk] : contents.chunks()) {
    present.push_back(index);
  }
  return pointers(contents, element, present);
}

void copy_padding(Contents& destination, const Contents& source, const Layout& element) {
  const Bytes mask = value_mask(element);
  if (std::ranges::all_of(mask, [](std::uint8_t bits) { return bits == 0xff; })) {
    return;
  }
  for (const std::size_t chunk : destination.differing_chunks(source)) {
    const std::size_t start = chunk * Contents::chunk_bytes;
    Bytes values = destination.copy_chunk(chunk);
    const Bytes padding = source.copy_chunk(chunk);
    for (std::size_t at = 0; at < values.size(); ++at) {
      const std::uint8_t bits = mask[(start + at) % mask.size()];
      values[at] = (values[at] & bits) | (padding[at] & ~bits);
    }
    destination.set_chunk(chunk, values);
  }
}

std::vector<Input> inputs_of(const Job& job) {
  std::vector<Input> inputs;
  for (std::size_t index = 0; index < job.arguments.size(); ++index) {
    Contents argument(job.arguments[index].size(), poison_byte);
    argument.write(0, job.arguments[index]);
    inputs.push_back({std::move(argument), &job.kernel->parameters.at(index).layout});
  }
  for (const Region& region : job.regions) {
    inputs.push_back({region.bytes, &region.element});
  }
  return inputs;
}

}  // namespace warpdiff::detail::device
