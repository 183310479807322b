#include "emu/checks/skip_watch.hpp"

#include <algorithm>

namespace warpdiff::detail {
namespace {

auto stored_last_where(const Thread& other) {
  return [&other](const Thread* thread) {
    return thread->last_write == other.last_write &&
           thread->last_write_call_path == other.last_write_call_path;
  };
}

}  // namespace

void SkipWatch::note_meeting(std::span<const Thread* const> arrived,
                             std::span<const Thread* const> ended) {
  const Thread& first = **std::ranges::min_element(arrived, {}, &Thread::rank);
  std::vector<Candidate>& candidates = candidates_[first.block];
  for (const Thread* absent : ended) {
    const auto stored_there = stored_last_where(*absent);
    const auto is_known = [&](const Candidate& is_candidate) {
      return is_candidate.skip.site == first.site && stored_there(is_candidate.skip.skipper);
    };
    if (absent->last_write == 0 || absent->faulted || std::ranges::any_of(candidates, is_known)) {
      continue;
    }
    candidates.push_back({{raw_access(first, first.site, Operation::wait), first.site, absent}});
    if (std::ranges::none_of(arrived, stored_there)) {
      candidates.back().witnesses.assign(arrived.begin(), arrived.end());
    }
  }
}

std::vector<SkipWatch::Skip> SkipWatch::take_skips(const Block& block) {
  std::vector<Skip> skips;
  if (auto node = candidates_.extract(&block)) {
    for (Candidate& is_candidate : node.mapped()) {
      if (std::ranges::any_of(is_candidate.witnesses,
                              stored_last_where(*is_candidate.skip.skipper))) {
        skips.push_back(std::move(is_candidate.skip));
      }
    }
  }
  return skips;
}

}  // namespace warpdiff::detail
