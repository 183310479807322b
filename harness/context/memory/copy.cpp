// Checks and runs cudaMemcpy and cudaMemset in 1, 2 or 3 dimensions. A copy also carries each
// byte's `defined` flag to the destination.

#include <algorithm>
#include <cstring>

#include "harness/context/context.hpp"
#include "harness/context/memory/host_blocks.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Where a call says that its source or its destination lies.
enum class Side { host, device, either };

/// The source or the destination of a copy or a set. The extent must not be empty.
class CopyOperand {
 public:
  CopyOperand(const RuntimeCall& call, const PitchedPointer& rows, const cudaExtent& extent,
              Operation operation)
      : call_(call), rows_(rows), extent_(extent), is_source_(operation == Operation::read) {
    call.context.variables.read_records();
    address_ = call.context.allocations.device_address(address_of(rows.start));
    buffer_ = call.context.allocations.in_slot_of(address_);
    is_lost_ = buffer_ != nullptr && !call.context.residents.fetch(*buffer_);
  }

  /// If the call cannot use the operand, this reports why and returns the call's status.
  /// With `may_ignore_side`, a wrong side is reported and the call goes on.
  [[nodiscard]] std::optional<cudaError_t> check(Side side, bool may_ignore_side = false) const {
    if (is_lost_) {
      return call_.sink.errors.meet_sticky();
    }
    if (extent_.depth > 1 && rows_.height < extent_.height) {
      call_.report({.kind = Kind::invalid_copy,
                    .fact = Bad{Bad::slice_too_small, call_.name, is_source_, extent_.height,
                                rows_.height}});
      return cudaErrorInvalidPitchValue;
    }
    if ((extent_.height > 1 || extent_.depth > 1) && rows_.pitch < extent_.width) {
      call_.report(
          {.kind = Kind::invalid_copy,
           .fact = Bad{Bad::pitch_too_small, call_.name, is_source_, extent_.width, rows_.pitch}});
      return cudaErrorInvalidPitchValue;
    }
    if (call_.sink.has_skipped_work() && side != Side::host && !address_space::contains(address_) &&
        !emu::is_mapped(address_)) {
      return call_.unsupported(fact::UnsupportedCall::use_of_skipped_allocation);
    }
    std::optional<Diagnostic> finding = find_mistake(side);
    if (!finding) {
      return std::nullopt;
    }
    const bool is_wrong_side = finding->cause == Cause::wrong_direction;
    call_.report(std::move(*finding));
    return is_wrong_side && may_ignore_side ? check(Side::either) : cudaErrorInvalidValue;
  }

  /// Adds the operand's bytes to the call's effects.
  void note_use() const {
    const bool is_one_range =
        rows_.pitch == extent_.width && (extent_.depth == 1 || rows_.height == extent_.height);
    const std::size_t rows = extent_.height * extent_.depth;
    for (std::size_t row = 0; buffer_ != nullptr && row < (is_one_range ? 1 : rows); ++row) {
      const std::uint64_t begin = buffer_->place.offset + address_at(row, 0) - buffer_->address;
      call_.effects.touches.push_back({buffer_->place.memory, begin,
                                       begin + extent_.width * (is_one_range ? rows : 1),
                                       is_source_ ? emu::Use::read : emu::Use::write});
    }
  }

  /// Null for the host's ordinary memory.
  [[nodiscard]] Allocation* buffer() const { return buffer_; }
  [[nodiscard]] bool is_device_only() const { return buffer_ != nullptr && !buffer_->view; }

  /// The address of one byte of the extent. Rows are numbered through all the slices.
  [[nodiscard]] Address address_at(std::size_t row, std::size_t column) const {
    const std::size_t rows_before = row / extent_.height * rows_.height + row % extent_.height;
    return address_ + rows_before * rows_.pitch + column;
  }

  [[nodiscard]] Access access_at(Address address) const {
    return buffer_ != nullptr ? call_at(call_.site, *buffer_, address) : call_at(call_.site);
  }

