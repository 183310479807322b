#include "harness/cudart/memory/copy_end.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/findings/phrases.hpp"
#include "harness/cudart/memory/allocations.hpp"

namespace warpdiff::detail {

CopyEnd::CopyEnd(const RuntimeCall& call, const Rows& rows, const cudaExtent& extent,
                 Operation operation)
    : call_(call), rows_(rows), extent_(extent), is_source_(operation == Operation::read) {
  DeviceVariable::read_records();
  address_ = device_address(address_of(rows.start));
  buffer_ = allocation_at(address_);
}

std::optional<cudaError_t> CopyEnd::check(Side side) const {
  if ((extent_.height > 1 || extent_.depth > 1) && rows_.pitch < extent_.width) {
    call_.report(
        {.kind = Kind::invalid_copy,
         .fact = fmt::format("{} is given rows of {}, but its {}'s pitch is {}", call_.name,
                             counted(extent_.width, "byte"), role(), rows_.pitch),
         .help = "widths and pitches are both in bytes"});
    return cudaErrorInvalidPitchValue;
  }
  if (call_.observation.has_gaps() && side != Side::host && !address_space::contains(address_) &&
      !is_mapped(address_)) {
    return call_.unsupported("using what a call that was left out may have allocated");
  }
  std::optional<Diagnostic> fault = pointer_fault();
  fault = fault ? fault : side_fault(side);
  fault = fault ? fault : bounds_fault();
  if (!fault) {
    return std::nullopt;
  }
  call_.report(std::move(*fault));
  return cudaErrorInvalidValue;
}

Address CopyEnd::address_at(std::size_t row, std::size_t column) const {
  const std::size_t rows_before = row / extent_.height * rows_.height + row % extent_.height;
  return address_ + rows_before * rows_.pitch + column;
}

Access CopyEnd::access_at(Address address) const {
  Access access = call_at(call_.site);
  if (buffer_ != nullptr) {
    access.memory = buffer_->name;
    access.element = buffer_->element_at(address);
  }
  return access;
}

void CopyEnd::read(Address address, std::span<std::uint8_t> values,
                   std::span<std::uint8_t> flags) const {
  if (buffer_ != nullptr) {
    buffer_->read(address - buffer_->address, values, flags);
  } else {
    std::memcpy(values.data(), pointer_at(address), values.size());
    std::memset(flags.data(), 1, flags.size());
  }
}

void CopyEnd::write(Address address, ByteView values, ByteView flags) const {
  if (buffer_ != nullptr) {
    buffer_->write(address - buffer_->address, values, flags);
  } else {
    std::memcpy(pointer_at(address), values.data(), values.size());
  }
}

void CopyEnd::expect_values() const {
  if (is_device_only() && extent_.width == buffer_->bytes.size()) {
    buffer_->defined = Contents(extent_.width, 1);
  }
}

std::size_t CopyEnd::span() const {
  std::size_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(extent_.depth - 1, rows_.height, &bytes) ||
                         __builtin_add_overflow(bytes, extent_.height - 1, &bytes) ||
                         __builtin_mul_overflow(bytes, rows_.pitch, &bytes) ||
                         __builtin_add_overflow(bytes, extent_.width, &bytes);
  return overflows ? SIZE_MAX : bytes;
}

std::optional<Diagnostic> CopyEnd::pointer_fault() const {
  const bool is_on_device = address_space::contains(address_);
  if (is_on_device ? buffer_ != nullptr : is_mapped(address_)) {
    return std::nullopt;
  }
  const std::string stray = address_ == 0 ? "a null pointer" : "memory that was never allocated";
  return Diagnostic{.kind = Kind::invalid_pointer,
                    .fact = fmt::format("the {} of {} is {}", role(), call_.name,
                                        is_on_device ? describe_dead(address_) : stray),
                    .help = "allocate the memory first, and free it after its last use"};
}

std::optional<Diagnostic> CopyEnd::side_fault(Side side) const {
  const bool is_wrong = side == Side::host ? is_device_only() : buffer_ == nullptr;
  if (side == Side::either || !is_wrong) {
    return std::nullopt;
  }
  const std::string truth =
      buffer_ == nullptr ? "host memory" : fmt::format("`{}`, in device memory", buffer_->name);
  return Diagnostic{
      .kind = Kind::invalid_copy,
      .cause = Cause::wrong_direction,
      .fact = fmt::format("{} takes its {} to be on the {}, but it is {}", call_.name, role(),
                          side == Side::host ? "host" : "device", truth),
      .accesses = {access_at(address_)},
      .help = "the destination comes first; check the order of the pointers, and the direction"};
}

std::optional<Diagnostic> CopyEnd::bounds_fault() const {
  const std::size_t offset = buffer_ != nullptr ? address_ - buffer_->address : 0;
  const std::size_t size = buffer_ != nullptr ? buffer_->bytes.size() : SIZE_MAX - address_;
  // Where an object of the host's ends is not known, but only where its pages do.
  if (offset <= size && span() <= size - offset &&
      (buffer_ != nullptr || is_mapped(address_ + span() - 1))) {
    return std::nullopt;
  }
  Diagnostic fault{.kind = Kind::out_of_bounds,
                   .fact = fmt::format("{} {} {} ", call_.name, is_source_ ? "reads" : "writes",
                                       counted(span(), "byte")),
                   .consequences = {{Kind::invalid_copy, "the call fails, and changes no memory"}},
                   .help = "sizes are in bytes; check this one against the allocation's"};
  if (buffer_ == nullptr) {
    fault.fact = render(fault).message + "of host memory, and runs past its end";
  } else {
    fault.fact =
        render(fault).message + fmt::format("from element {} of `{}`, which has {} ({})",
                                            buffer_->element_at(address_), buffer_->name,
                                            counted(size / buffer_->element_bytes(), "element"),
                                            counted(size, "byte"));
    fault.accesses = {access_at(offset > size ? address_ : buffer_->address + size)};
  }
  return fault;
}

}  // namespace warpdiff::detail
