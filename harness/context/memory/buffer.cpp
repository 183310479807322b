#include <warpdiff/buffer.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <warpdiff/error.hpp>

#include "emu/engine/mapping.hpp"
#include "harness/context/memory/allocation.hpp"

namespace warpdiff::detail {

BufferHandle::BufferHandle() noexcept = default;
BufferHandle::BufferHandle(BufferHandle&& other) noexcept = default;
BufferHandle& BufferHandle::operator=(BufferHandle&& other) noexcept = default;
BufferHandle::~BufferHandle() = default;

BufferHandle::BufferHandle(std::unique_ptr<Allocation> allocation) noexcept
    : allocation_(std::move(allocation)) {}

Allocation& BufferHandle::allocation() const {
  if (!allocation_) {
    throw Error("warpdiff: the Buffer owns no memory: it was moved from, or not made by a Harness");
  }
  return *allocation_;
}

void* BufferHandle::data() const noexcept {
  return allocation_ ? pointer_at(allocation_->address) : nullptr;
}

std::size_t BufferHandle::size() const noexcept {
  return allocation_ ? allocation_->count : 0;
}

void BufferHandle::read(std::size_t first, std::size_t count, void* destination) const {
  if (first > size() || count > size() - first) {
    throw Error(fmt::format("warpdiff: to_vector({}, {}) lies outside `{}`, whose size is {}",
                            first, count, allocation().name, size()));
  }
  if (destination != nullptr && count != 0) {
    const std::size_t element_bytes = allocation_->type.size;
    allocation_->bytes.read(first * element_bytes,
                            {static_cast<std::uint8_t*>(destination), count * element_bytes});
  }
}

void BufferHandle::assign(const void* source, std::size_t count) {
  Allocation& buffer = allocation();
  if (count != buffer.count) {
    throw Error(fmt::format("warpdiff: assign was given {} values for `{}`, whose size is {}",
                            count, buffer.name, buffer.count));
  }
  buffer.bytes.write(0, {static_cast<const std::uint8_t*>(source), buffer.bytes.size()});
  buffer.defined = Contents(buffer.bytes.size(), 1);
}

void BufferHandle::set_rule(Rule rule) {
  allocation().rule = std::move(rule);
}

void BufferHandle::set_reference(HostReference reference) {
  allocation().reference = std::move(reference);
}

void BufferHandle::set_partial() {
  allocation().partial = true;
}

void BufferHandle::reshape(std::vector<std::size_t> shape) {
  Allocation& buffer = allocation();
  std::size_t product = std::ranges::count(shape, 0) == 0 ? 1 : 0;
  bool overflows = false;
  for (const std::size_t dimension : shape) {
    overflows |= __builtin_mul_overflow(product, dimension, &product);
  }
  if (overflows || product != buffer.count) {
    throw Error(fmt::format("warpdiff: the shape ({}) does not fit `{}`, whose size is {}",
                            fmt::join(shape, ", "), buffer.name, buffer.count));
  }
  buffer.shape = std::move(shape);
}

std::vector<std::size_t> BufferHandle::shape() const {
  return allocation_ ? allocation_->shape : std::vector<std::size_t>{0};
}

}  // namespace warpdiff::detail
