#include "harness/compare/writes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "harness/compare/scalars.hpp"

namespace warpdiff::detail::harness {
namespace {

std::vector<WrittenScalar> lanes_of(const device::Write& write) {
  const std::size_t lane = std::min(write.lane_bytes, sizeof(std::uint64_t));
  std::vector<WrittenScalar> lanes;
  for (std::size_t start = 0; start + lane <= write.size; start += lane) {
    lanes.push_back({write.offset + start, {.scalar = Scalar::signed_integer, .size = lane}});
  }
  return lanes;
}

constexpr std::uint64_t warp_threads = 32;

bool are_unordered(const device::Write& one, const device::Write& other,
                   const device::WriteOrdering& ordering) {
  if (one.thread.block != other.thread.block) {
    return true;
  }
  const bool share_a_warp = one.thread.thread / warp_threads == other.thread.thread / warp_threads;
  return one.thread != other.thread && one.barriers && one.barriers == other.barriers &&
         !(share_a_warp && ordering.within_warps);
}

bool conflict_at(const device::Write& one, const device::Write& other, std::size_t byte) {
  if (one.form == device::WriteForm::store && other.form == device::WriteForm::store) {
    return one.value.at(byte - one.offset) != other.value.at(byte - other.offset);
  }
  return one.form == device::WriteForm::store || other.form == device::WriteForm::store;
}

/// Finds the conflicts among the writes to one memory. A write is compared only with the previous
/// write to the same byte: if each is ordered after its predecessor, all are ordered.
std::optional<device::WriteConflict> conflict_among(const std::vector<const device::Write*>& writes,
                                                    const device::WriteOrdering& ordering,
                                                    Regions regions) {
  std::unordered_map<std::size_t, const device::Write*> latest_to_byte;
  std::unordered_set<std::size_t> elements;
  std::optional<device::WriteConflict> lowest;
  for (const device::Write* write : writes) {
    for (const WrittenScalar& scalar : scalars_of(*write, regions)) {
      for (std::size_t byte = scalar.offset; byte < scalar.offset + scalar.type.size; ++byte) {
        const device::Write* earlier = std::exchange(latest_to_byte[byte], write);
        if (earlier == nullptr || !are_unordered(*earlier, *write, ordering) ||
            !conflict_at(*earlier, *write, byte)) {
          continue;
        }
        const auto [first, second] =
            std::ranges::minmax(*earlier, *write, {}, &device::Write::thread);
        elements.insert(element_of(scalar_write(first, scalar.offset), regions));
        if (!lowest || scalar.offset < lowest->first.offset) {
          lowest = {0, scalar_write(first, scalar.offset), scalar_write(second, scalar.offset)};
        }
        lowest->elements = elements.size();
      }
    }
  }
  return lowest;
}

/// Sums with fewer terms than this are not checked. A missing term shows in their result, and they
/// have no typical term.
constexpr std::size_t least_terms = 16;
/// A sum is reported only if it is off by more than this share of a typical term.
constexpr double least_share_of_a_term = 0.25;

double total_of(const std::vector<double>& values) {
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
}

double median_magnitude(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle, {}, [](double value) { return std::abs(value); });
  return std::abs(*middle);
}

/// Only the terms that differ between the two sides add to the tolerance.
double tolerance_between(const std::vector<double>& own, const std::vector<double>& other,
                         Scalar type) {
  std::vector<double> unmatched;
  std::ranges::set_symmetric_difference(own, other, std::back_inserter(unmatched));
  const double typical = median_magnitude(own);
  double rounding = 0;
  for (const double term : unmatched) {
    rounding += coarse_fraction(type) * (std::abs(term) + typical);
  }
  return std::max(rounding, least_share_of_a_term * typical);
}

}  // namespace

std::optional<ScalarAt> scalar_at(const Region& region, std::size_t byte) {
  const std::size_t within = byte % region.element.size;
  for (const Field& field : region.element.fields) {
    if (const std::size_t into = within - field.offset; into < field.size * field.count) {
      return ScalarAt{&field, into / field.size, byte - into % field.size};
    }
  }
  return std::nullopt;
}

std::vector<WrittenScalar> scalars_of(const device::Write& write, Regions regions) {
  if (write.memory.is_shared) {
    return lanes_of(write);
  }
  std::vector<WrittenScalar> scalars;
  const std::size_t end = write.offset + write.size;
  for (std::size_t byte = write.offset; byte < end;) {
    Field type;
    if (const std::optional<ScalarAt> scalar = scalar_at(regions[write.memory.index], byte)) {
      const Field& field = *scalar->field;
      if (scalar->offset == byte && byte + field.size <= end) {
        type = {.scalar = field.scalar, .size = field.size, .bits = field.bits};
      }
      scalars.push_back({byte, type});
    }
    byte += type.size;
  }
  return scalars;
}

bool restores(const device::Write& write, const WrittenScalar& scalar, Regions regions) {
  if (write.memory.is_shared || write.form != device::WriteForm::store) {
    return false;
  }
  std::array<std::uint8_t, device::Write::most_bytes> storage{};
  const std::span before = std::span(storage).first(scalar.type.size);
  regions[write.memory.index].bytes.read(scalar.offset, before);
  return std::ranges::equal(before, scalar.bytes_in(write));
}

device::ScalarWrite scalar_write(const device::Write& write, std::size_t offset) {
  return {write.thread, write.site, write.memory, offset, write.lane_bytes};
}

