#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "harness/compare/scalars.hpp"
#include "harness/compare/writes.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Whether the bytes are more likely an integer than a float: as a float they would be tiny or NaN.
/// False for zero and for minus infinity.
bool looks_like_small_integer(ByteView bytes) {
  const ByteView top = bytes.last(2);
  const bool is_zero = std::ranges::count(bytes, 0) == std::ssize(bytes);
  return !is_zero && (top[1] == 0 || (top[1] == UINT8_MAX && top[0] > 0xf0));
}

/// Tells whether a value that one side wrote agrees with the other side's.
class WrittenValueComparator {
 public:
  /// The typical magnitude of each memory's floats is taken from `writes`. A store to the scalar at
  /// `exact` gets no tolerance.
  WrittenValueComparator(std::span<const device::Write> writes, const device::WatchedByte& exact,
                         Regions regions)
      : exact_(exact), regions_(regions) {
    for (const device::Write& write : writes) {
      if (write.has_value()) {
        add_magnitudes(write);
      }
    }
  }

  /// Shared memory has no types, so a lane is treated as a float if the launch has floats and
  /// neither value looks like a small integer.
  [[nodiscard]] Field type_of(const device::Write& write, const WrittenScalar& scalar,
                              ByteView other) const {
    Field type = scalar.type;
    if (write.memory.is_shared && type.size > 1 &&
        !looks_like_small_integer(scalar.bytes_in(write)) &&
        !looks_like_small_integer(other.first(type.size))) {
      type.scalar = float_of_size(type.size).value_or(type.scalar);
    }
    return type;
  }

  [[nodiscard]] bool agree(const device::Write& write, const WrittenScalar& scalar,
                           ByteView other) const {
    const Field type = type_of(write, scalar, other);
    const ScalarValue own(type, 0, scalar.bytes_in(write));
    const ScalarValue theirs(type, 0, other);
    if (own.rank() == theirs.rank()) {
      return true;
    }
    const bool is_exact = write.form == device::WriteForm::store &&
                          scalar.offset == exact_.offset &&
                          write.memory == device::MemoryId{.index = exact_.region};
    if (!is_float(type.scalar) || is_exact) {
      return false;
    }
    const auto seen = magnitudes_.find(write.memory);
    const double scale =
        seen != magnitudes_.end() ? std::exp2(seen->second.exponents / seen->second.count) : 0;
    const double apart = distance(own, theirs);
    return std::isfinite(apart) && apart <= coarse_tolerance(type.scalar, own, theirs, scale);
  }

 private:
  /// Accumulates a geometric mean, on which a huge sentinel value has little effect.
  struct Magnitudes {
    double exponents = 0;
    double count = 0;
  };

  void add_magnitudes(const device::Write& write) {
    for (const WrittenScalar& scalar : scalars_of(write, regions_)) {
      const ByteView bytes = scalar.bytes_in(write);
      const Field type = type_of(write, scalar, bytes);
      const double value = is_float(type.scalar) ? ScalarValue(type, 0, bytes).number() : 0;
      if (std::isnormal(value)) {
        Magnitudes& magnitudes = magnitudes_[write.memory];
        magnitudes.exponents += std::log2(std::abs(value));
        ++magnitudes.count;
      }
    }
  }

  /// A 4-byte lane counts as a float if the launch has floats of any size, since such kernels often
  /// compute in float.
  [[nodiscard]] std::optional<Scalar> float_of_size(std::size_t size) const {
    for (const Region& region : regions_) {
      for (const Field& field : region.element.fields) {
        if (is_float(field.scalar) && (field.size == size || size == sizeof(float))) {
          return field.size == size ? field.scalar : Scalar::float32;
        }
      }
    }
    return std::nullopt;
  }

  device::WatchedByte exact_;
  Regions regions_;
  std::map<device::MemoryId, Magnitudes> magnitudes_;
};

