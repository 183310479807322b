// An address does not tell which parameter it came from. So the launch is run again with each
// __restrict__ parameter pointing into a copy of the buffer that is its own. Until two pointers
// first clash, the copies hold all that their users can see, and the run is the true one. A kernel
// that compares or subtracts its pointers may go another way, so a clash counts only if the true
// run makes the same accesses up to it.

#include "emu/checks/restrict_alias.hpp"

#include <fmt/core.h>

#include <cstring>
#include <optional>

#include "emu/checks/collector.hpp"
#include "emu/engine/random.hpp"

namespace warpdiff::detail {
namespace {

/// The parameters that point into one buffer.
struct Aliases {
  std::size_t region = 0;
  /// Each has the copy whose number is one more than its place here.
  std::vector<std::size_t> restricted;
  /// These keep the buffer itself, which is copy 0.
  std::vector<std::size_t> plain;
  bool may_write = false;
};

Address pointer_in(const Bytes& argument, std::size_t offset) {
  Address address = 0;
  std::memcpy(&address, &argument.at(offset), sizeof address);
  return address;
}

Aliases aliases_of(const Job& job, std::size_t region) {
  const AddressRange buffer{job.regions[region].address, job.regions[region].bytes.size()};
  Aliases aliases{region};
  for (std::size_t index = 0; index < job.arguments.size(); ++index) {
    const Parameter& parameter = job.kernel->parameters[index];
    for (const Field& field : parameter.layout.fields) {
      if (field.scalar == Scalar::pointer && buffer.begin != 0 &&
          buffer.contains(pointer_in(job.arguments[index], field.offset))) {
        (parameter.is_restrict ? aliases.restricted : aliases.plain).push_back(index);
        aliases.may_write = aliases.may_write || !field.to_const;
      }
    }
  }
  return aliases;
}

/// The copies lie one after another, in place of the buffer.
struct Copies {
  Address begin = 0;
  std::size_t stride = 0;
  std::size_t count = 0;
};

Contents repeated(const Contents& original, const Copies& copies) {
  Contents all(copies.stride * copies.count, original.fill());
  for (std::size_t copy = 0; copy < copies.count; ++copy) {
    for (const auto& [index, chunk] : original.chunks()) {
      all.write(copy * copies.stride + index * Contents::chunk_bytes, *chunk);
    }
  }
  return all;
}

Job with_copies(Job job, const Aliases& aliases, const Copies& copies) {
  Region& region = job.regions[aliases.region];
  region.bytes = repeated(region.bytes, copies);
  region.defined = Contents(region.bytes.size(), 1);
  for (std::size_t copy = 1; copy < copies.count; ++copy) {
    Bytes& argument = job.arguments[aliases.restricted[copy - 1]];
    const Address moved = pointer_in(argument, 0) + copy * copies.stride;
    std::memcpy(argument.data(), &moved, sizeof moved);
  }
  return job;
}

/// The accesses to a buffer so far, whichever copies they went to.
struct Trail {
  std::uint64_t length = 0;
  std::uint64_t digest = 0;

  bool operator==(const Trail&) const = default;
};

struct Use {
  std::size_t copy = 0;
  /// Within that copy.
  std::size_t byte = 0;
  bool writes = false;
  RawAccess raw;
};

/// Follows the accesses to the copies, up to a given number of them.
class CopyWatch : public Observer {
 public:
  CopyWatch(const Copies& copies, std::uint64_t limit) : copies_(copies), limit_(limit) {}

  [[nodiscard]] bool watches_accesses() const final { return true; }
  [[nodiscard]] const Trail& trail() const { return trail_; }
  [[nodiscard]] const std::optional<Use>& found() const { return found_; }

  void on_access(const MemoryAccess& access) final {
    if (access.object.begin != copies_.begin || trail_.length == limit_ || found_) {
      return;
    }
    const std::size_t copy = access.offset / copies_.stride;
    const std::size_t first = access.offset % copies_.stride;
    trail_ = {trail_.length + 1, mix(trail_.digest + access.site, first)};
    for (std::size_t byte = first; byte < first + access.size && !found_; ++byte) {
      if (is_sought(copy, byte, access.writes())) {
        found_ = {copy, byte, access.writes(),
                  raw_access(access.thread, access.site, access.operation, access.object,
                             static_cast<std::int64_t>(byte))};
      }
    }
  }

 private:
  virtual bool is_sought(std::size_t /*copy*/, std::size_t /*byte*/, bool /*writes*/) {
    return false;
  }

