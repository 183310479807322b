#include "emu/checks/collector.hpp"

#include <algorithm>
#include <utility>

#include "core/model/library_files.hpp"
#include "core/os/files.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::size_t most_joined_accesses = 8;

std::vector<Frame> frames_of(const RawAccess& raw, const Executor& executor) {
  std::vector<Frame> frames;
  for (const CodeAddress site : raw.sites) {
    const std::vector<Frame> inlined = executor.frames_at(site);
    frames.insert(frames.end(), inlined.begin(), inlined.end());
  }
  return frames;
}

/// Whether the draft's two barriers may meet: they have one place in the source, or need none.
bool may_meet(const Draft& draft, const Executor& executor) {
  if (std::ranges::none_of(draft.accesses, [&](const RawAccess& raw) {
        return executor.is_aligned_barrier(raw.sites.front());
      })) {
    return true;
  }
  const std::vector<Frame> frames = frames_of(draft.accesses.at(0), executor);
  return !frames.empty() && frames == frames_of(draft.accesses.at(1), executor);
}

/// A line of a library's own kernel, with its text from the disk.
SourcePlace library_place(const Frame& frame) {
  const std::vector<std::string> lines = read_source_lines(frame.file);
  const auto index = static_cast<std::size_t>(frame.line) - 1;
  return {frame.file, frame.line, frame.function, index < lines.size() ? lines[index] : ""};
}

/// A draft whose source lines have been looked up.
struct Example {
  Diagnostic finding;
  const FindingCollector::Entry* entry;
};

FindingKey group_of(const Example& example) {
  if (example.entry->draft.grouping == Draft::Grouping::by_kind ||
      example.finding.accesses.empty()) {
    return {.kind = example.finding.kind};
  }
  // The optimiser may make several copies of one access, whose examples differ in these two ways.
  FindingKey key = key_of(example.finding);
  key.severity = Severity::error;
  key.cause = Cause::none;
  return key;
}

/// Adds the other examples' accesses to a finding, one for each source line.
void add_lines(Diagnostic& finding, std::span<const Example> others) {
  for (const Example& example : others) {
    for (const Access& access : example.finding.accesses) {
      const bool shown = std::ranges::any_of(finding.accesses, [&](const Access& other) {
        return other.place.line == access.place.line && other.place.file == access.place.file;
      });
      if (!shown && finding.accesses.size() < most_joined_accesses) {
        finding.accesses.push_back(access);
      }
    }
  }
}

Diagnostic merge_group(std::vector<Example>& examples, const Job& job) {
  std::ranges::stable_sort(examples, {}, [](const Example& example) {
    return std::pair(example.finding.severity, example.entry->rank);
  });
  const Draft& best = examples.front().entry->draft;
  Diagnostic finding = examples.front().finding;
  IndexSet instances;
  IndexSet threads;
  for (const Example& example : examples) {
    instances.merge(example.entry->instances);
    threads.merge(example.entry->threads);
  }
  finding.count = instances.size();
  if (threads.size() != 0) {
    add_pictures(finding, {.involved = map_threads(threads, job.shape)});
  }
  if (best.raced) {
    const CellMap elements(*best.raced, instances);
    add_pictures(finding, {.maps = {{finding.accesses.front().memory, Mark::raced, elements}}});
  }
  if (best.grouping == Draft::Grouping::by_kind) {
    add_lines(finding, std::span(examples).subspan(1));
  }
  if (finding.count > 1) {
    finding.details.emplace_back(fact::MoreOccurrences{finding.count - 1, best.unit});
  }
  if (best.detail_from_lines) {
    finding.details.push_back(best.detail_from_lines(finding.accesses));
  }
  return finding;
}

/// Whether the example is a race in the synchronisation of a library's own kernel. No line of the
/// user's takes part in it, so the user can neither have caused it nor cure it.
bool is_librarys_own(const Example& example) {
  return example.entry->draft.is_in_synchronisation &&
         std::ranges::all_of(example.finding.accesses, [](const Access& access) {
           return is_library_file(access.place.file);
         });
}

/// One warning that stands for all of a launch's races for which is_librarys_own holds.
Diagnostic as_one_warning(const std::vector<Diagnostic>& races) {
  Diagnostic warning = *std::ranges::min_element(races, {}, &Diagnostic::severity);
  warning.severity = Severity::warning;
  warning.details.emplace_back(fact::RaceInLibrary{races.size() - 1});
  return warning;
}

}  // namespace

