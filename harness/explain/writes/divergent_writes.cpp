#include "harness/explain/writes/divergent_writes.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "harness/compare/scalars.hpp"
#include "harness/explain/writes/value_judge.hpp"

namespace warpdiff::detail {
namespace {

/// One thread's writes in one run. Each is known by its ordinal, which counts from 0.
class Trail {
 public:
  void add(const Write& write) {
    for (std::size_t byte = write.offset; byte < write.offset + write.size; ++byte) {
      ordinals_[{write.memory, byte}].push_back(writes_.size());
    }
    writes_.push_back(&write);
  }

  [[nodiscard]] std::size_t size() const { return writes_.size(); }
  [[nodiscard]] const Write& operator[](std::size_t ordinal) const { return *writes_[ordinal]; }

  /// Of the writes to a byte, in rising order.
  [[nodiscard]] std::span<const std::size_t> ordinals(MemoryId memory, std::size_t byte) const {
    const auto found = ordinals_.find({memory, byte});
    return found != ordinals_.end() ? std::span(found->second) : std::span<const std::size_t>();
  }

  [[nodiscard]] bool touches(MemoryId memory, std::size_t offset, std::size_t size) const {
    const auto next = ordinals_.lower_bound({memory, offset});
    return next != ordinals_.end() && next->first < std::pair(memory, offset + size);
  }

 private:
  std::vector<const Write*> writes_;
  std::map<std::pair<MemoryId, std::size_t>, std::vector<std::size_t>> ordinals_;
};

struct Trails {
  Trail emulated;
  Trail on_gpu;
};

/// The emulator's value for a scalar that the GPU wrote.
struct Counterpart {
  std::size_t ordinal = 0;
  std::array<std::uint8_t, Write::most_bytes> value{};
};

std::optional<Counterpart> find_counterpart(const Trails& trails, std::size_t ordinal,
                                            const WrittenScalar& scalar) {
  const Write& write = trails.on_gpu[ordinal];
  Counterpart counterpart;
  for (std::size_t byte = scalar.offset; byte < scalar.offset + scalar.type.size; ++byte) {
    const std::span own = trails.on_gpu.ordinals(write.memory, byte);
    const std::span theirs = trails.emulated.ordinals(write.memory, byte);
    std::size_t nth = std::ranges::lower_bound(own, ordinal) - own.begin();
    if (write.form == WriteForm::store && own.size() != theirs.size()) {
      nth = nth + 1 == own.size() ? theirs.size() - 1 : theirs.size();
    }
    if (nth >= theirs.size() || trails.emulated[theirs[nth]].form != write.form) {
      return std::nullopt;
    }
    counterpart.ordinal = theirs[nth];
    const Write& other = trails.emulated[counterpart.ordinal];
    counterpart.value.at(byte - scalar.offset) = other.value.at(byte - other.offset);
  }
  return counterpart;
}

struct RankedDivergence {
  std::uint32_t barriers = 0;
  /// Among the thread's writes in the emulator.
  std::size_t position = 0;
  DivergentWrite divergence;

  bool operator<(const RankedDivergence& other) const {
    return std::tie(barriers, position) < std::tie(other.barriers, other.position);
  }
};

class DivergenceFinder {
 public:
  DivergenceFinder(const ValueJudge& judge, Regions regions) : judge_(judge), regions_(regions) {}

  [[nodiscard]] std::optional<RankedDivergence> first_in(const Trails& trails) const {
    const std::optional<RankedDivergence> made = first_made_on_gpu(trails);
    const std::optional<RankedDivergence> left_out = first_left_out(trails);
    return made && (!left_out || made->position <= left_out->position) ? made : left_out;
  }

 private:
  /// In shared memory a part of a write may be padding, which one compiler copies and one does not.
  [[nodiscard]] bool is_lone(const Write& write, const WrittenScalar& scalar,
                             const Trail& other) const {
    if (write.memory.is_shared) {
      return !other.touches(write.memory, write.offset, write.size);
    }
    return !other.touches(write.memory, scalar.offset, scalar.type.size) &&
           !restores(write, scalar, regions_);
  }

