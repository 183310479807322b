#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "harness/context/memory/allocation.hpp"
#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail {

/// How the memory at one end of a copy is laid out.
struct Rows {
  const void* start = nullptr;
  /// The bytes from one row to the next.
  std::size_t pitch = 0;
  /// The rows from one slice to the next.
  std::size_t height = 0;
};

/// Where a call says that one of its ends lies.
enum class Side { host, device, either };

/// The source or destination of a copy or set, whose extent is not empty.
class CopyEnd {
 public:
  CopyEnd(const RuntimeCall& call, const Rows& rows, const cudaExtent& extent, Operation operation);

  /// Reports what is wrong with it, if anything is, and then gives the call's status.
  [[nodiscard]] std::optional<cudaError_t> check(Side side) const;

  /// Null for the host's ordinary memory.
  [[nodiscard]] Allocation* buffer() const { return buffer_; }
  [[nodiscard]] bool is_device_only() const { return buffer_ != nullptr && !buffer_->view; }
  /// Of a byte of one of the extent's rows, which are counted through all its slices.
  [[nodiscard]] Address address_at(std::size_t row, std::size_t column) const;
  [[nodiscard]] Access access_at(Address address) const;

  /// `flags` is as Region::defined.
  void read(Address address, std::span<std::uint8_t> values, std::span<std::uint8_t> flags) const;
  void write(Address address, ByteView values, ByteView flags) const;
  /// Spares a buffer that is about to be written whole a flag for each of its bytes.
  void expect_values() const;

 private:
  /// From its first byte to the end of its last row, or SIZE_MAX if that is too many.
  [[nodiscard]] std::size_t span() const;
  [[nodiscard]] const char* role() const { return is_source_ ? "source" : "destination"; }
  [[nodiscard]] std::optional<Diagnostic> pointer_fault() const;
  [[nodiscard]] std::optional<Diagnostic> side_fault(Side side) const;
  [[nodiscard]] std::optional<Diagnostic> bounds_fault() const;

  const RuntimeCall& call_;
  Rows rows_;
  cudaExtent extent_;
  bool is_source_;
  Address address_ = 0;
  Allocation* buffer_ = nullptr;
};

}  // namespace warpdiff::detail