InvolvedThreads map_threads(const IndexSet& threads, const Launch& shape) {
  InvolvedThreads involved{CellMap(extent_of(shape.grid)), CellMap(extent_of(shape.block))};
  threads.for_each([&](std::uint64_t number) {
    involved.blocks.mark(number / most_threads_per_block);
    involved.threads.mark(number % most_threads_per_block);
  });
  return involved;
}

RawAccess raw_access(const Thread& thread, CodeAddress site, Operation operation) {
  RawAccess raw{{site},
                {.operation = operation, .block = thread.block->index(), .thread = thread.index}};
  // Of a deep stack, keep the innermost calls and the kernel's own.
  constexpr std::size_t most_calls = 8;
  for (std::size_t depth = thread.calls.size(); depth > 0; --depth) {
    if (raw.sites.size() < most_calls || depth == 1) {
      raw.sites.push_back(thread.calls[depth - 1].site);
    }
  }
  return raw;
}

RawAccess raw_access(const Thread& thread, CodeAddress site, Operation operation,
                     const MemoryObject& object, std::int64_t offset) {
  RawAccess raw = raw_access(thread, site, operation);
  raw.access.memory = object.name;
  raw.access.element = object.element_at(offset);
  return raw;
}

RawAccess raw_access(const MemoryAccess& access, std::optional<std::size_t> offset) {
  return raw_access(access.thread, access.site, access.operation, access.object,
                    static_cast<std::int64_t>(offset.value_or(access.offset)));
}

Access resolve(const RawAccess& raw, const Job& job, const Executor& executor) {
  std::vector<SourcePlace> places;
  const std::vector<Frame> frames = frames_of(raw, executor);
  for (const Frame& frame : frames) {
    // Frames in other files are inside a library's, warpdiff's or the system's headers.
    const auto source = job.image->sources.find(frame.file);
    if (source != job.image->sources.end()) {
      const auto line = static_cast<std::size_t>(frame.line);
      const bool has_text = line >= 1 && line <= source->second.size();
      places.push_back(
          {frame.file, frame.line, frame.function, has_text ? source->second[line - 1] : ""});
    }
  }
  if (places.empty() && !frames.empty() && !has_source_build(*job.build)) {
    places.push_back(library_place(frames.front()));
  }
  Access access = raw.access;
  if (!places.empty()) {
    access.place = places.front();
    access.callers.assign(places.begin() + 1, places.end());
  }
  return access;
}

MemoryName name_of(const MemoryObject& object, std::optional<std::int64_t> offset,
                   bool with_member) {
  MemoryName name{std::string(object.name), object.space == Space::shared};
  const bool is_scalar = object.space != Space::buffer && object.size == object.element_bytes;
  if (offset && !(is_scalar && object.element_at(*offset) == 0)) {
    name.element = object.element_at(*offset);
  }
  if (with_member && object.is_declared) {
    const std::size_t byte = static_cast<std::size_t>(offset.value_or(0)) % object.element_bytes;
    for (const Field& field : object.layout->fields) {
      name.member = byte - field.offset < field.size * field.count ? field.path : name.member;
    }
  }
  return name;
}

void FindingCollector::merge(FindingCollector other) {
  entries_.merge(other.entries_);
  for (auto& [key, theirs] : other.entries_) {
    Entry& ours = entries_.at(key);
    ours.instances.merge(theirs.instances);
    ours.threads.merge(theirs.threads);
    if (theirs.rank < ours.rank) {
      ours.rank = theirs.rank;
      ours.draft = std::move(theirs.draft);
    }
  }
}

std::vector<Diagnostic> FindingCollector::findings(const Job& job, const Executor& executor) const {
  std::map<FindingKey, std::vector<Example>> groups;
  for (const auto& [key, entry] : entries_) {
    const Draft& draft = entry.draft;
    if (draft.grouping == Draft::Grouping::by_key_if_apart && may_meet(draft, executor)) {
      continue;
    }
    Example example{{.kind = key.kind,
                     .severity = key.severity,
                     .cause = draft.cause,
                     .fact = draft.fact,
                     .memory = draft.memory},
                    &entry};
    for (const RawAccess& raw : draft.accesses) {
      example.finding.accesses.push_back(resolve(raw, job, executor));
    }
    groups[group_of(example)].push_back(std::move(example));
  }
  std::vector<Diagnostic> findings;
  std::vector<Diagnostic> in_library;
  for (auto& [key, examples] : groups) {
    const bool is_librarys = std::ranges::all_of(examples, is_librarys_own);
    (is_librarys ? in_library : findings).push_back(merge_group(examples, job));
  }
  if (!in_library.empty()) {
    findings.push_back(as_one_warning(in_library));
  }
  return findings;
}

}  // namespace warpdiff::detail::emu
