#include "emu/checks/collector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/findings/phrases.hpp"
#include "emu/source/loaded_image.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t most_joined_accesses = 8;

std::vector<Frame> frames_of(const RawAccess& raw, const Job& job) {
  std::vector<Frame> frames;
  for (const CodeAddress site : raw.sites) {
    const std::vector<Frame> inlined = LoadedImage::of(*job.build).frames_at(site);
    frames.insert(frames.end(), inlined.begin(), inlined.end());
  }
  return frames;
}

/// What makes two drafts one finding.
struct GroupKey {
  Kind kind{};
  int topic = 0;
  std::string memory;
  std::set<std::pair<std::string, int>> lines;

  bool operator<(const GroupKey& other) const {
    return std::tie(lines, kind, topic, memory) <
           std::tie(other.lines, other.kind, other.topic, other.memory);
  }
};

struct Member {
  const Draft* draft;
  FindingCollector::Rank rank;
  const IndexSet* instances;
  const IndexSet* threads;
  std::vector<Access> accesses;
};

GroupKey group_of(const FindingCollector::Key& key, const Member& member) {
  if (member.draft->grouping == Draft::Grouping::by_kind || member.accesses.empty()) {
    return {key.kind};
  }
  GroupKey group{key.kind, key.topic, member.accesses.front().memory};
  for (const Access& access : member.accesses) {
    group.lines.emplace(access.place.file, access.place.line);
  }
  return group;
}

/// Adds the other members' sightings, each source line once.
void join(Diagnostic& finding, std::span<const Member> others) {
  for (const Member& member : others) {
    for (const Access& access : member.accesses) {
      const bool shown = std::ranges::any_of(finding.accesses, [&](const Access& other) {
        return other.place.line == access.place.line && other.place.file == access.place.file;
      });
      if (!shown && finding.accesses.size() < most_joined_accesses) {
        finding.accesses.push_back(access);
      }
    }
  }
}

Extent raced_extent(const RacedMemory& memory, const Job& job) {
  const auto buffer = std::ranges::find(job.regions, memory.identity, &Region::address);
  return buffer == job.regions.end() ? Extent{memory.elements}
                                     : extent_of(memory.elements, buffer->shape);
}

Diagnostic finding_of(std::vector<Member>& members, const Job& job) {
  std::ranges::stable_sort(members, {}, [](const Member& member) {
    return std::pair(member.draft->finding.severity, member.rank);
  });
  const Draft& best = *members.front().draft;
  Diagnostic finding = best.finding;
  finding.accesses = members.front().accesses;
  IndexSet instances;
  IndexSet threads;
  for (const Member& member : members) {
    instances.merge(*member.instances);
    threads.merge(*member.threads);
  }
  finding.count = instances.size();
  if (threads.size() != 0) {
    add_pictures(finding, {.involved = map_threads(threads, job.shape)});
  }
  if (best.raced) {
    const CellMap elements(raced_extent(*best.raced, job), instances);
    add_pictures(finding, {.maps = {{finding.accesses.front().memory, Mark::raced, elements}}});
  }
  if (best.grouping == Draft::Grouping::by_kind) {
    join(finding, std::span(members).subspan(1));
  }
  if (finding.count > 1) {
    finding.details.push_back(
        fmt::format("and {}", counted(finding.count - 1, fmt::format("more {}", best.unit))));
  }
  if (best.finish) {
    best.finish(finding);
  }
  return finding;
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
  constexpr std::size_t most_calls = 8;
  for (std::size_t depth = thread.calls.size(); depth > 0 && raw.sites.size() <= most_calls;
       --depth) {
    raw.sites.push_back(thread.calls[depth - 1].site);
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

RawAccess raw_access(const MemoryAccess& access) {
  return raw_access(access.thread, access.site, access.operation, access.object,
                    static_cast<std::int64_t>(access.offset));
}

Access resolve(const RawAccess& raw, const Job& job) {
  std::vector<SourcePlace> places;
  for (const Frame& frame : frames_of(raw, job)) {
    // Frames in other files are inside warpdiff's or the system's headers.
    const auto source = job.image->sources.find(frame.file);
    if (source != job.image->sources.end()) {
      const auto line = static_cast<std::size_t>(frame.line);
      const bool has_text = line >= 1 && line <= source->second.size();
      places.push_back(
          {frame.file, frame.line, frame.function, has_text ? source->second[line - 1] : ""});
    }
  }
  Access access = raw.access;
  if (!places.empty()) {
    access.place = places.front();
    access.callers.assign(places.begin() + 1, places.end());
  }
  return access;
}

std::string describe(const MemoryObject& object, std::optional<std::int64_t> offset) {
  const char* space = object.space == Space::shared ? "shared " : "";
  const bool is_scalar = object.space != Space::buffer && object.size == object.element_bytes;
  if (!offset || (is_scalar && object.element_at(*offset) == 0)) {
    return fmt::format("{}`{}`", space, object.name);
  }
  return fmt::format("{}`{}[{}]`", space, object.name, object.element_at(*offset));
}

std::string describe(const Attempt& attempt) {
  std::string what =
      attempt.operation == Operation::execute ? "access" : to_string(attempt.operation);
  return attempt.size == 0 ? what : fmt::format("{} of {}", what, counted(attempt.size, "byte"));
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

std::vector<Diagnostic> FindingCollector::findings(const Job& job) const {
  std::map<GroupKey, std::vector<Member>> groups;
  for (const auto& [key, entry] : entries_) {
    const std::vector<RawAccess>& accesses = entry.draft.accesses;
    if (entry.draft.grouping == Draft::Grouping::by_lines_if_apart &&
        frames_of(accesses.at(0), job) == frames_of(accesses.at(1), job)) {
      continue;
    }
    Member member{&entry.draft, entry.rank, &entry.instances, &entry.threads};
    for (const RawAccess& raw : accesses) {
      member.accesses.push_back(resolve(raw, job));
    }
    groups[group_of(key, member)].push_back(std::move(member));
  }
  std::vector<Diagnostic> findings;
  findings.reserve(groups.size());
  for (auto& [key, members] : groups) {
    findings.push_back(finding_of(members, job));
  }
  return findings;
}

}  // namespace warpdiff::detail
