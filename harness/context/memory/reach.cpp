#include "harness/context/memory/reach.hpp"

#include <algorithm>
#include <cstring>

namespace warpdiff::detail {
namespace {

constexpr std::size_t address_bytes = sizeof(Address);

bool may_hold_pointer(const Field& field) {
  return !is_float(field.scalar) && (field.size == 1 || field.size == address_bytes);
}

bool is_packed(const Layout& element) {
  return std::ranges::any_of(element.fields, [&](const Field& field) {
    return field.scalar == Scalar::pointer && (field.offset | element.size) % address_bytes != 0;
  });
}

/// The field in which a pointer may start at an offset into an array of `element`, or null.
const Field* pointer_field(const Layout& element, std::size_t offset) {
  const std::size_t within = offset % element.size;
  const auto above = std::ranges::upper_bound(element.fields, within, {}, &Field::offset);
  if (above == element.fields.begin()) {
    return nullptr;
  }
  const Field& field = *std::prev(above);
  const std::size_t distance = within - field.offset;
  const bool is_aligned =
      (field.scalar == Scalar::pointer ? distance : offset) % address_bytes == 0;
  return may_hold_pointer(field) && distance < field.size * field.count && is_aligned ? &field
                                                                                      : nullptr;
}

}  // namespace

void Reach::add_argument(ByteView argument, const Layout& layout) {
  search(argument, 0, layout);
  for (const auto& [buffer, references] : references_) {
    if (!std::ranges::all_of(references, &Reference::to_const)) {
      passed_for_writing_.insert(buffer);
    }
  }
}

void Reach::add_contents(const Contents& contents, const Layout& element) {
  if (std::ranges::none_of(element.fields, may_hold_pointer)) {
    return;
  }
  Bytes window;
  for (const auto& [index, chunk] : contents.chunks()) {
    // A packed struct's pointer may lie across two chunks.
    const std::size_t start = index * Contents::chunk_bytes;
    window.resize(std::min(Contents::chunk_bytes + address_bytes - 1, contents.size() - start));
    contents.read(start, window);
    search(window, start, element);
  }
}

void Reach::search(ByteView bytes, std::size_t start, const Layout& element) {
  const std::size_t step = is_packed(element) ? 1 : address_bytes;
  for (std::size_t at = 0; at + address_bytes <= bytes.size(); at += step) {
    Address word = 0;
    std::memcpy(&word, &bytes[at], address_bytes);
    if (address_space::contains(word)) {
      if (const Field* field = pointer_field(element, start + at)) {
        add_word(word, element, *field);
      }
    }
  }
}

void Reach::add_word(Address word, const Layout& holder, const Field& field) {
  Allocation* const buffer = allocation_at(word);
  const bool is_typed = field.scalar == Scalar::pointer;
  if (buffer == nullptr ||
      (!is_typed && (!is_sought(*buffer) || word - buffer->address > buffer->bytes.size()))) {
    return;
  }
  const Reference reference{word, field.to_const,
                            is_typed ? describe_pointee(holder, field, build_) : nullptr};
  std::vector<Reference>& known = references_[buffer];
  if (known.empty()) {
    buffers_.push_back(buffer);
  }
  if (std::ranges::none_of(known, [&](const Reference& other) {
        return other.pointee == reference.pointee && other.to_const == reference.to_const;
      })) {
    known.push_back(reference);
  }
}

}  // namespace warpdiff::detail
