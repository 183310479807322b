// Real patterns at real sizes. Each takes a fraction of a second, and would take minutes or hours
// if the detector's work grew with the square of the threads.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "emu/checks/races/detector.hpp"

namespace warpdiff::detail::emu {
namespace {

class Scale : public ::testing::Test {
 protected:
  static constexpr std::uint32_t threads_per_block = 256;
  static constexpr Location datum{0};
  static constexpr Location counter{64};
  static constexpr Location other_counter{128};

  static Location element(std::uint64_t index) { return {1024 + 4 * index}; }

  template <class Body>
  void each_thread_of(std::uint32_t block, Body body) {
    for (std::uint32_t thread = 0; thread < threads_per_block; ++thread) {
      body(ThreadId{block, thread});
    }
  }

  /// Runs blocks to their end, one after another.
  template <class Body>
  void each_block(std::uint32_t blocks, Body body) {
    for (std::uint32_t block = 0; block < blocks; ++block) {
      detector.start_block(block, threads_per_block);
      body(block);
      detector.end_block(block);
    }
  }

  template <class Body>
  void each_thread(std::uint32_t blocks, Body body) {
    each_block(blocks, [&](std::uint32_t block) { each_thread_of(block, body); });
  }

  /// Runs `before` in every thread, and then, past a barrier across the grid, `after`.
  template <class Before, class After>
  void around_grid_barrier(std::uint32_t blocks, Before before, After after) {
    for (std::uint32_t block = 0; block < blocks; ++block) {
      detector.start_block(block, threads_per_block);
      each_thread_of(block, before);
      detector.barrier(block);
      detector.fence({block, 0}, Scope::device);
      touch({block, 0}, AccessType::atomic_update, counter);
    }
    for (std::uint32_t block = 0; block < blocks; ++block) {
      touch({block, 0}, AccessType::volatile_read, counter);
      detector.fence({block, 0}, Scope::device);
      detector.barrier(block);
      each_thread_of(block, after);
    }
  }

  /// Counts the access if it races.
  void touch(ThreadId actor, AccessType type, Location location) {
    const Instruction instruction{0, type, Scope::device,
                                  static_cast<std::uint8_t>(is_strong(type) ? 4 : 0)};
    racing += detector.access({actor, instruction, location, 4}).empty() ? 0 : 1;
  }

  [[nodiscard]] std::size_t bytes_held() const { return detector.global_history().bytes_held(); }

