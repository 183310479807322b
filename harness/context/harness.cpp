// Harness and Buffer: the entry points of the public API, apart from Harness::observe.

#include <warpdiff/harness.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "harness/context/context.hpp"
#include "harness/context/nvcc_modules.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff {

detail::harness::HarnessState detail::harness::new_state(Options options) {
  static std::atomic<HarnessId> next_id = 1;
  validate(options);
  HarnessState state{.id = next_id++, .options = std::move(options)};
  if (!state.options.suppressions.empty()) {
    state.suppressions = read_suppressions(state.options.suppressions);
  }
  return state;
}

Harness::Harness() : Harness(Options{}) {}

Harness::Harness(Options options)
    : state_(std::make_unique<detail::harness::HarnessState>(
          detail::harness::new_state(std::move(options)))) {}

Harness::Harness(Harness&& other) noexcept = default;
Harness& Harness::operator=(Harness&& other) noexcept = default;
Harness::~Harness() = default;

detail::harness::HarnessState& Harness::state() const {
  if (!state_) {
    throw Error("warpdiff: the Harness was moved from");
  }
  return *state_;
}

detail::BufferHandle Harness::allocate(const std::string& name, std::size_t size,
                                       const detail::ElementType& type) {
  auto buffer = std::make_unique<detail::harness::Allocation>(state().id, name, size, type);
  detail::harness::ContextLock().context.allocations.add(*buffer);
  return detail::BufferHandle(std::move(buffer));
}

Report Harness::run_call(const Launch& launch, const detail::KernelCall& call) {
  const auto from_nvcc = detail::harness::find_nvcc_kernel(reinterpret_cast<void*>(call.kernel));
  const detail::harness::LaunchRequest request{launch, call,
                                               from_nvcc ? from_nvcc : detail::emu::identify(call)};
  Report report(detail::harness::ContextLock().context.execute(state(), request).report);
  detail::harness::publish(report);
  return report;
}

void Harness::allow(Kind kind) {
  detail::harness::require_suppressible(kind);
  state().suppressions.push_back({.kind = kind});
}

void Harness::allow(Kind kind, const std::string& place) {
  state().suppressions.push_back(detail::harness::suppression_at(kind, place));
}

void Harness::allow_in(Kind kind, const detail::BufferHandle& buffer) {
  detail::harness::require_suppressible(kind);
  const std::string& name = buffer.allocation().name;
  if (name.empty()) {
    throw Error("warpdiff: allow needs a buffer that has a name");
  }
  state().suppressions.push_back({.kind = kind, .memory = name});
}

}  // namespace warpdiff

namespace warpdiff::detail {

using namespace harness;

BufferHandle::BufferHandle() noexcept = default;
BufferHandle::BufferHandle(BufferHandle&& other) noexcept = default;

BufferHandle& BufferHandle::operator=(BufferHandle&& other) noexcept {
  BufferHandle taken(std::move(other));
  std::swap(allocation_, taken.allocation_);
  return *this;
}

// The Allocation is destroyed after the lock is released, since its rule and reference are the
// test's own objects, and their destructors may use warpdiff.
BufferHandle::~BufferHandle() {
  if (allocation_) {
    ContextLock().context.allocations.remove(*allocation_, fact::UnusableBuffer::Reason::released);
  }
}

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
