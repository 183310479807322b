#include "harness/cudart/memory/copies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "core/findings/phrases.hpp"

namespace warpdiff::detail {
namespace {

bool is_empty(const cudaExtent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

/// `crossing` is the direction between host and device in which this end is the device's.
Side side_of(cudaMemcpyKind kind, cudaMemcpyKind crossing) {
  if (kind == cudaMemcpyDefault) {
    return Side::either;
  }
  return kind == cudaMemcpyDeviceToDevice || kind == crossing ? Side::device : Side::host;
}

/// The elements that a copy takes to the host though nothing has written them. Both sides hold the
/// same poison there, so no comparison would show them.
class UnwrittenTally {
 public:
  explicit UnwrittenTally(const CopyEnd& source) : source_(source) {}

  void add(Address address, ByteView flags) {
    if (std::memchr(flags.data(), 0, flags.size()) == nullptr) {
      return;
    }
    const std::size_t size = source_.buffer()->element_bytes();
    const std::size_t within = (address - source_.buffer()->address) % size;
    for (std::size_t at = (size - within) % size; at + size <= flags.size(); at += size) {
      if (std::memchr(&flags[at], 1, size) == nullptr && count_++ == 0) {
        first_ = address + at;
      }
    }
  }

  void report(const RuntimeCall& call) const {
    // A Buffer is judged after the launch that writes it.
    if (count_ == 0 || !source_.buffer()->is_common() || call.observation.has_gaps()) {
      return;
    }
    const Access access = source_.access_at(first_);
    call.report(
        {.kind = Kind::unwritten_output,
         .severity = Severity::warning,
         .fact = fmt::format("{} fetches {} that nothing has written, first `{}[{}]`", call.name,
                             counted(count_, "element"), access.memory, *access.element),
         .count = count_,
         .accesses = {access},
         .help = "round the grid up to cover the output, or copy back only what it wrote"});
  }

 private:
  const CopyEnd& source_;
  std::uint64_t count_ = 0;
  Address first_ = 0;
};

/// Writes the rows of a copy or set. Each write to device memory copies a whole chunk, so the rows
/// that share one are gathered.
class RowWriter {
 public:
  RowWriter(const CopyEnd& end, std::size_t rows)
      : end_(end), gathers_(rows > 1 && end.is_device_only()) {}

  /// The length of the piece at an address that lies within one chunk.
  static std::size_t piece_at(Address address, std::size_t most) {
    return std::min(most, Contents::chunk_bytes - address % Contents::chunk_bytes);
  }

  /// Takes one piece.
  void write(Address address, ByteView values, ByteView flags) {
    if (!gathers_) {
      end_.write(address, values, flags);
      return;
    }
    if (address - start_ >= values_.size()) {
      flush();
      open(address);
    }
    std::ranges::copy(values, &values_[address - start_]);
    std::ranges::copy(flags, &flags_[address - start_]);
  }

  void flush() {
    if (!values_.empty()) {
      end_.write(start_, values_, flags_);
    }
  }

 private:
  void open(Address address) {
    const Allocation& buffer = *end_.buffer();
    const std::size_t chunk = (address - buffer.address) / Contents::chunk_bytes;
    start_ = buffer.address + chunk * Contents::chunk_bytes;
    values_.resize(buffer.bytes.chunk_size(chunk));
    flags_.resize(values_.size());
    end_.read(start_, values_, flags_);
  }

  const CopyEnd& end_;
  bool gathers_;
  /// The chunk that is being gathered.
  Address start_ = 0;
  Bytes values_;
  Bytes flags_;
};

void copy_rows(const RuntimeCall& call, const CopyEnd& to, const CopyEnd& from,
               const cudaExtent& extent) {
  const std::size_t rows = extent.height * extent.depth;
  RowWriter writer(to, rows);
  UnwrittenTally unwritten(from);
  Bytes values;
  Bytes flags;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < extent.width; column += values.size()) {
      const Address target = to.address_at(row, column);
      values.resize(RowWriter::piece_at(target, extent.width - column));
      flags.resize(values.size());
      from.read(from.address_at(row, column), values, flags);
      writer.write(target, values, flags);
      if (!to.is_device_only()) {
        unwritten.add(from.address_at(row, column), flags);
      }
    }
  }
  writer.flush();
  unwritten.report(call);
}

void set_rows(const CopyEnd& to, const cudaExtent& extent, std::uint8_t value) {
  const std::size_t rows = extent.height * extent.depth;
  if (extent.width >= Contents::chunk_bytes) {
    Allocation& buffer = *to.buffer();
    for (std::size_t row = 0; row < rows; ++row) {
      buffer.fill(to.address_at(row, 0) - buffer.address, extent.width, value);
    }
    return;
  }
  RowWriter writer(to, rows);
  const Bytes values(extent.width, value);
  const Bytes flags(extent.width, 1);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < extent.width;) {
      const Address target = to.address_at(row, column);
      const std::size_t length = RowWriter::piece_at(target, extent.width - column);
      writer.write(target, {values.data(), length}, {flags.data(), length});
      column += length;
    }
  }
  writer.flush();
}

void warn_of_overlap(const RuntimeCall& call, const CopyEnd& to, const CopyEnd& from,
                     std::size_t bytes) {
  const auto [lower, higher] = std::minmax({to.address_at(0, 0), from.address_at(0, 0)});
  if (lower != higher && higher - lower < bytes) {
    call.report({.kind = Kind::invalid_copy,
                 .severity = Severity::warning,
                 .cause = Cause::overlap,
                 .fact = fmt::format("the two ends of {} overlap, which is undefined", call.name),
                 .accesses = {to.access_at(higher)},
                 .help = "copy by way of another allocation"});
  }
}

}  // namespace

cudaError_t copy_memory(const RuntimeCall& call, const Rows& destination, const Rows& source,
                        const cudaExtent& extent, cudaMemcpyKind kind) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) {
    return cudaErrorInvalidMemcpyDirection;
  }
  if (is_empty(extent)) {
    return cudaSuccess;
  }
  const CopyEnd to(call, destination, extent, Operation::write);
  const CopyEnd from(call, source, extent, Operation::read);
  if (const auto status = to.check(side_of(kind, cudaMemcpyHostToDevice))) {
    return *status;
  }
  if (const auto status = from.check(side_of(kind, cudaMemcpyDeviceToHost))) {
    return *status;
  }

  if (from.buffer() != to.buffer()) {
    to.expect_values();
  } else if (from.buffer() != nullptr && extent.height * extent.depth == 1) {
    warn_of_overlap(call, to, from, extent.width);
  }
  copy_rows(call, to, from, extent);
  return cudaSuccess;
}

cudaError_t set_memory(const RuntimeCall& call, const Rows& destination, const cudaExtent& extent,
                       int value) {
  if (is_empty(extent)) {
    return cudaSuccess;
  }
  const CopyEnd to(call, destination, extent, Operation::write);
  if (const auto status = to.check(Side::device)) {
    return *status == cudaErrorInvalidPitchValue ? cudaErrorInvalidValue : *status;
  }
  to.expect_values();
  set_rows(to, extent, static_cast<std::uint8_t>(value));
  return cudaSuccess;
}

}  // namespace warpdiff::detail