  Detector detector;
  std::uint64_t racing = 0;
};

TEST_F(Scale, ThreadsPassThroughOneLock) {
  each_thread(400, [&](ThreadId actor) {
    touch(actor, AccessType::atomic_update, counter);
    detector.fence(actor, Scope::device);
    touch(actor, AccessType::read, datum);
    touch(actor, AccessType::write, datum);
    detector.fence(actor, Scope::device);
    touch(actor, AccessType::flag_write, counter);
  });
  EXPECT_EQ(racing, 0);
  EXPECT_LT(bytes_held(), 8 << 10);
}

TEST_F(Scale, ALockGuardsVolatileDataWithNoAcquiringFence) {
  each_thread(400, [&](ThreadId actor) {
    touch(actor, AccessType::atomic_update, counter);
    touch(actor, AccessType::volatile_read, datum);
    touch(actor, AccessType::volatile_write, datum);
    detector.fence(actor, Scope::device);
    touch(actor, AccessType::atomic_update, counter);
  });
  EXPECT_EQ(racing, 0);
}

TEST_F(Scale, TheLastBlockReadsWhatAllHaveFenced) {
  constexpr std::uint32_t blocks = 4096;
  each_block(blocks, [&](std::uint32_t block) {
    touch({block, 0}, AccessType::write, element(block));
    each_thread_of(block, [&](ThreadId actor) { detector.fence(actor, Scope::device); });
    detector.barrier(block);
    touch({block, 0}, AccessType::atomic_update, counter);
    detector.barrier(block);
    each_thread_of(block, [&](ThreadId actor) {
      for (std::uint32_t at = actor.thread; block + 1 == blocks && at < blocks;
           at += threads_per_block) {
        detector.fence(actor, Scope::device);
        touch(actor, AccessType::read, element(at));
      }
    });
  });
  EXPECT_EQ(racing, 0);
}

TEST_F(Scale, EveryThreadFencesAndUpdatesTwoCounters) {
  each_thread(400, [&](ThreadId actor) {
    detector.fence(actor, Scope::device);
    touch(actor, AccessType::atomic_update, counter);
    touch(actor, AccessType::atomic_update, other_counter);
  });
  EXPECT_EQ(racing, 0);
}

TEST_F(Scale, AMillionThreadsRaceOnOneWord) {
  constexpr std::uint32_t blocks = 4096;
  each_thread(blocks, [&](ThreadId actor) {
    touch(actor, AccessType::read, datum);
    touch(actor, AccessType::write, datum);
  });
  EXPECT_EQ(racing, 2 * (blocks * threads_per_block - 1));
  EXPECT_LT(bytes_held(), 64 << 10);
}

TEST_F(Scale, EachWordOfManyHasAFewAccesses) {
  constexpr std::uint32_t words = 256 * threads_per_block;
  constexpr std::uint32_t rounds = 20;
  each_thread(rounds * words / threads_per_block, [&](ThreadId actor) {
    const std::uint32_t index = actor.block * threads_per_block + actor.thread;
    touch(actor, AccessType::write, element(index % words));
  });
  EXPECT_EQ(racing, (rounds - 1) * words);
  EXPECT_LT(bytes_held(), 40 * words);
}

TEST_F(Scale, FencesBeforeABarrierPublishOnlyWhatCameBeforeThem) {
  constexpr std::uint32_t blocks = 64;
  constexpr std::uint32_t threads = blocks * threads_per_block;
  each_block(blocks, [&](std::uint32_t block) {
    each_thread_of(block, [&](ThreadId actor) {
      const std::uint32_t index = block * threads_per_block + actor.thread;
      touch(actor, AccessType::write, element(index));
      detector.fence(actor, Scope::device);
      touch(actor, AccessType::write, element(threads + index));
    });
    detector.barrier(block);
    touch({block, 0}, AccessType::atomic_update, counter);
  });
  const ThreadId reader{blocks, 0};
  detector.start_block(reader.block, 1);
  touch(reader, AccessType::atomic_read, counter);
  detector.fence(reader, Scope::device);
  for (std::uint32_t index = 0; index < 2 * threads; ++index) {
    touch(reader, AccessType::read, element(index));
    ASSERT_EQ(racing, index < threads ? 0 : index - threads + 1);
  }
}

TEST_F(Scale, EachThreadReadsASumAfterAddingToIt) {
  constexpr std::uint32_t blocks = 800;
  each_thread(blocks, [&](ThreadId actor) {
    touch(actor, AccessType::atomic_update, datum);
    touch(actor, AccessType::read, datum);
  });
  EXPECT_EQ(racing, 2 * (blocks * threads_per_block - 1));
}

TEST_F(Scale, ReadersRaceWithAWriteThatManyHaveObserved) {
  constexpr std::uint32_t blocks = 800;
  each_thread(blocks, [&](ThreadId actor) {
    if (actor == ThreadId{}) {
      touch(actor, AccessType::atomic_update, datum);
    }
    touch(actor, AccessType::read, datum);
    touch(actor, AccessType::atomic_read, datum);
  });
  EXPECT_EQ(racing, blocks * threads_per_block - 1);
}

TEST_F(Scale, ManyReadAfterManyAtomics) {
  around_grid_barrier(
      800,
      [&](ThreadId actor) {
        touch(actor, AccessType::atomic_update, element(0));
        touch(actor, AccessType::atomic_store, element(1));
      },
      [&](ThreadId actor) {
        touch(actor, AccessType::read, element(0));
        touch(actor, AccessType::read, element(1));
      });
  EXPECT_EQ(racing, 0);
}

TEST_F(Scale, ManyAtomicsFollowManyReads) {
  around_grid_barrier(
      800, [&](ThreadId actor) { touch(actor, AccessType::read, datum); },
      [&](ThreadId actor) { touch(actor, AccessType::atomic_update, datum); });
  EXPECT_EQ(racing, 0);
}

TEST_F(Scale, WarpsReduceInSharedMemory) {
  const auto slot = [](std::uint32_t thread) { return Location{4 * Address{thread}, true}; };
  each_block(400, [&](std::uint32_t block) {
    const auto sync_warps = [&] {
      for (std::uint32_t warp = 0; warp < threads_per_block / 32; ++warp) {
        detector.sync_warp(block, warp, {.arrived = ~0U});
      }
    };
    for (std::uint32_t distance = 16; distance > 0; distance /= 2) {
      each_thread_of(block,
                     [&](ThreadId actor) { touch(actor, AccessType::write, slot(actor.thread)); });
      sync_warps();
      each_thread_of(block, [&](ThreadId actor) {
        touch(actor, AccessType::read, slot(actor.thread ^ distance));
      });
      sync_warps();
    }
  });
  EXPECT_EQ(racing, 0);
}

TEST(Windows, TogetherFindEveryRace) {
  constexpr Address words = 1 << 16;
  constexpr std::size_t room = 100 << 10;
  std::vector<bool> raced(words);
  int windows = 0;
  for (std::optional<Address> begin = 0; begin; ++windows) {
    Detector detector({*begin, room});
    detector.start_block(0, 2);
    for (const std::uint32_t thread : {0, 1}) {
      for (Address step = 0; step < words; ++step) {
        const Address word = step * 1031 % words;
        const TracedAccess write{{0, thread}, {.type = AccessType::write}, {4 * word}, 4};
        raced[word] = !detector.access(write).empty() || raced[word];
        ASSERT_LE(detector.global_history().bytes_held(), room);
      }
    }
    begin = detector.global_history().window_end();
  }
  EXPECT_GT(windows, 10);
  EXPECT_EQ(std::ranges::count(raced, true), words);
}

}  // namespace
}  // namespace warpdiff::detail::emu