/// One thread's writes in one run. A write's ordinal is its index among them.
struct ThreadWrites {
  void add(const device::Write& write) {
    for (std::size_t byte = write.offset; byte < write.offset + write.size; ++byte) {
      by_byte[{write.memory, byte}].push_back(writes.size());
    }
    writes.push_back(&write);
  }

  /// The ordinals of the writes to a byte, in rising order.
  [[nodiscard]] std::span<const std::size_t> ordinals(device::MemoryId memory,
                                                      std::size_t byte) const {
    const auto found = by_byte.find({memory, byte});
    return found != by_byte.end() ? std::span(found->second) : std::span<const std::size_t>();
  }

  [[nodiscard]] bool touches(device::MemoryId memory, std::size_t offset, std::size_t size) const {
    const auto next = by_byte.lower_bound({memory, offset});
    return next != by_byte.end() && next->first < std::pair(memory, offset + size);
  }

  std::vector<const device::Write*> writes;
  std::map<std::pair<device::MemoryId, std::size_t>, std::vector<std::size_t>> by_byte;
};

struct BothRuns {
  ThreadWrites emulated;
  ThreadWrites on_gpu;
};

/// The emulator's value for a scalar that the GPU wrote.
struct Counterpart {
  std::size_t ordinal = 0;
  std::array<std::uint8_t, device::Write::most_bytes> value{};
};

std::optional<Counterpart> find_counterpart(const BothRuns& runs, std::size_t ordinal,
                                            const WrittenScalar& scalar) {
  const device::Write& write = *runs.on_gpu.writes[ordinal];
  Counterpart counterpart;
  for (std::size_t byte = scalar.offset; byte < scalar.offset + scalar.type.size; ++byte) {
    const std::span own = runs.on_gpu.ordinals(write.memory, byte);
    const std::span theirs = runs.emulated.ordinals(write.memory, byte);
    std::size_t nth = std::ranges::lower_bound(own, ordinal) - own.begin();
    if (write.form == device::WriteForm::store && own.size() != theirs.size()) {
      nth = nth + 1 == own.size() ? theirs.size() - 1 : theirs.size();
    }
    if (nth >= theirs.size() || runs.emulated.writes[theirs[nth]]->form != write.form) {
      return std::nullopt;
    }
    counterpart.ordinal = theirs[nth];
    const device::Write& other = *runs.emulated.writes[counterpart.ordinal];
    counterpart.value.at(byte - scalar.offset) = other.value.at(byte - other.offset);
  }
  return counterpart;
}

struct RankedDivergence {
  std::uint32_t barriers = 0;
  /// The write's position among the thread's writes in the emulator.
  std::size_t position = 0;
  device::DivergentWrite divergence;
};

class DivergenceFinder {
 public:
  DivergenceFinder(const WrittenValueComparator& comparator, Regions regions)
      : comparator_(comparator), regions_(regions) {}

  [[nodiscard]] std::optional<RankedDivergence> first_in(const BothRuns& runs) const {
    const std::optional<RankedDivergence> made = first_made_on_gpu(runs);
    const std::optional<RankedDivergence> left_out = first_left_out(runs);
    return made && (!left_out || made->position <= left_out->position) ? made : left_out;
  }

 private:
  /// Whether the other run leaves the scalar alone. In shared memory the whole write is tested,
  /// since part of it may be padding that only one compiler copies.
  [[nodiscard]] bool is_one_sided(const device::Write& write, const WrittenScalar& scalar,
                                  const ThreadWrites& other) const {
    if (write.memory.is_shared) {
      return !other.touches(write.memory, write.offset, write.size);
    }
    return !other.touches(write.memory, scalar.offset, scalar.type.size) &&
           !restores(write, scalar, regions_);
  }

  [[nodiscard]] std::string one_sided_text(const device::Write& write,
                                           const WrittenScalar& scalar) const {
    const ByteView bytes = scalar.bytes_in(write);
    const Field type = comparator_.type_of(write, scalar, bytes);
    return write.form == device::WriteForm::store ? ScalarValue(type, 0, bytes).text() : "";
  }