  void read(Address address, std::span<std::uint8_t> values, std::span<std::uint8_t> flags) const {
    if (buffer_ != nullptr) {
      buffer_->read(address - buffer_->address, values, flags);
    } else {
      std::memcpy(values.data(), pointer_at(address), values.size());
      std::memset(flags.data(), 1, flags.size());
    }
  }

  void write(Address address, ByteView values, ByteView flags) const {
    if (buffer_ != nullptr) {
      buffer_->write(address - buffer_->address, values, flags);
    } else {
      std::memcpy(pointer_at(address), values.data(), values.size());
    }
  }

  /// If the whole buffer is about to be written, this marks it as defined in one step. Its flags
  /// then take no memory.
  void define_if_whole() const {
    if (is_device_only() && extent_.width == buffer_->bytes.size()) {
      buffer_->defined = Contents(extent_.width, 1);
      buffer_->is_unknown = false;
    }
  }

 private:
  using Bad = fact::BadCopyOperand;

  /// The number of bytes from the first row's start to the last row's end. SIZE_MAX on overflow.
  [[nodiscard]] std::size_t span() const {
    std::size_t bytes = 0;
    const bool overflows = __builtin_mul_overflow(extent_.depth - 1, rows_.height, &bytes) ||
                           __builtin_add_overflow(bytes, extent_.height - 1, &bytes) ||
                           __builtin_mul_overflow(bytes, rows_.pitch, &bytes) ||
                           __builtin_add_overflow(bytes, extent_.width, &bytes);
    return overflows ? SIZE_MAX : bytes;
  }

  [[nodiscard]] Bad describe(Bad::Reason reason) const {
    Bad bad{reason, call_.name, is_source_, span()};
    if (buffer_ == nullptr) {
      bad.former = call_.context.allocations.history(address_);
    } else {
      bad.name = buffer_->name;
      bad.element = buffer_->element_at(address_);
      bad.buffer_bytes = buffer_->bytes.size();
      bad.element_count = bad.buffer_bytes / buffer_->element_bytes();
    }
    return bad;
  }

  /// Checks the pointer, then the side that the call states, and then the bounds.
  [[nodiscard]] std::optional<Diagnostic> find_mistake(Side side) const {
    const bool is_on_device = address_space::contains(address_);
    if (is_on_device ? buffer_ == nullptr : !emu::is_mapped(address_)) {
      const Bad::Reason on_host = address_ == 0 ? Bad::null_pointer : Bad::unmapped_host_memory;
      return Diagnostic{.kind = Kind::invalid_pointer,
                        .fact = describe(is_on_device ? Bad::no_buffer : on_host)};
    }
    if ((side == Side::host && is_device_only()) || (side == Side::device && buffer_ == nullptr)) {
      return Diagnostic{.kind = Kind::invalid_copy,
                        .cause = Cause::wrong_direction,
                        .fact = describe(side == Side::host ? Bad::is_on_device : Bad::is_on_host),
                        .accesses = {access_at(address_)}};
    }
    const std::size_t offset = buffer_ != nullptr ? address_ - buffer_->address : 0;
    const std::size_t size = buffer_ != nullptr ? buffer_->bytes.size() : SIZE_MAX - address_;
    // Outside the program's heap blocks, only an overrun into an unmapped page is found.
    const std::optional<AddressRange> block =
        buffer_ == nullptr ? host_block_at(address_) : std::nullopt;
    if (offset <= size && span() <= (block ? block->end() - address_ : size - offset) &&
        (buffer_ != nullptr || emu::is_mapped(address_ + span() - 1))) {
      return std::nullopt;
    }
    return Diagnostic{
        .kind = Kind::out_of_bounds,
        .fact = describe(buffer_ != nullptr ? Bad::past_buffer : Bad::past_host_memory),
        .accesses = {access_at(offset > size ? address_ : address_ - offset + size)},
        .consequences = {{Kind::invalid_copy, fact::BadCall{fact::BadCall::changed_no_memory}}}};
  }