  [[nodiscard]] std::string lone_text(const Write& write, const WrittenScalar& scalar) const {
    const ByteView bytes = scalar.bytes_in(write);
    const Field type = judge_.type_of(write, scalar, bytes);
    return write.form == WriteForm::store ? ScalarValue(type, 0, bytes).text() : "";
  }

  static RankedDivergence divergence_at(const Write& write, const WrittenScalar& scalar,
                                        std::size_t position) {
    return {
        write.barriers.value_or(0),
        position,
        {.write = scalar_write(write, scalar.offset), .is_atomic = write.form != WriteForm::store}};
  }

  [[nodiscard]] std::optional<RankedDivergence> first_made_on_gpu(const Trails& trails) const {
    std::size_t position = 0;
    for (std::size_t ordinal = 0; ordinal < trails.on_gpu.size(); ++ordinal) {
      const Write& write = trails.on_gpu[ordinal];
      for (const WrittenScalar& scalar : scalars_of(write, regions_)) {
        if (is_lone(write, scalar, trails.emulated)) {
          RankedDivergence found = divergence_at(write, scalar, position);
          found.divergence.made_on_gpu = true;
          found.divergence.gpu_value = lone_text(write, scalar);
          return found;
        }
        const std::optional<Counterpart> other = find_counterpart(trails, ordinal, scalar);
        if (other && write.has_value() && !judge_.agree(write, scalar, other->value)) {
          return divergence_in_value(write, scalar, *other);
        }
        position = other ? std::max(position, other->ordinal + 1) : position;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] RankedDivergence divergence_in_value(const Write& write,
                                                     const WrittenScalar& scalar,
                                                     const Counterpart& other) const {
    const Field type = judge_.type_of(write, scalar, other.value);
    RankedDivergence found = divergence_at(write, scalar, other.ordinal);
    found.divergence.made_on_gpu = true;
    found.divergence.emulated_ordinal = other.ordinal;
    found.divergence.gpu_value = ScalarValue(type, 0, scalar.bytes_in(write)).text();
    found.divergence.emulated_value = ScalarValue(type, 0, other.value).text();
    return found;
  }

  [[nodiscard]] std::optional<RankedDivergence> first_left_out(const Trails& trails) const {
    for (std::size_t ordinal = 0; ordinal < trails.emulated.size(); ++ordinal) {
      const Write& write = trails.emulated[ordinal];
      for (const WrittenScalar& scalar : scalars_of(write, regions_)) {
        if (is_lone(write, scalar, trails.on_gpu)) {
          RankedDivergence found = divergence_at(write, scalar, ordinal);
          found.divergence.emulated_ordinal = ordinal;
          found.divergence.emulated_value = lone_text(write, scalar);
          return found;
        }
      }
    }
    return std::nullopt;
  }

  const ValueJudge& judge_;
  Regions regions_;
};

}  // namespace

std::vector<DivergentWrite> find_divergent_writes(std::span<const Write> emulated,
                                                  std::span<const Write> on_gpu,
                                                  const WatchedByte& exact, Regions regions) {
  std::map<GpuThread, Trails> threads;
  std::set<MemoryId> known;
  for (const Write& write : emulated) {
    threads[write.thread].emulated.add(write);
    known.insert(write.memory);
  }
  for (const Write& write : on_gpu) {
    // nvcc may split a shared variable into some that the emulator does not have.
    if (!write.memory.is_shared || known.contains(write.memory)) {
      threads[write.thread].on_gpu.add(write);
    }
  }
  const ValueJudge judge(on_gpu, exact, regions);
  std::multiset<RankedDivergence> ranked;
  for (const auto& [thread, trails] : threads) {
    if (std::optional<RankedDivergence> found = DivergenceFinder(judge, regions).first_in(trails)) {
      ranked.insert(*std::move(found));
    }
  }
  std::vector<DivergentWrite> divergences;
  divergences.reserve(ranked.size());
  for (const RankedDivergence& found : ranked) {
    divergences.push_back(found.divergence);
  }
  return divergences;
}

}  // namespace warpdiff::detail
