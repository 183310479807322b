// The engine and the checks under an executor that has no fibers and no compiled image.

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <vector>

#include "emu/checks/checks.hpp"
#include "emu/checks/races/races.hpp"
#include "emu/engine/memory_access.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr unsigned tile_words = 64;
constexpr SharedDeclaration tile_declaration{"tile", tile_words* word_size, word_size};
/// Code address n stands for line n / sites_per_line.
constexpr CodeAddress sites_per_line = 10;

/// What each thread does between two barriers.
using Step = std::function<void(Thread&)>;

void touch_tile(Thread& thread, CodeAddress site, Operation operation, unsigned word) {
  const MemoryObject& tile = *thread.block->shared().find(tile_declaration);
  const Attempt attempt{tile.begin + word * word_size, word_size, operation};
  if (is_valid(attempt, tile, word_size)) {
    record_access(thread, {thread, tile, word * word_size, word_size, site, operation});
  } else {
    thread.block->worker().notify(&Observer::on_fault, thread, site,
                                  fault_in(tile, attempt, word_size));
  }
}

class StepBlock final : public Block {
 public:
  StepBlock(Worker& worker, const std::vector<Step>& steps) : Block(worker), steps_(steps) {}

  void run() override {
    shared().add(tile_declaration);
    while (Thread* thread = choose_thread()) {
      steps_[phase()](*thread);
      for (Observer* watcher : worker().watchers) {
        watcher->on_pause(*thread);
      }
      if (phase() + 1 == steps_.size()) {
        note_end(*thread);
        continue;
      }
      arrive(*thread, false, 1);
      if (awaited_at_barrier() == 0) {
        release_barrier();
      }
    }
  }
  void drop() override {}
  [[nodiscard]] std::uint64_t state_digest(const Thread& /*thread*/) const override { return 0; }

 private:
  const std::vector<Step>& steps_;
};

class StepWorker final : public Worker {
 public:
  StepWorker(Run& common, const Observers& observers, const std::vector<Step>& steps)
      : Worker(common, observers), steps_(steps) {}

 private:
  std::unique_ptr<Block> make_block() override {
    return std::make_unique<StepBlock>(*this, steps_);
  }

  const std::vector<Step>& steps_;
};

class StepExecutor final : public Executor {
 public:
  explicit StepExecutor(std::vector<Step> steps) : steps_(std::move(steps)) {}

  [[nodiscard]] RunResult execute(const Job& job, const DeviceMemory& memory,
                                  const RunSettings& settings,
                                  std::span<const Observers> observers) const override {
    Run run(job, memory, settings, true);
    const std::unique_ptr<Worker> worker =
        std::make_unique<StepWorker>(run, observers.front(), steps_);
    return run.execute({&worker, 1});
  }
  [[nodiscard]] std::vector<Frame> frames_at(CodeAddress site) const override {
    return {{"steps.cu", static_cast<int>(site / sites_per_line)}};
  }
  [[nodiscard]] Address address_of(const Variable& /*variable*/) const override { return 0; }
  [[nodiscard]] const Contents& initial_bytes(const Variable& /*variable*/) const override {
    return no_bytes_;
  }

 private:
  std::vector<Step> steps_;
  Contents no_bytes_{0, 0};
};

/// Runs two blocks with the race filter, and then again with the other checks.
std::vector<Diagnostic> check_steps(std::vector<Step> steps) {
  const Image image{.sources = {{"steps.cu", {}}}};
  const Build build;
  const Kernel kernel;
  const Job job{&image, &build, &kernel, {.grid = 2, .block = tile_words}};
  const StepExecutor executor(std::move(steps));
  const auto run_with = [&](const Observers& observers) {
    const DeviceMemory memory(job, executor, {}, DeviceMemory::Use::checked);
    EXPECT_EQ(executor.execute(job, memory, {}, {&observers, 1}).halt, Halt::none);
  };
  RaceSearch search;
  run_with({&search.candidates});
  FindingCollector collector;
  const auto races = check_races(collector, search, job);
  const auto faults = check_faults(collector, {});
  const auto barriers = check_barriers(collector);
  const auto reads = check_uninitialized_reads(collector);
  run_with({races.get(), faults.get(), barriers.get(), reads.get()});
  return collector.findings(job, executor);
}

void write_own_word(Thread& thread) {
  touch_tile(thread, 10, Operation::write, thread.rank);
}

void read_previous_word(Thread& thread) {
  touch_tile(thread, 20, Operation::read, thread.rank == 0 ? 0 : thread.rank - 1);
}

TEST(Executor, ABarrierOrdersSharedMemory) {
  EXPECT_TRUE(check_steps({write_own_word, read_previous_word}).empty());
}

TEST(Executor, AMissingBarrierIsARaceBetweenItsLines) {
  const std::vector<Diagnostic> findings = check_steps({[](Thread& thread) {
    write_own_word(thread);
    read_previous_word(thread);
  }});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].count, tile_words - 1);
  ASSERT_TRUE(findings[0].fact.is<fact::DataRace>());
  const auto* cure = findings[0].find<fact::MissingBarrier>();
  ASSERT_NE(cure, nullptr);
  EXPECT_EQ(cure->first_line, 1);
  EXPECT_EQ(cure->second_line, 2);
}

TEST(Executor, SitesOnOneLineMakeOneFinding) {
  const std::vector<Diagnostic> findings = check_steps({[](Thread& thread) {
    const CodeAddress site = thread.rank == 0 ? 40 : 30 + thread.rank % 2;
    touch_tile(thread, site, Operation::write, tile_words + thread.rank);
  }});
  ASSERT_EQ(findings.size(), 2);
  EXPECT_EQ(findings[0].accesses.at(0).place.line, 3);
  EXPECT_EQ(findings[0].count, 2 * (tile_words - 1));
  ASSERT_TRUE(findings[0].fact.is<fact::OutOfBounds>());
  EXPECT_EQ(findings[0].fact.as<fact::OutOfBounds>()->index, tile_words + 1);
  EXPECT_EQ(findings[1].count, 2);
}

TEST(Executor, StrayPointersOnOneLineMakeOneFindingWhateverTheirCause) {
  const std::vector<Diagnostic> findings = check_steps({[](Thread& thread) {
    const Address address = thread.rank == 0 ? 0 : Address{0x0101010101010101} * poison_byte;
    const Fault fault = fault::BadPointer{{address}, fact::InvalidPointer::Is::never_allocated};
    const CodeAddress site = thread.rank == 0 ? 30 : 31;
    thread.block->worker().notify(&Observer::on_fault, thread, site, fault);
  }});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].count, 2 * tile_words);
}

}  // namespace
}  // namespace warpdiff::detail::emu
