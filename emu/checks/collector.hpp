#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/diagnostic.hpp"

#include "core/findings/pictures.hpp"
#include "core/model/index_set.hpp"
#include "core/model/job.hpp"
#include "emu/engine/block.hpp"

namespace warpdiff::detail {

/// An Access whose source place is yet to be looked up, which is too slow to do during a run.
struct RawAccess {
  /// The site itself, then the calls that were not inlined, innermost first.
  std::vector<CodeAddress> sites;
  Access access;
};

RawAccess raw_access(const Thread& thread, CodeAddress site,
                     Operation operation = Operation::execute);
RawAccess raw_access(const Thread& thread, CodeAddress site, Operation operation,
                     const MemoryObject& object, std::int64_t offset);
RawAccess raw_access(const MemoryAccess& access);

/// Looks up the source places.
Access resolve(const RawAccess& raw, const Job& job);

/// "shared `tile`", or with an offset "shared `tile[255]`".
std::string describe(const MemoryObject& object, std::optional<std::int64_t> offset = std::nullopt);
/// "read of 4 bytes", or as much of that as is known.
std::string describe(const Attempt& attempt);

/// Tells a launch's threads apart.
inline std::uint64_t thread_number(std::uint64_t block, std::uint64_t rank) {
  return block * most_threads_per_block + rank;
}

/// `threads` holds their thread_numbers.
InvolvedThreads map_threads(const IndexSet& threads, const Launch& shape);

struct RacedMemory {
  /// As MemoryObject::identity.
  Address identity = 0;
  std::uint64_t elements = 0;
};

/// A finding, but for its accesses and count.
struct Draft {
  enum class Grouping {
    /// With others of its kind and topic that have the same memory and source lines.
    by_lines,
    /// Likewise, but it is dropped if its two sightings turn out to be copies of one call.
    by_lines_if_apart,
    /// With all others of its kind, each adding its sightings.
    by_kind,
  };

  Diagnostic finding;
  std::vector<RawAccess> accesses;
  Grouping grouping = Grouping::by_lines;
  /// What is counted, for "and 22 more threads".
  const char* unit = "thread";
  /// For a race: the memory whose elements are counted.
  std::optional<RacedMemory> raced;
  /// Adds what can be said only once the source lines are known.
  std::function<void(Diagnostic&)> finish;
};

/// What the checks saw. Of each thing that recurs it keeps a count and one example, chosen by
/// rank and not by time, so that the order in which workers ran does not show.
class FindingCollector {
 public:
  struct Key {
    Kind kind{};
    /// Keeps apart the different things that a check may say about one line.
    int topic = 0;
    std::array<CodeAddress, 2> sites{};
    Address memory = 0;
    Severity severity = Severity::error;

    auto operator<=>(const Key&) const = default;
  };

  /// The lowest is shown.
  using Rank = std::array<std::uint64_t, 3>;

  /// What one occurrence adds to the count, and the thread_number of each thread to blame.
  struct Occurrence {
    std::uint64_t instance = 0;
    std::initializer_list<std::uint64_t> threads;
  };

  /// `make` gives a Draft, and is called only if this is the best example so far.
  template <class Make>
  void add(const Key& key, const Rank& rank, const Occurrence& occurrence, Make make) {
    const auto [position, is_new] = entries_.try_emplace(key);
    Entry& entry = position->second;
    entry.instances.insert(occurrence.instance);
    for (const std::uint64_t thread : occurrence.threads) {
      entry.threads.insert(thread);
    }
    if (is_new || rank < entry.rank) {
      entry.rank = rank;
      entry.draft = make();
      entry.draft.finding.kind = key.kind;
      entry.draft.finding.severity = key.severity;
    }
  }

  template <class Make>
  void add(const Key& key, const Thread& thread, Make make) {
    const std::uint64_t block = thread.block->id();
    const std::uint64_t number = thread_number(block, thread.rank);
    add(key, {block, thread.rank}, {number, {number}}, make);
  }

  void discard(const Key& key) { entries_.erase(key); }
  void merge(FindingCollector other);
  /// One for each group of drafts.
  [[nodiscard]] std::vector<Diagnostic> findings(const Job& job) const;

 private:
  struct Entry {
    Rank rank{};
    IndexSet instances;
    IndexSet threads;
    Draft draft;
  };

  std::map<Key, Entry> entries_;
};

}  // namespace warpdiff::detail
