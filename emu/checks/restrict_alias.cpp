// Checks __restrict__ parameters. An address does not show which parameter it came from, so the
// launch is run again with each __restrict__ parameter pointing into its own copy of the buffer.
//
// That run behaves like the original until two pointers first conflict. But a kernel that compares
// or subtracts its pointers may behave differently, so a conflict counts only if the original run
// makes the same accesses up to that point.

#include <cstring>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "emu/checks/checks.hpp"
#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu {
namespace {

/// The parameters that point into one buffer.
struct Aliases {
  std::size_t region = 0;
  /// The __restrict__ parameters. Entry i is given copy i + 1 of the buffer.
  std::vector<std::size_t> restricted;
  /// The other parameters, which keep the original buffer as copy 0.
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

/// Where the copies of a buffer lie. They follow one another, from the buffer's own address.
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

/// A digest of the accesses to a buffer so far, whichever copies they went to.
struct AccessDigest {
  std::uint64_t length = 0;
  std::uint64_t hash = 0;

  bool operator==(const AccessDigest&) const = default;
};

struct Use {
  std::size_t copy = 0;
  /// The offset within that copy.
  std::size_t byte = 0;
  bool writes = false;
  RawAccess raw;
};

/// Watches the accesses to the copies, until it finds the one sought or has seen `limit` of them.
class CopyWatch final : public AccessObserver {
 public:
  /// Takes a copy's number, the offset of a byte in that copy, and whether the access writes.
  using IsSought = std::function<bool(std::size_t, std::size_t, bool)>;

  CopyWatch(const Copies& copies, IsSought is_sought, std::uint64_t limit = UINT64_MAX)
      : copies_(copies), is_sought_(std::move(is_sought)), limit_(limit) {}

  [[nodiscard]] const AccessDigest& digest() const { return digest_; }
  [[nodiscard]] const std::optional<Use>& found() const { return found_; }

  void on_access(const MemoryAccess& access) override {
    if (access.object.begin != copies_.begin || digest_.length == limit_ || found_) {
      return;
    }
    const std::size_t copy = access.offset / copies_.stride;
    const std::size_t first = access.offset % copies_.stride;
    digest_ = {digest_.length + 1, mix(digest_.hash + access.site, first)};
    for (std::size_t byte = first; byte < first + access.size && !found_; ++byte) {
      if (is_sought_ && is_sought_(copy, byte, access.writes())) {
        found_ = {copy, byte, access.writes(), raw_access(access, byte)};
      }
    }
  }

 private:
  Copies copies_;
  IsSought is_sought_;
  std::uint64_t limit_;
  AccessDigest digest_;
  std::optional<Use> found_;
};

/// Which copies one byte of the buffer has been reached through.
struct ByteUsers {
  /// 0 if the byte is untouched, else one more than the number of the copy that was used last.
  std::uint16_t last : 14;
  std::uint16_t is_shared : 1;
  std::uint16_t is_written : 1;

  /// Returns whether the byte has now been written, and been reached through two copies.
  bool add(std::size_t copy, bool writes) {
    is_shared = is_shared || (last != 0 && last != copy + 1);
    is_written = is_written || writes;
    last = copy + 1;
    return is_shared && is_written;
  }
};

fact::RestrictAlias::Use describe(const Job& job, const Aliases& aliases, const Use& use) {
  const std::vector<Parameter>& parameters = job.kernel->parameters;
  if (use.copy != 0) {
    return {use.writes, true, parameters[aliases.restricted[use.copy - 1]].name};
  }
  if (aliases.plain.size() == 1) {
    return {use.writes, false, parameters[aliases.plain.front()].name};
  }
  return {use.writes};
}

std::optional<Diagnostic> check_buffer(const Job& job, const Executor& executor,
                                       const Aliases& aliases, const WatchedRun& run) {
  const Region& region = job.regions[aliases.region];
  const Diagnostic undecided{
      .kind = Kind::not_checked,
      .severity = Severity::note,
      .fact = fact::MemoryNotChecked{fact::MemoryNotChecked::Gap::restrict_overlap, {region.name}},
      .memory = region.name};
  const Copies copies{region.address, region.bytes.chunk_count() * Contents::chunk_bytes,
                      aliases.restricted.size() + 1};
  if (copies.stride * copies.count >
      address_space::capacity(address_space::slot_of(region.address))) {
    return undecided;
  }
  const Job apart = with_copies(job, aliases, copies);
  // The size is doubled, since an access that has strayed may end beyond its own copy.
  const Mapping users(2 * copies.stride * sizeof(ByteUsers));
  CopyWatch conflict(copies, [&](std::size_t copy, std::size_t byte, bool writes) {
    return pointer_at<ByteUsers>(users.range().begin)[byte].add(copy, writes);
  });
  const bool has_ended = run(apart, conflict);
  if (!conflict.found()) {
    return has_ended ? std::nullopt : std::optional(undecided);
  }
  CopyWatch original(copies, nullptr, conflict.digest().length);
  run(job, original);
  const Use& later = *conflict.found();
  CopyWatch partner(copies, [&](std::size_t copy, std::size_t byte, bool writes) {
    return byte == later.byte && copy != later.copy && (writes || later.writes);
  });
  run(apart, partner);
  if (original.digest() != conflict.digest() || !partner.found()) {
    return undecided;
  }
  const Use& earlier = *partner.found();
  const Access first = resolve(earlier.raw, job, executor);
  return Diagnostic{.kind = Kind::restrict_alias,
                    .fact = fact::RestrictAlias{{first.memory, false, first.element},
                                                describe(job, aliases, earlier),
                                                describe(job, aliases, later)},
                    .accesses = {first, resolve(later.raw, job, executor)}};
}

}  // namespace

std::vector<Diagnostic> check_restrict_aliases(const Job& job, const Executor& executor,
                                               const WatchedRun& run) {
  std::vector<Diagnostic> findings;
  for (std::size_t region = 0; region < job.regions.size(); ++region) {
    const Aliases aliases = aliases_of(job, region);
    const bool may_conflict = aliases.may_write && !aliases.restricted.empty() &&
                              aliases.restricted.size() + aliases.plain.size() > 1;
    if (auto finding = may_conflict ? check_buffer(job, executor, aliases, run) : std::nullopt) {
      findings.push_back(std::move(*finding));
    }
  }
  return findings;
}

}  // namespace warpdiff::detail::emu