  const RuntimeCall& call_;
  PitchedPointer rows_;
  cudaExtent extent_;
  bool is_source_;
  Address address_ = 0;
  Allocation* buffer_ = nullptr;
  bool is_lost_ = false;
};

bool is_empty(const cudaExtent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

/// Where a copy's kind says that an operand lies. `crossing` is cudaMemcpyHostToDevice for the
/// destination, and cudaMemcpyDeviceToHost for the source.
Side side_of(cudaMemcpyKind kind, cudaMemcpyKind crossing) {
  if (kind == cudaMemcpyDefault) {
    return Side::either;
  }
  return kind == cudaMemcpyDeviceToDevice || kind == crossing ? Side::device : Side::host;
}

/// Counts the unwritten elements that a copy takes to the host. The emulator and the GPU both hold
/// poison_byte in those elements, so comparing their results would not find them.
class UnwrittenCounter {
 public:
  explicit UnwrittenCounter(const CopyOperand& source) : source_(source) {}

  void add(Address address, ByteView flags) {
    if (std::memchr(flags.data(), 0, flags.size()) == nullptr) {
      return;
    }
    const std::size_t size = source_.buffer()->element_bytes();
    const std::size_t within = (address - source_.buffer()->address) % size;
    for (std::size_t at = (size - within) % size; at + size <= flags.size(); at += size) {
      if (std::memchr(&flags[at], 1, size) == nullptr &&
          !(is_untyped_ && may_be_padding(address, flags, at)) && count_++ == 0) {
        first_ = address + at;
      }
    }
  }

  void report(const RuntimeCall& call, bool is_in_library) const {
    // A Buffer's unwritten elements are reported after the launch instead.
    if (count_ == 0 || !source_.buffer()->belongs_to_process() || call.sink.has_skipped_work()) {
      return;
    }
    const Access access = source_.access_at(first_);
    Diagnostic finding{
        .kind = Kind::unwritten_output,
        .severity = Severity::warning,
        .fact = fact::UnwrittenFetch{call.name, count_, access.memory, *access.element},
        .count = count_,
        .accesses = {access}};
    if (is_in_library) {
      finding.kind = Kind::uninitialized_read;
      finding.severity = Severity::error;
      finding.fact = fact::UninitializedRead{{access.memory, false, access.element}};
    } else if (const auto& short_grid = source_.buffer()->short_grid) {
      finding.severity = Severity::error;
      finding.details.emplace_back(*short_grid);
    }
    call.report(std::move(finding));
  }

 private:
  const CopyOperand& source_;
  const bool is_untyped_ = source_.buffer() != nullptr && source_.buffer()->is_untyped();
  std::uint64_t count_ = 0;
  Address first_ = 0;
};

/// Writes the rows of a copy or set. Each write to device memory copies a whole chunk of its
/// Contents, so the rows that lie in one chunk are gathered and written together.
class RowWriter {
 public:
  RowWriter(const CopyOperand& end, std::size_t rows)
      : end_(end), gathers_(rows > 1 && end.is_device_only()) {}

  /// How many bytes, up to `most`, lie between an address and the end of its chunk.
  static std::size_t piece_at(Address address, std::size_t most) {
    return std::min(most, Contents::chunk_bytes - address % Contents::chunk_bytes);
  }

  /// The bytes must lie within one chunk.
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

  const CopyOperand& end_;
  bool gathers_;
  /// The chunk that is being gathered.
  Address start_ = 0;
  Bytes values_;
  Bytes flags_;
};

void copy_rows(const RuntimeCall& call, const CopyOperand& to, const CopyOperand& from,
               const cudaExtent& extent, bool is_in_library) {
  const std::size_t rows = extent.height * extent.depth;
  RowWriter writer(to, rows);
  UnwrittenCounter unwritten(from);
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
  unwritten.report(call, is_in_library);
}

void set_rows(const CopyOperand& to, const cudaExtent& extent, ByteView pattern) {
  const std::size_t rows = extent.height * extent.depth;
  if (extent.width >= Contents::chunk_bytes && pattern.size() == 1) {
    Allocation& buffer = *to.buffer();
    for (std::size_t row = 0; row < rows; ++row) {
      buffer.fill(to.address_at(row, 0) - buffer.address, extent.width, pattern.front());
    }
    return;
  }
  RowWriter writer(to, rows);
  Bytes values(extent.width);
  for (std::size_t column = 0; column < values.size(); ++column) {
    values[column] = pattern[column % pattern.size()];
  }
  const Bytes flags(extent.width, 1);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < extent.width;) {
      const Address target = to.address_at(row, column);
      const std::size_t length = RowWriter::piece_at(target, extent.width - column);
      writer.write(target, {&values[column], length}, {flags.data(), length});
      column += length;
    }
  }
  writer.flush();
}

