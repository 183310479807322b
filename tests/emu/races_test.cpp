// The race detector and the race filter against the oracle, on random programs.
// WARPDIFF_TEST_PROGRAMS sets how many.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>

#include "emu/checks/races/detector.hpp"
#include "emu/engine/race_filter.hpp"
#include "tests/emu/oracle.hpp"

namespace warpdiff::detail::emu::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

static_assert(word_bytes == word_size);

std::uint64_t program_count() {
  const char* count = std::getenv("WARPDIFF_TEST_PROGRAMS");
  return count != nullptr ? std::stoull(count) : 20'000;
}

/// What the detector made of one event.
struct Detection {
  Epoch epoch;
  std::vector<Conflict> conflicts;
};

bool stores_a_value(const Event& event) {
  const AccessType type = event.access.instruction.type;
  return is_write(type) && type < AccessType::atomic_read;
}

/// A stored value that tells which event stored it.
std::uint32_t value_stored_by(std::size_t event) {
  return static_cast<std::uint32_t>(event) + 1;
}

std::vector<Address> words_of(const Event& event) {
  const Address begin = event.access.location.address;
  std::vector<Address> words;
  for (Address word = begin - begin % word_bytes; word < begin + event.access.size;
       word += word_bytes) {
    words.push_back(word);
  }
  return words;
}

std::uint32_t warp_of(const Event& event) {
  return event.actor().thread / warp_size;
}

SyncedLanes lanes_of(const Event& sync) {
  const std::uint32_t first = warp_of(sync) * warp_size;
  return {static_cast<unsigned>(sync.threads >> first), static_cast<unsigned>(sync.ended >> first)};
}

std::vector<Conflict> play(Detector& detector, const Event& event) {
  switch (event.type) {
    case Event::Type::fence:
      detector.fence(event.actor(), event.scope);
      return {};
    case Event::Type::barrier:
      detector.barrier(event.block);
      return {};
    case Event::Type::warp_sync:
      detector.sync_warp(event.block, warp_of(event), lanes_of(event));
      return {};
    case Event::Type::end:
      return {};
    case Event::Type::access:
      break;
  }
  const std::span<const Conflict> conflicts = detector.access(event.access);
  return {conflicts.begin(), conflicts.end()};
}

bool reads_next(const Trace& trace, std::size_t index) {
  return index + 1 < trace.size() && trace[index + 1].type == Event::Type::access &&
         trace[index + 1].actor() == trace[index].actor() &&
         !is_write(trace[index + 1].access.instruction.type);
}

/// For the store, if there is one, that only reads of its own thread have followed up to an event.
void tell_latest_store(Detector& detector, const Trace& trace, std::size_t index) {
  while (index > 0 && reads_next(trace, index - 1)) {
    --index;
  }
  const Event& event = trace[index];
  if (stores_a_value(event)) {
    for (const Address word : words_of(event)) {
      detector.set_value(event.actor(), {word, event.access.location.shared},
                         value_stored_by(index));
    }
  }
}

/// Each block starts as late and ends as early as it can. As in the engine, a store's value is told
/// only after the reads that its thread goes on to.
std::vector<Detection> detect(const Trace& trace, std::size_t long_list) {
  Detector detector({}, long_list);
  std::vector<Detection> detections;
  for (auto event = trace.begin(); event != trace.end(); ++event) {
    const auto in_block = [&](const Event& other) { return other.block == event->block; };
    if (std::none_of(trace.begin(), event, in_block)) {
      detector.start_block(event->block, block_threads);
    }
    const std::size_t index = detections.size();
    detections.push_back({detector.ordering().now(event->actor()), play(detector, *event)});
    if (!reads_next(trace, index)) {
      tell_latest_store(detector, trace, index);
    }
    if (std::none_of(event + 1, trace.end(), in_block)) {
      detector.end_block(event->block);
    }
  }
  return detections;
}

RaceVerdict verdict_of(const Conflict& conflict) {
  return conflict.order == Order::none ? RaceVerdict::error : RaceVerdict::warning;
}

/// A trace, with the oracle's view of it.
struct Judged {
  explicit Judged(Trace events) : trace(std::move(events)), oracle(trace) {}

