// Warp operations whose mask does not match the lanes that take part.

#include <fmt/core.h>

#include <bit>

#include "emu/checks/checks.hpp"
#include "emu/checks/skip_watch.hpp"

namespace warpdiff::detail {
namespace {

constexpr int missing_lane_topic = -1;
constexpr int skipped_topic = -2;

constexpr const char* mask_cure =
    "take the mask from __ballot_sync before the branch, or have every lane make the call";

Diagnostic finding_for(const Thread& thread, const WarpMisuse& misuse) {
  switch (misuse.form) {
    case WarpMisuse::Form::caller_not_in_mask:
      return {.fact = fmt::format("lane {} calls a warp operation whose mask {:#010x} omits it",
                                  thread.lane(), thread.request.mask),
              .help = mask_cure};
    case WarpMisuse::Form::bad_width:
      return {.fact = fmt::format("a shuffle's width is {}", thread.request.width),
              .help = "the width must be 1, 2, 4, 8, 16 or 32"};
    default:
      return {.fact = fmt::format("lane {} shuffles from lane {}, which does not take part, and "
                                  "gets an undefined value",
                                  thread.lane(), misuse.source),
              .help =
                  "keep every lane in the shuffle, with a neutral value, or drop what comes "
                  "from absent lanes"};
  }
}

class WarpMaskCheck final : public Observer {
 public:
  explicit WarpMaskCheck(FindingCollector& collector) : collector_(collector) {}

  void on_warp_misuse(const Thread& thread, const WarpMisuse& misuse) override {
    const bool may_be_dropped = misuse.form == WarpMisuse::Form::absent_source;
    const std::span<const Thread> threads = thread.block->threads();
    const std::size_t source = thread.warp() * warp_size + misuse.source;
    if (may_be_dropped && source < threads.size() && threads[source].faulted) {
      return;
    }
    const FindingCollector::Key key{
        .kind = Kind::warp_mask,
        .topic = static_cast<int>(misuse.form),
        .sites = {thread.site},
        .severity = may_be_dropped ? Severity::warning : Severity::error};
    collector_.add(key, thread, [&] {
      return Draft{finding_for(thread, misuse), {raw_access(thread, thread.site)}};
    });
  }

  void on_warp_collective(const WarpCollective& meeting) override {
    if (meeting.missing != 0) {
      report_missing(meeting.leader, meeting.warp[std::countr_zero(meeting.missing)]);
    }
    if (meeting.ended != 0) {
      skip_watch_.note_meeting(threads_in(meeting, meeting.arrived),
                               threads_in(meeting, meeting.ended));
    }
  }

  void on_block_end(const Block& block) override {
    for (const SkipWatch::Skip& skip : skip_watch_.take_skips(block)) {
      const Thread& skipper = *skip.skipper;
      collector_.add(
          {Kind::warp_mask, skipped_topic, {skip.site, skipper.last_write}}, skipper, [&] {
            return Draft{
                {.fact = fmt::format("a warp operation's mask names lane {}, which skips it "
                                     "on its way to later code",
                                     skipper.lane()),
                 .help = mask_cure},
                {skip.waiter, raw_access(skipper, skipper.last_write, Operation::write)},
                Draft::Grouping::by_lines,
                "block"};
          });
    }
  }

 private:
  static std::vector<const Thread*> threads_in(const WarpCollective& meeting, unsigned mask) {
    std::vector<const Thread*> threads;
    for_each_lane(mask, [&](unsigned lane) { threads.push_back(&meeting.warp[lane]); });
    return threads;
  }

  void report_missing(const Thread& waiter, const Thread& missing) {
    collector_.add({Kind::warp_mask, missing_lane_topic, {waiter.site, missing.site}}, waiter, [&] {
      return Draft{{.fact = fmt::format("a warp operation's mask {:#010x} names lane {}, which "
                                        "is live and never comes",
                                        waiter.request.mask, missing.lane()),
                    .help = mask_cure},
                   {raw_access(waiter, waiter.site, Operation::wait),
                    raw_access(missing, missing.site, Operation::wait)},
                   Draft::Grouping::by_lines,
                   "warp"};
    });
  }

  FindingCollector& collector_;
  SkipWatch skip_watch_;
};

}  // namespace

std::unique_ptr<Observer> check_warp_masks(FindingCollector& collector) {
  return std::make_unique<WarpMaskCheck>(collector);
}

}  // namespace warpdiff::detail