void warn_of_overlap(const RuntimeCall& call, const CopyOperand& to, const CopyOperand& from,
                     std::size_t bytes) {
  const auto [lower, higher] = std::minmax({to.address_at(0, 0), from.address_at(0, 0)});
  if (lower != higher && higher - lower < bytes) {
    call.report({.kind = Kind::invalid_copy,
                 .severity = Severity::warning,
                 .cause = Cause::overlap,
                 .fact = fact::BadCall{fact::BadCall::overlapping_copy, call.name},
                 .accesses = {to.access_at(higher)}});
  }
}

}  // namespace

cudaError_t perform(const RuntimeCall& call, const CopyCommand& copy) {
  const auto& [destination, source, extent, kind, is_in_library, storage] = copy;
  if (is_empty(extent)) {
    return cudaSuccess;
  }
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) {
    return cudaErrorInvalidMemcpyDirection;
  }
  const CopyOperand to(call, destination, extent, Operation::write);
  const CopyOperand from(call, source, extent, Operation::read);
  // CUDA goes by the pointers, unless the call takes pageable memory to be on the device.
  const Side to_side = side_of(kind, cudaMemcpyHostToDevice);
  const Side from_side = side_of(kind, cudaMemcpyDeviceToHost);
  const bool is_feasible = (to_side != Side::device || to.buffer() != nullptr) &&
                           (from_side != Side::device || from.buffer() != nullptr);
  if (const auto status = to.check(to_side, is_feasible)) {
    return *status;
  }
  if (const auto status = from.check(
          to_side == Side::host && to.is_device_only() ? Side::either : from_side, is_feasible)) {
    return *status;
  }

  if (from.buffer() != to.buffer()) {
    to.define_if_whole();
  } else if (from.buffer() != nullptr && extent.height * extent.depth == 1) {
    warn_of_overlap(call, to, from, extent.width);
  }
  copy_rows(call, to, from, extent, is_in_library);
  from.note_use();
  to.note_use();
  if (from.buffer() != nullptr && from.buffer()->is_unknown) {
    (to.is_device_only() ? to.buffer()->is_unknown : call.sink.has_unknown_host_values) = true;
  }
  return cudaSuccess;
}

cudaError_t perform(const RuntimeCall& call, const SetCommand& set) {
  const auto& [destination, extent, value, value_bytes] = set;
  if (is_empty(extent)) {
    return cudaSuccess;
  }
  const CopyOperand to(call, destination, extent, Operation::write);
  if (const auto status = to.check(Side::device)) {
    return *status == cudaErrorInvalidPitchValue ? cudaErrorInvalidValue : *status;
  }
  to.define_if_whole();
  set_rows(to, extent, {reinterpret_cast<const std::uint8_t*>(&value), value_bytes});
  to.note_use();
  return cudaSuccess;
}

}  // namespace warpdiff::detail::harness