  /// The worst race of an access with any before it, in one word.
  [[nodiscard]] RaceVerdict verdict(std::size_t access, Address word) const {
    RaceVerdict worst = RaceVerdict::none;
    for (std::size_t earlier = 0; earlier < access; ++earlier) {
      worst = std::max(worst, oracle.verdict(earlier, access, word));
    }
    return worst;
  }

  [[nodiscard]] RaceVerdict worst_verdict() const {
    RaceVerdict worst = RaceVerdict::none;
    for (std::size_t access = 0; access < trace.size(); ++access) {
      for (const Address word : words_of(trace[access])) {
        worst = std::max(worst, verdict(access, word));
      }
    }
    return worst;
  }

  Trace trace;
  Oracle oracle;
};

/// Whether a conflict truly describes an earlier access that races with this one.
bool is_real(const Conflict& conflict, std::size_t access, const Judged& judged,
             const std::vector<Detection>& detections) {
  const Address byte = conflict.first_byte();
  for (std::size_t earlier = 0; earlier < access; ++earlier) {
    const Event& event = judged.trace[earlier];
    if (overlap(event, judged.trace[access], byte, byte + 1) &&
        detections[earlier].epoch == conflict.epoch &&
        event.access.instruction == conflict.instruction &&
        (!stores_a_value(event) || conflict.value == value_stored_by(earlier)) &&
        judged.oracle.verdict(earlier, access, conflict.word) == verdict_of(conflict)) {
      return true;
    }
  }
  return false;
}

AssertionResult detector_agrees(const Judged& judged, std::size_t long_list) {
  constexpr std::array names{"no race", "a warning", "an error"};
  const std::vector<Detection> detections = detect(judged.trace, long_list);
  for (std::size_t access = 0; access < detections.size(); ++access) {
    std::map<Address, RaceVerdict> found;
    for (const Conflict& conflict : detections[access].conflicts) {
      if (!is_real(conflict, access, judged, detections)) {
        return AssertionFailure() << "event " << access << " has no such race with block "
                                  << conflict.epoch.actor.block << " thread "
                                  << conflict.epoch.actor.thread << " in word " << conflict.word;
      }
      found[conflict.word] = std::max(found[conflict.word], verdict_of(conflict));
    }
    for (const Address word : words_of(judged.trace[access])) {
      if (const RaceVerdict expected = judged.verdict(access, word); found[word] != expected) {
        return AssertionFailure() << "event " << access << " should get "
                                  << names.at(static_cast<std::size_t>(expected)) << " in word "
                                  << word;
      }
    }
  }
  return AssertionSuccess();
}

/// The race filter, over the memory of a random program.
class Filtered {
 public:
  enum class SharedRule { usual, by_warps };

  Filtered(const Trace& trace, Address granule_bytes, SharedRule rule)
      : granule_bytes_(granule_bytes), rule_(rule) {
    for (WarpFilter& block : warp_filters_) {
      block.start_block();
    }
    for (const Event& event : trace) {
      if (event.type == Event::Type::barrier) {
        ++phases_[event.block];
        warp_filters_[event.block].barrier();
      } else if (event.type == Event::Type::warp_sync) {
        const SyncedLanes lanes = lanes_of(event);
        warp_filters_[event.block].sync_warp(warp_of(event), lanes.arrived, lanes.ended);
      } else if (event.type == Event::Type::access) {
        add(event);
      }
    }
  }

  [[nodiscard]] std::size_t candidate_count() const { return candidates_.count(); }

  [[nodiscard]] bool candidates(const Event& event, Address word) const {
    return candidates_[place_of(event, word) / word_bytes];
  }

 private:
  /// Global memory, and then each block's shared memory.
  static constexpr Address all_bytes = (1 + most_blocks) * memory_bytes;

  static Address place_of(const Event& event, Address address) {
    return (event.access.location.shared ? 1 + event.block : 0) * memory_bytes + address;
  }

  static Operation operation_of(const TracedAccess& access) {
    if (access.instruction.type >= AccessType::atomic_read) {
      return Operation::atomic;
    }
    return is_write(access.instruction.type) ? Operation::write : Operation::read;
  }