  /// Completes `divergence`, which says only what each side wrote.
  static RankedDivergence ranked(const device::Write& write, const WrittenScalar& scalar,
                                 std::size_t position, device::DivergentWrite divergence) {
    divergence.write = scalar_write(write, scalar.offset);
    divergence.is_atomic = write.form != device::WriteForm::store;
    return {write.barriers.value_or(0), position, std::move(divergence)};
  }

  [[nodiscard]] std::optional<RankedDivergence> first_made_on_gpu(const BothRuns& runs) const {
    std::size_t position = 0;
    for (std::size_t ordinal = 0; ordinal < runs.on_gpu.writes.size(); ++ordinal) {
      const device::Write& write = *runs.on_gpu.writes[ordinal];
      for (const WrittenScalar& scalar : scalars_of(write, regions_)) {
        if (is_one_sided(write, scalar, runs.emulated)) {
          return ranked(write, scalar, position,
                        {.made_on_gpu = true, .gpu_value = one_sided_text(write, scalar)});
        }
        const std::optional<Counterpart> other = find_counterpart(runs, ordinal, scalar);
        if (other && write.has_value() && !comparator_.agree(write, scalar, other->value)) {
          const Field type = comparator_.type_of(write, scalar, other->value);
          return ranked(write, scalar, other->ordinal,
                        {.made_on_gpu = true,
                         .emulated_ordinal = other->ordinal,
                         .gpu_value = ScalarValue(type, 0, scalar.bytes_in(write)).text(),
                         .emulated_value = ScalarValue(type, 0, other->value).text()});
        }
        position = other ? std::max(position, other->ordinal + 1) : position;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<RankedDivergence> first_left_out(const BothRuns& runs) const {
    for (std::size_t ordinal = 0; ordinal < runs.emulated.writes.size(); ++ordinal) {
      const device::Write& write = *runs.emulated.writes[ordinal];
      for (const WrittenScalar& scalar : scalars_of(write, regions_)) {
        if (is_one_sided(write, scalar, runs.on_gpu)) {
          return ranked(
              write, scalar, ordinal,
              {.emulated_ordinal = ordinal, .emulated_value = one_sided_text(write, scalar)});
        }
      }
    }
    return std::nullopt;
  }

  const WrittenValueComparator& comparator_;
  Regions regions_;
};

}  // namespace

std::vector<device::DivergentWrite> find_divergent_writes(std::span<const device::Write> emulated,
                                                          std::span<const device::Write> on_gpu,
                                                          const device::WatchedByte& exact,
                                                          Regions regions) {
  std::map<device::GpuThread, BothRuns> threads;
  std::set<device::MemoryId> known;
  for (const device::Write& write : emulated) {
    threads[write.thread].emulated.add(write);
    known.insert(write.memory);
  }
  for (const device::Write& write : on_gpu) {
    // nvcc may split a shared variable into several, which the emulator does not have.
    if (!write.memory.is_shared || known.contains(write.memory)) {
      threads[write.thread].on_gpu.add(write);
    }
  }
  const WrittenValueComparator comparator(on_gpu, exact, regions);
  const DivergenceFinder finder(comparator, regions);
  std::multimap<std::pair<std::uint32_t, std::size_t>, device::DivergentWrite> sorted;
  for (const auto& [thread, runs] : threads) {
    if (const std::optional<RankedDivergence> found = finder.first_in(runs)) {
      sorted.emplace(std::pair(found->barriers, found->position), found->divergence);
    }
  }
  std::vector<device::DivergentWrite> divergences;
  divergences.reserve(sorted.size());
  for (const auto& [rank, divergence] : sorted) {
    divergences.push_back(divergence);
  }
  return divergences;
}

}  // namespace warpdiff::detail::harness
