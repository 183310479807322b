#include "core/model/contents.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <stdexcept>

namespace warpdiff::detail::inline core {
namespace {

bool all_equal(ByteView bytes, std::uint8_t value) {
  return bytes.empty() ||
         (bytes[0] == value && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

/// A whole chunk of zeros or of ones. Such chunks are frequent, so every Contents shares these two.
/// They are never destroyed, since a launch may come from a static destructor.
const Contents::Chunk& common_chunk(std::uint8_t value) {
  static const auto& common =
      *new std::array<Contents::Chunk, 2>{std::make_shared<const Bytes>(Contents::chunk_bytes, 0),
                                          std::make_shared<const Bytes>(Contents::chunk_bytes, 1)};
  return common.at(value);
}

void require_range(std::size_t offset, std::size_t length, std::size_t size) {
  if (offset > size || length > size - offset) {
    throw std::out_of_range("warpdiff: a range lies outside its memory");
  }
}

}  // namespace

std::size_t Contents::chunk_size(std::size_t index) const {
  return std::min(chunk_bytes, size_ - index * chunk_bytes);
}

const Bytes* Contents::find_chunk(std::size_t index) const {
  const auto found = chunks_.find(index);
  return found == chunks_.end() ? nullptr : found->second.get();
}

Bytes Contents::copy_chunk(std::size_t index) const {
  Bytes bytes(chunk_size(index));
  read(index * chunk_bytes, bytes);
  return bytes;
}

bool Contents::chunk_equals(std::size_t index, ByteView bytes) const {
  const Bytes* own = find_chunk(index);
  if (own == nullptr) {
    return all_equal(bytes, fill_);
  }
  return own->data() == bytes.data() || std::memcmp(own->data(), bytes.data(), bytes.size()) == 0;
}

void Contents::set_chunk(std::size_t index, ByteView bytes) {
  put_chunk(index, chunk_for(index, bytes));
}

Contents::Chunk Contents::chunk_for(std::size_t index, ByteView bytes) const {
  if (index >= chunk_count() || bytes.size() != chunk_size(index)) {
    throw std::out_of_range("warpdiff: a chunk does not fit its memory");
  }
  const auto own = chunks_.find(index);
  if (own != chunks_.end() && chunk_equals(index, bytes)) {
    return own->second;
  }
  if (all_equal(bytes, bytes.front())) {
    if (bytes.front() == fill_) {
      return nullptr;
    }
    if (bytes.size() == chunk_bytes && bytes.front() <= 1) {
      return common_chunk(bytes.front());
    }
  }
  return std::make_shared<const Bytes>(bytes.begin(), bytes.end());
}

void Contents::put_chunk(std::size_t index, Chunk chunk) {
  if (chunk == nullptr) {
    chunks_.erase(index);
  } else {
    chunks_[index] = std::move(chunk);
  }
}

bool Contents::is_all(std::uint8_t value) const {
  const auto holds_it = [&](const auto& entry) {
    return (value <= 1 && entry.second == common_chunk(value)) || all_equal(*entry.second, value);
  };
  return (fill_ == value || chunks_.size() == chunk_count()) &&
         std::ranges::all_of(chunks_, holds_it);
}

void Contents::read(std::size_t offset, std::span<std::uint8_t> destination) const {
  require_range(offset, destination.size(), size_);
  while (!destination.empty()) {
    const std::size_t within = offset % chunk_bytes;
    const std::size_t length = std::min(destination.size(), chunk_bytes - within);
    if (const Bytes* chunk = find_chunk(offset / chunk_bytes)) {
      std::memcpy(destination.data(), chunk->data() + within, length);
    } else {
      std::memset(destination.data(), fill_, length);
    }
    offset += length;
    destination = destination.subspan(length);
  }
}

void Contents::write(std::size_t offset, ByteView source) {
  require_range(offset, source.size(), size_);
  while (!source.empty()) {
    const std::size_t index = offset / chunk_bytes;
    const std::size_t within = offset % chunk_bytes;
    const std::size_t length = std::min(source.size(), chunk_bytes - within);
    if (length == chunk_size(index)) {
      set_chunk(index, source.first(length));
    } else {
      Bytes merged = copy_chunk(index);
      std::memcpy(merged.data() + within, source.data(), length);
      set_chunk(index, merged);
    }
    offset += length;
    source = source.subspan(length);
  }
}

Bytes Contents::to_bytes() const {
  Bytes bytes(size_);
  read(0, bytes);
  return bytes;
}

std::vector<std::size_t> Contents::differing_chunks(const Contents& other) const {
  std::set<std::size_t> differing;
  for (const auto& [index, chunk] : chunks_) {
    if (!other.chunk_equals(index, *chunk)) {
      differing.insert(index);
    }
  }
  for (const auto& [index, chunk] : other.chunks_) {
    if (!chunks_.contains(index) && !all_equal(*chunk, fill_)) {
      differing.insert(index);
    }
  }
  if (fill_ != other.fill_) {
    for (std::size_t index = 0; index < chunk_count(); ++index) {
      if (!chunks_.contains(index) && !other.chunks_.contains(index)) {
        differing.insert(index);
      }
    }
  }
  return {differing.begin(), differing.end()};
}

bool Contents::operator==(const Contents& other) const {
  return size_ == other.size_ && differing_chunks(other).empty();
}

}  // namespace warpdiff::detail::inline core
