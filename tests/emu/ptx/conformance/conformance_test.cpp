// Compares the PTX executor with a real GPU, bit for bit. With WARPDIFF_GPU=require or record, the
// GPU is live, and a failure shows the operands. Otherwise its results come from recordings.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>

#include "core/model/options.hpp"
#include "core/model/serial.hpp"
#include "core/os/compression.hpp"
#include "core/os/files.hpp"
#include "emu/emulator.hpp"
#include "tests/emu/ptx/conformance/modules.hpp"

namespace warpdiff::detail::conformance {
namespace {

constexpr std::uint64_t kernel_count = 10240;

bool has_live_gpu() {
  return default_gpu_mode() == GpuMode::require || default_gpu_mode() == GpuMode::record;
}

/// What a recording keeps of an output: the values if they are approximate, and otherwise a digest.
Words summary_of(const Case& subject, const Words& output) {
  return subject.approximate_bits != 0 ? output : Words{checksum(serialise(output))};
}

/// The GPU's results for some cases. A changed case has none, since its code and input are the key.
class GpuResults {
 public:
  GpuResults(const char* file_name, std::span<const Case> cases) {
    const std::string chosen = default_recordings();
    const auto file = std::filesystem::path(chosen.empty() ? RECORDINGS : chosen) / file_name;
    if (!has_live_gpu()) {
      const Bytes bytes = decompress(read_bytes(file), std::size_t{1} << 24).value();
      Reader{bytes}(summaries_);
      return;
    }
    std::vector<Words> outputs = run_on_gpu(cases);
    for (std::size_t index = 0; index < cases.size(); ++index) {
      summaries_[key_of(cases[index])] = summary_of(cases[index], outputs[index]);
      outputs_[cases[index].name] = std::move(outputs[index]);
    }
    if (default_gpu_mode() == GpuMode::record) {
      write_bytes(file, compress(serialise(summaries_), 19));
    }
  }

  /// Null if the case was not recorded.
  [[nodiscard]] const Words* summary(const Case& subject) const {
    const auto found = summaries_.find(key_of(subject));
    return found == summaries_.end() ? nullptr : &found->second;
  }

  /// Empty unless the GPU is live.
  [[nodiscard]] Words output(const Case& subject) const {
    return outputs_.contains(subject.name) ? outputs_.at(subject.name) : Words();
  }

 private:
  static std::uint64_t key_of(const Case& subject) {
    return checksum(serialise(subject.body, checksum(bytes_in(subject.input))));
  }

  std::map<std::uint64_t, Words> summaries_;
  std::map<std::string, Words> outputs_;
};

std::string describe_word(const Case& subject, std::size_t word) {
  const std::size_t threads = emu::volume(subject.shape.grid) * emu::volume(subject.shape.block);
  const std::size_t share = subject.input.size() / threads;
  const std::size_t thread = std::min(word / (subject.output_words / threads), threads - 1);
  return fmt::format("{}, in word {}, from {:#x}", subject.name, word,
                     fmt::join(std::span(subject.input).subspan(thread * share, share), ", "));
}

void expect_equal(const Case& subject, const Words& emulated, const Words& gpu) {
  if (gpu.empty()) {
    ADD_FAILURE() << subject.name << " differs from the GPU. A live GPU would show where.";
    return;
  }
  const auto [ours, theirs] = std::ranges::mismatch(emulated, gpu);
  ADD_FAILURE() << fmt::format("{}: {:#x}, but the GPU gave {:#x}",
                               describe_word(subject, ours - emulated.begin()), *ours, *theirs);
}

/// Maps a float of this width to an integer of the same order.
std::int64_t rank_of(std::uint64_t bits, unsigned width) {
  const auto magnitude = static_cast<std::int64_t>(bits << (65 - width) >> (65 - width));
  return (bits >> (width - 1) & 1) != 0 ? -magnitude - 1 : magnitude;
}

/// The executor's results with all of the documented error, either way, must enclose the GPU's.
void expect_within_bounds(const Case& subject, const emu::Emulator& emulator, const Words& gpu) {
  const Words below = output_in(emulator.try_with({.math_error = {-1}}).run.memory.bytes);
  const Words above = output_in(emulator.try_with({.math_error = {1}}).run.memory.bytes);
  const unsigned width = subject.approximate_bits;
  for (std::size_t word = 0; word < gpu.size(); ++word) {
    for (unsigned shift = 0; shift < 64; shift += width) {
      const std::int64_t rank = rank_of(gpu[word] >> shift, width);
      ASSERT_TRUE(rank_of(below[word] >> shift, width) <= rank &&
                  rank <= rank_of(above[word] >> shift, width))
          << fmt::format("{}: from {:#x} to {:#x}, but the GPU gave {:#x}",
                         describe_word(subject, word), below[word], above[word], gpu[word]);
    }
  }
}

/// Runs the job with every check. The cases are correct programs, so none may find an error. They
/// do divide by zero, to see what that gives.
void expect_as_on_gpu(const Case& subject, const Job& job, const GpuResults& gpu) {
  const Words* expected = gpu.summary(subject);
  ASSERT_NE(expected, nullptr) << subject.name << " has changed since it was recorded";
  emu::Emulator emulator = emulator_for(job);
  const emu::CheckedEmulation checked = emulator.check([](const Diagnostic&) { return false; });
  for (const Diagnostic& finding : checked.findings) {
    EXPECT_TRUE(finding.severity != Severity::error || finding.kind == Kind::undefined_arithmetic)
        << subject.name << ": " << render(finding).message;
  }
  const Words output = output_in(checked.run.memory.bytes);
  if (subject.approximate_bits != 0) {
    expect_within_bounds(subject, emulator, *expected);
  } else if (summary_of(subject, output) != *expected) {
    expect_equal(subject, output, gpu.output(subject));
  }
}

void expect_all_as_on_gpu(const char* file_name, std::span<const Case> cases) {
  const GpuResults gpu(file_name, cases);
  // The executor needs a build to last as long as the process.
  static std::deque<CaseModule> modules;
  const CaseModule& module = modules.emplace_back(cases);
  for (std::size_t index = 0; index < cases.size(); ++index) {
    expect_as_on_gpu(cases[index], module.job(index, cases[index]), gpu);
  }
}

TEST(Conformance, EachInstructionFormEqualsTheGpu) {
  std::vector<Case> cases;
  for (const std::string& form : instruction_forms()) {
    cases.push_back(instruction_case(form));
  }
  expect_all_as_on_gpu("ptx-instructions.results", cases);
}

TEST(Conformance, TensorCoresEqualTheGpu) {
  expect_all_as_on_gpu("ptx-matrices.results", matrix_cases());
}

TEST(Conformance, WarpGroupProductsEqualTheGpu) {
  expect_all_as_on_gpu("ptx-wgmma.results", group_product_cases());
}

TEST(Conformance, AsynchronousCopiesAndClustersEqualTheGpu) {
  expect_all_as_on_gpu("ptx-asynchronous.results", async_cases());
}

TEST(Conformance, RandomKernelsEqualTheGpu) {
  // All are recorded, but replaying them all takes too long for every test run.
  const bool takes_all = has_live_gpu() || !environment("WARPDIFF_ALL_KERNELS").empty();
  std::vector<Case> cases;
  for (std::uint64_t seed = 0; seed < kernel_count; seed += takes_all ? 1 : 8) {
    cases.push_back(random_kernel(seed));
  }
  expect_all_as_on_gpu("ptx-kernels.results", cases);
}

}  // namespace
}  // namespace warpdiff::detail::conformance