  Copies copies_;
  std::uint64_t limit_;
  Trail trail_;
  std::optional<Use> found_;
};

/// Seeks the first access that clashes with an earlier one.
class ClashWatch final : public CopyWatch {
 public:
  explicit ClashWatch(const Copies& copies)
      : CopyWatch(copies, UINT64_MAX), cells_(2 * copies.stride * sizeof(Cell)) {}

 private:
  struct Cell {
    /// 0 for none, else one more than the last user's copy.
    std::uint16_t user : 14;
    std::uint16_t is_shared : 1;
    std::uint16_t is_written : 1;
  };

  bool is_sought(std::size_t copy, std::size_t byte, bool writes) override {
    Cell& cell = pointer_at<Cell>(cells_.range().begin)[byte];
    cell.is_shared = cell.is_shared || (cell.user != 0 && cell.user != copy + 1);
    cell.is_written = cell.is_written || writes;
    cell.user = copy + 1;
    return cell.is_shared && cell.is_written;
  }

  /// An access that has gone astray may end beyond its copy.
  Mapping cells_;
};

/// Seeks that earlier one.
class PartnerWatch final : public CopyWatch {
 public:
  PartnerWatch(const Copies& copies, const Use& later)
      : CopyWatch(copies, UINT64_MAX), later_(later) {}

 private:
  bool is_sought(std::size_t copy, std::size_t byte, bool writes) override {
    return byte == later_.byte && copy != later_.copy && (writes || later_.writes);
  }

  const Use& later_;
};

std::string pointer_name(const Job& job, const Aliases& aliases, std::size_t copy) {
  if (copy != 0) {
    return fmt::format("`__restrict__ {}`",
                       job.kernel->parameters[aliases.restricted[copy - 1]].name);
  }
  return aliases.plain.size() == 1
             ? fmt::format("`{}`", job.kernel->parameters[aliases.plain.front()].name)
             : "another pointer";
}

Diagnostic clash_finding(const Job& job, const Aliases& aliases, const Use& earlier,
                         const Use& later) {
  const auto deed = [&](const Use& use) {
    return fmt::format("{} through {}", use.writes ? "written" : "read",
                       pointer_name(job, aliases, use.copy));
  };
  const Access first = resolve(earlier.raw, job);
  return {.kind = Kind::restrict_alias,
          .fact = fmt::format("`{}[{}]` is {} and {}", first.memory, *first.element, deed(earlier),
                              deed(later)),
          .accesses = {first, resolve(later.raw, job)},
          .help =
              "pass memory that does not overlap, or drop __restrict__ from a kernel that is "
              "to work in place"};
}

std::optional<Diagnostic> check_buffer(const Job& job, const Aliases& aliases,
                                       const WatchedRun& run) {
  const Region& region = job.regions[aliases.region];
  const Diagnostic undecided{
      .kind = Kind::not_checked,
      .severity = Severity::note,
      .fact = fmt::format("__restrict__ parameters point into `{}`, and whether their accesses "
                          "overlap could not be told",
                          region.name)};
  const Copies copies{region.address, region.bytes.chunk_count() * Contents::chunk_bytes,
                      aliases.restricted.size() + 1};
  if (copies.stride * copies.count >
      address_space::capacity(address_space::slot_of(region.address))) {
    return undecided;
  }
  const Job apart = with_copies(job, aliases, copies);
  ClashWatch clash(copies);
  const bool has_ended = run(apart, clash);
  if (!clash.found()) {
    return has_ended ? std::nullopt : std::optional(undecided);
  }
  CopyWatch truth(copies, clash.trail().length);
  run(job, truth);
  PartnerWatch partner(copies, *clash.found());
  run(apart, partner);
  if (truth.trail() != clash.trail() || !partner.found()) {
    return undecided;
  }
  return clash_finding(job, aliases, *partner.found(), *clash.found());
}

}  // namespace

std::vector<Diagnostic> check_restrict_aliases(const Job& job, const WatchedRun& run) {
  std::vector<Diagnostic> findings;
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    const Aliases aliases = aliases_of(job, region);
    const bool may_clash = aliases.may_write && !aliases.restricted.empty() &&
                           aliases.restricted.size() + aliases.plain.size() > 1;
    if (auto finding = may_clash ? check_buffer(job, aliases, run) : std::nullopt) {
      findings.push_back(std::move(*finding));
    }
  }
  return findings;
}

}  // namespace warpdiff::detail
