#include "harness/context/memory/host_view.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "emu/engine/parallel.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Marks a word as unwritten. poison_byte would not do, since an image may repeat any one byte.
constexpr std::array<std::uint8_t, 4> unwritten_mark{0x9b, 0x17, 0xe6, 0xcd};
/// Larger views are not marked, because marking touches every page.
constexpr std::size_t most_marked_bytes = std::size_t{1} << 30;

void mark_unwritten(std::span<std::uint8_t> memory) {
  constexpr std::size_t word = unwritten_mark.size();
  const std::size_t whole = memory.size() - memory.size() % word;
  for (std::size_t at = 0; at < whole; at += word) {
    std::memcpy(&memory[at], unwritten_mark.data(), word);
  }
}

}  // namespace

HostView HostView::mapped_at(AddressRange buffer) {
  HostView view(buffer, /*has_own_pages=*/true);
  view.map();
  view.marks_unwritten_ = buffer.size <= most_marked_bytes;
  if (view.marks_unwritten_) {
    mark_unwritten({view.mapping_.data(), buffer.size});
  }
  return view;
}

void HostView::map() {
  guard_.open(range_);
  // Destroying the old mapping after making the new one would unmap the new one too.
  mapping_ = emu::Mapping();
  mapping_ = emu::Mapping(range_.begin, range_.size, emu::Mapping::Sharing::none);
  std::ranges::fill(slack(), poison_byte);
}

std::span<std::uint8_t> HostView::slack() const {
  const Address end = range_.begin + range_.size;
  return {pointer_at(end), mapping_.range().size != 0 ? -end % emu::page_bytes : 0};
}

std::optional<Address> HostView::take_overrun() {
  const std::span<std::uint8_t> rest = slack();
  guard_.open({address_of(rest.data()), rest.size()});
  const auto changed =
      std::ranges::find_if(rest, [](std::uint8_t byte) { return byte != poison_byte; });
  if (changed != rest.end()) {
    overrun_ = overrun_.value_or(address_of(&*changed));
    std::ranges::fill(rest, poison_byte);
  }
  return std::exchange(overrun_, std::nullopt);
}

void HostView::read(std::size_t offset, std::span<std::uint8_t> bytes,
                    std::span<std::uint8_t> defined) const {
  constexpr std::size_t word = unwritten_mark.size();
  guard_.open({range_.begin + offset, bytes.size()});
  std::memcpy(bytes.data(), pointer_at(range_.begin + offset), bytes.size());
  std::memset(defined.data(), 1, defined.size());
  for (std::size_t at = -offset % word; marks_unwritten_ && at + word <= bytes.size(); at += word) {
    if (std::memcmp(&bytes[at], unwritten_mark.data(), word) == 0) {
      std::memset(&bytes[at], poison_byte, word);
      std::memset(&defined[at], 0, word);
    }
  }
}

void HostView::write(std::size_t offset, ByteView bytes, ByteView defined) const {
  std::uint8_t* const memory = pointer_at(range_.begin + offset);
  guard_.open({range_.begin + offset, bytes.size()});
  // Equal bytes are not written: the memory may be read-only, and untouched pages cost nothing.
  if (std::memcmp(memory, bytes.data(), bytes.size()) != 0) {
    std::memcpy(memory, bytes.data(), bytes.size());
  }
  if (!marks_unwritten_ || std::memchr(defined.data(), 0, defined.size()) == nullptr) {
    return;
  }
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (defined[at] == 0) {
      memory[at] = unwritten_mark[(offset + at) % unwritten_mark.size()];
    }
  }
}

bool HostView::is_unchanged(std::size_t chunk) const {
  static const auto& unwritten = *new Bytes([] {
    Bytes marks(Contents::chunk_bytes);
    mark_unwritten(marks);
    return marks;
  }());
  const Bytes* known = known_bytes_.find_chunk(chunk);
  if (const Bytes* flags = known_defined_.find_chunk(chunk); flags != nullptr) {
    const bool is_unwritten = known == nullptr && marks_unwritten_ &&
                              std::memchr(flags->data(), 1, flags->size()) == nullptr;
    known = is_unwritten ? &unwritten : nullptr;
  }
  return known != nullptr && std::memcmp(pointer_at(range_.begin + chunk * Contents::chunk_bytes),
                                         known->data(), known_bytes_.chunk_size(chunk)) == 0;
}

void HostView::save(Contents& bytes, Contents& defined) {
  overrun_ = take_overrun();
  is_saved_ = true;
  guard_.open(range_);
  if (known_bytes_.size() == 0) {
    known_bytes_ = Contents(bytes.size(), bytes.fill());
    known_defined_ = Contents(bytes.size(), 1);
  }
  std::vector<std::uint8_t> is_same(known_bytes_.chunk_count());
  emu::for_each_chunk(is_same.size(), tbb::this_task_arena::max_concurrency(),
                      [&](std::size_t chunk) { is_same[chunk] = is_unchanged(chunk) ? 1 : 0; });
  Bytes values;
  Bytes flags;
  for (std::size_t chunk = 0; chunk < is_same.size(); ++chunk) {
    if (is_same[chunk] == 0) {
      values.resize(bytes.chunk_size(chunk));
      flags.resize(values.size());
      read(chunk * Contents::chunk_bytes, values, flags);
      known_bytes_.set_chunk(chunk, values);
      known_defined_.set_chunk(chunk, flags);
    }
  }
  bytes = known_bytes_;
  defined = known_defined_;
  set_aside();
}

void HostView::restore(const Contents& bytes, const Contents& defined) {
  is_saved_ = false;
  std::vector<std::size_t> chunks(bytes.chunk_count());
  if (put_back() && known_bytes_.size() != 0) {
    chunks = bytes.differing_chunks(known_bytes_);
    std::ranges::copy(defined.differing_chunks(known_defined_), std::back_inserter(chunks));
  } else {
    std::iota(chunks.begin(), chunks.end(), 0);
    if (address_space::contains(range_.begin)) {
      map();
    }
  }
  for (const std::size_t chunk : chunks) {
    write(chunk * Contents::chunk_bytes, bytes.copy_chunk(chunk), defined.copy_chunk(chunk));
  }
  known_bytes_ = bytes;
  known_defined_ = defined;
  if (defined.fill() != 1) {
    known_bytes_ = {};  // is_unchanged() takes an absent chunk of flags for a written one.
  }
}

bool HostView::set_aside() {
  if (mapping_.range().size != 0) {
    guard_.open(range_);
    aside_ = mapping_.move_aside();
  }
  return aside_.range().size != 0;
}

bool HostView::put_back() {
  if (aside_.range().size == 0) {
    return false;
  }
  mapping_ = std::exchange(aside_, {}).move_back(range_.begin);
  return mapping_.range().size != 0;
}

}  // namespace warpdiff::detail::harness
