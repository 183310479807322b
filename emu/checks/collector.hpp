#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/findings/diagnostic.hpp"
#include "core/findings/pictures.hpp"
#include "core/model/index_set.hpp"
#include "core/model/job.hpp"
#include "emu/engine/block.hpp"
#include "emu/engine/engine.hpp"

namespace warpdiff::detail::emu {

/// An Access whose source lines have not been looked up, since that is too slow during a run.
struct RawAccess {
  /// The site itself, then the calls that were not inlined, innermost first.
  std::vector<CodeAddress> sites;
  Access access;
};

RawAccess raw_access(const Thread& thread, CodeAddress site,
                     Operation operation = Operation::execute);
RawAccess raw_access(const Thread& thread, CodeAddress site, Operation operation,
                     const MemoryObject& object, std::int64_t offset);
/// Names the element at a byte offset, or else the first element that the access touches.
RawAccess raw_access(const MemoryAccess& access, std::optional<std::size_t> offset = std::nullopt);

/// Looks up the source lines of an access.
Access resolve(const RawAccess& raw, const Job& job, const Executor& executor);

/// Names an object, or its element at a byte offset. A scalar variable has no elements.
MemoryName name_of(const MemoryObject& object, std::optional<std::int64_t> offset = std::nullopt,
                   bool with_member = false);

/// A number that is unique to one thread of a launch.
inline std::uint64_t thread_number(std::uint64_t block, std::uint64_t rank) {
  return block * most_threads_per_block + rank;
}

inline std::uint64_t thread_number(const Thread& thread) {
  return thread_number(thread.block->id(), thread.rank);
}

/// Marks some threads, given by thread_number, on maps of the grid and of a block.
InvolvedThreads map_threads(const IndexSet& threads, const Launch& shape);

/// One example of a finding, before its source lines are known.
struct Draft {
  using Unit = fact::MoreOccurrences::Unit;

  enum class Grouping {
    /// Merge drafts that have the same key_of, whatever their severities and causes.
    by_key,
    /// Merge by key, but drop the draft if its two accesses prove to be barriers that may meet.
    by_key_if_apart,
    /// Merge all drafts of one kind, and list the lines of them all.
    by_kind,
  };

  Fact fact;
  std::vector<RawAccess> accesses;
  /// The unit of Diagnostic::count.
  Unit unit = Unit::thread;
  Grouping grouping = Grouping::by_key;
  Cause cause = Cause::none;
  /// The buffer or variable that a draft with no accesses is about.
  std::string memory;
  /// For a race: the shape of the memory whose elements are counted.
  std::optional<Extent> raced;
  /// For a race: it lies in the means by which threads work together, and not in their data. That
  /// is so in shared memory, between blocks that signal to each other, and for stores of one value.
  bool is_in_synchronisation = false;
  /// Makes a further detail that depends on the source lines.
  std::function<Fact(std::span<const Access>)> detail_from_lines;
};

/// Collects what the checks see. For each repeated problem it keeps a count and one example. The
/// example is chosen by rank and not by time, so that the timing of workers changes no report.
class FindingCollector {
 public:
  /// Picks the counter for an occurrence during the run, by code address. It does not say which
  /// findings are the same: key_of decides that, once source lines are known.
  struct SiteKey {
    Kind kind{};
    /// Separates the different problems of one kind that can occur at one site.
    int form = 0;
    std::array<CodeAddress, 2> sites{};
    Address memory = 0;
    Severity severity = Severity::error;

    auto operator<=>(const SiteKey&) const = default;
  };

  /// The example with the lowest rank is the one that is shown.
  using Rank = std::array<std::uint64_t, 3>;

  /// One occurrence: the thread or element that is counted, and the threads that are involved.
  struct Occurrence {
    std::uint64_t instance = 0;
    std::initializer_list<std::uint64_t> threads;
  };

  struct Entry {
    Rank rank{};
    IndexSet instances;
    IndexSet threads;
    Draft draft;
  };

  /// `make` gives a Draft, and is called only if this is the best example so far.
  template <class Make>
  void add(const SiteKey& key, const Rank& rank, const Occurrence& occurrence, Make make) {
    const auto [position, is_new] = entries_.try_emplace(key);
    Entry& entry = position->second;
    entry.instances.insert(occurrence.instance);
    for (const std::uint64_t thread : occurrence.threads) {
      entry.threads.insert(thread);
    }
    if (is_new || rank < entry.rank) {
      entry.rank = rank;
      entry.draft = make();
    }
  }

  template <class Make>
  void add(const SiteKey& key, const Thread& thread, Make make) {
    const std::uint64_t number = thread_number(thread);
    add(key, {thread.block->id(), thread.rank}, {number, {number}}, make);
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  void discard(const SiteKey& key) { entries_.erase(key); }
  void merge(FindingCollector other);
  /// Looks up source lines, and makes one finding of each group of drafts.
  [[nodiscard]] std::vector<Diagnostic> findings(const Job& job, const Executor& executor) const;

 private:
  std::map<SiteKey, Entry> entries_;
};

}  // namespace warpdiff::detail::emu