  void add(const Event& event) {
    const TracedAccess& access = event.access;
    const std::uint32_t thread = access.actor.thread;
    const race_filter::Uses use =
        race_filter::use_of(operation_of(access), access.size, event.scope);
    const Address begin = place_of(event, access.location.address);
    for (Address at = begin - begin % granule_bytes_; at < begin + access.size;
         at += granule_bytes_) {
      const bool is_candidate =
          access.location.shared && rule_ == SharedRule::by_warps
              ? warp_filters_[event.block].update(warp_cells_[at], thread, use)
              : race_filter::update_cell(
                    cells_[at], false,
                    race_filter::owner_of(event.block, phases_[event.block], thread), use);
      candidates_[at / word_bytes] = candidates_[at / word_bytes] || is_candidate;
    }
  }

  Address granule_bytes_;
  SharedRule rule_;
  std::array<std::uint32_t, most_blocks> phases_{};
  std::array<std::uint64_t, all_bytes> cells_{};
  std::vector<WarpFilter> warp_filters_{most_blocks, WarpFilter(block_threads)};
  std::array<WarpCell, all_bytes> warp_cells_{};
  std::bitset<all_bytes / word_bytes> candidates_;
};

AssertionResult flags_every_race(const Filtered& filtered, const Judged& judged) {
  for (std::size_t access = 0; access < judged.trace.size(); ++access) {
    const Event& event = judged.trace[access];
    for (const Address word : words_of(event)) {
      if (!filtered.candidates(event, word) && judged.verdict(access, word) != RaceVerdict::none) {
        return AssertionFailure() << "event " << access << " races in word " << word;
      }
    }
  }
  return AssertionSuccess();
}

TEST(Races, DetectorAgreesWithOracle) {
  const std::uint64_t count = program_count();
  std::map<RaceVerdict, std::uint64_t> programs;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    Random random(mix(seed));
    const Judged judged(interleave(random_program(random), random));
    // No list here grows long by the usual measure.
    for (const std::size_t long_list : {std::size_t{1}, std::size_t{3}, History::usual_long_list}) {
      ASSERT_TRUE(detector_agrees(judged, long_list))
          << "seed " << seed << ", long_list " << long_list << "\n"
          << to_string(judged.trace);
    }
    ++programs[judged.worst_verdict()];
  }
  std::cout << count << " programs: " << programs[RaceVerdict::error] << " with an error, "
            << programs[RaceVerdict::warning] << " with only warnings\n";
  EXPECT_GT(programs[RaceVerdict::none], count / 3);
  EXPECT_GT(programs[RaceVerdict::error], count / 3);
  EXPECT_GT(programs[RaceVerdict::warning], count / 200);
}

TEST(Races, FilterFlagsTheRacesOfOtherInterleavings) {
  for (std::uint64_t seed = 0, count = program_count(); seed < count; ++seed) {
    Random random(mix(seed));
    const Trace program = random_program(random);
    const Judged judged(interleave(program, random));
    const Trace other = interleave(program, random);
    for (const Address granule_bytes : {1, 2, 4}) {
      ASSERT_TRUE(
          flags_every_race(Filtered(other, granule_bytes, Filtered::SharedRule::usual), judged))
          << "seed " << seed << ", granules of " << granule_bytes << "\n"
          << to_string(judged.trace);
    }
  }
}

Trace in_shared_memory(Trace program) {
  for (Event& event : program) {
    event.access.location.shared = true;
  }
  return program;
}

TEST(Races, WarpFilterFlagsEveryRaceAndLessElse) {
  using enum Filtered::SharedRule;
  std::uint64_t spared = 0;
  for (std::uint64_t seed = 0, count = program_count(); seed < count; ++seed) {
    Random random(mix(seed));
    const Trace program = in_shared_memory(random_program(random));
    const Judged judged(interleave(program, random));
    const Trace other = interleave(program, random);
    const Filtered filtered(other, word_bytes, by_warps);
    ASSERT_TRUE(flags_every_race(filtered, judged)) << "seed " << seed << "\n"
                                                    << to_string(judged.trace);
    const std::size_t usual_count = Filtered(other, word_bytes, usual).candidate_count();
    ASSERT_LE(filtered.candidate_count(), usual_count) << "seed " << seed;
    spared += filtered.candidate_count() < usual_count ? 1 : 0;
  }
  EXPECT_GT(spared, program_count() / 100);
}

}  // namespace
}  // namespace warpdiff::detail::emu::test