std::size_t element_of(const device::ScalarWrite& write, Regions regions) {
  return write.offset /
         (write.memory.is_shared ? write.lane_bytes : regions[write.memory.index].element.size);
}

std::vector<device::SiteWrites> writers_of(std::span<const device::Write> writes,
                                           const device::WatchedByte& byte) {
  std::vector<device::SiteWrites> sites;
  for (const device::Write& write : writes) {
    if (write.covers({.index = byte.region}, byte.offset)) {
      auto site = std::ranges::lower_bound(sites, write.site, {}, &device::SiteWrites::site);
      if (site == sites.end() || site->site != write.site) {
        site = sites.insert(site, {write.site, 0, write.thread, write.thread});
      }
      ++site->count;
      site->lowest = std::min(site->lowest, write.thread);
      site->highest = std::max(site->highest, write.thread);
    }
  }
  return sites;
}

std::optional<device::OneSidedWrites> find_one_sided_writes(std::span<const device::Write> own,
                                                            std::span<const device::Write> other,
                                                            const device::RegionWindow& window,
                                                            Regions regions) {
  std::unordered_set<std::size_t> touched;
  for (const device::Write& write : other) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      touched.insert(element_of(scalar_write(write, scalar.offset), regions));
    }
  }
  std::unordered_set<std::size_t> one_sided;
  std::optional<device::ScalarWrite> first;
  for (const device::Write& write : own) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      const device::ScalarWrite found = scalar_write(write, scalar.offset);
      const std::size_t element = element_of(found, regions);
      if (scalar.offset - window.offset >= window.size || touched.contains(element) ||
          restores(write, scalar, regions)) {
        continue;
      }
      one_sided.insert(element);
      if (!first ||
          std::pair(found.offset, found.thread) < std::pair(first->offset, first->thread)) {
        first = found;
      }
    }
  }
  return first ? std::optional(device::OneSidedWrites{one_sided.size(), *first}) : std::nullopt;
}

std::optional<device::WriteConflict> find_write_conflict(std::span<const device::Write> writes,
                                                         const device::WriteOrdering& ordering,
                                                         Regions regions) {
  if (ordering.by_other_means) {
    return std::nullopt;
  }
  std::map<device::MemoryId, std::vector<const device::Write*>> by_memory;
  for (const device::Write& write : writes) {
    by_memory[write.memory].push_back(&write);
  }
  for (const auto& [memory, own] : by_memory) {
    if (auto conflict = conflict_among(own, ordering, regions)) {
      return conflict;
    }
  }
  return std::nullopt;
}

SumTerms::SumTerms(std::span<const device::Write> writes, Regions regions) {
  for (const device::Write& write : writes) {
    for (const WrittenScalar& scalar : scalars_of(write, regions)) {
      if (write.form == device::WriteForm::store || !is_float(scalar.type.scalar)) {
        continue;
      }
      Sum& sum = sums_[scalar.offset];
      sum.scalar = {write.memory.index, scalar.offset};
      sum.type = scalar.type.scalar;
      const double value = ScalarValue(scalar.type, 0, scalar.bytes_in(write)).number();
      if (write.form == device::WriteForm::swap) {
        sum.swappers.insert(write.thread);
      } else if (write.form != device::WriteForm::sum || !std::isfinite(value)) {
        sum.is_irregular = true;
      } else if (std::abs(value) >= std::numeric_limits<float>::min()) {
        sum.terms.push_back({write.thread, value});  // The GPU may flush a subnormal.
      }
    }
  }
}

/// A thread that ran a compare-and-swap is assumed to have added the terms that it adds in `model`.
std::vector<double> SumTerms::sorted_terms(const Sum& sum, const Sum& model) {
  std::vector<double> values;
  for (const Term& term : sum.terms) {
    values.push_back(term.value);
  }
  for (const Term& term : model.terms) {
    if (sum.swappers.contains(term.thread)) {
      values.push_back(term.value);
    }
  }
  std::ranges::sort(values);
  return values;
}

device::ExactSum SumTerms::sum_at(const device::WatchedByte& scalar) const {
  const auto found = sums_.find(scalar.offset);
  const std::vector<double> terms =
      found != sums_.end() ? sorted_terms(found->second, {}) : std::vector<double>();
  return {.scalar = scalar, .terms = terms.size(), .sum = total_of(terms)};
}

std::vector<device::ExactSum> SumTerms::differences_in(const SumTerms& other) const {
  std::vector<device::ExactSum> differences;
  for (const auto& [offset, own] : sums_) {
    const auto theirs = other.sums_.find(offset);
    if (theirs == other.sums_.end() || own.is_irregular || theirs->second.is_irregular ||
        !own.swappers.empty() || own.terms.size() < least_terms) {
      continue;
    }
    const std::vector<double> own_terms = sorted_terms(own, own);
    const std::vector<double> terms = sorted_terms(theirs->second, own);
    const double tolerance = tolerance_between(own_terms, terms, own.type);
    // If far fewer threads swap than add, the swapping threads have probably gathered the other
    // threads' terms.
    const bool may_be_gathered =
        !theirs->second.swappers.empty() && 2 * terms.size() <= own_terms.size();
    if (!may_be_gathered && std::abs(total_of(terms) - total_of(own_terms)) > tolerance) {
      differences.push_back({own.scalar, terms.size(), total_of(terms), tolerance});
    }
  }
  return differences;
}

}  // namespace warpdiff::detail::harness
