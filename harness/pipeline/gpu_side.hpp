#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/report_data.hpp"
#include "device/gpu.hpp"
#include "device/instrument/write_trace.hpp"
#include "harness/pipeline/policy.hpp"
#include "harness/pipeline/setup.hpp"

namespace warpdiff::detail {

/// What came of a launch's GPU side.
struct GpuResult {
  GpuSummary summary;
  /// Present unless the summary's source is none.
  std::optional<GpuOutcome> outcome;
  std::string printed;
  /// For a GPU or a recording that the mode calls for, and that could not be used.
  std::vector<Diagnostic> findings;
};

/// Finds a launch's GPU, as Options::gpu says. That settles which build runs, and on what target.
class GpuSide {
 public:
  using SetUp = std::function<Setup(const Build&)>;

  GpuSide(const Options& options, const Image& image, const SetUp& set_up);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] bool is_live() const { return live_; }
  /// Whether a GPU will say what it makes of the launch.
  [[nodiscard]] bool will_answer() const { return live_ || result_.outcome.has_value(); }

  /// A live GPU works while the emulator does.
  void start();
  /// It also shakes the launch, if what the emulator found calls for that.
  GpuResult finish(const Findings& emulated);
  /// Runs the launch again as a variant builds it, on the GPU or from the recordings that answered.
  [[nodiscard]] GpuAnswer run_variant(const Variant& variant) const;
  /// Runs the launch again on the live GPU, with its writes logged. Nothing if that cannot be done.
  [[nodiscard]] std::optional<WriteTrace> log_writes(const WriteFilter& filter) const;
  /// For an outcome that has been added to, if the mode is to record.
  void record_again(const GpuOutcome& outcome) const;

 private:
  /// False if there is none.
  bool choose_live(const SetUp& set_up);
  /// False if there is no usable one.
  bool choose_recording(const SetUp& set_up);
  void take_outcome(GpuOutcome outcome, GpuSource source);
  void do_without(Kind kind, const std::string& reason, std::string help);

  const Options& options_;
  const Image& image_;
  std::string folder_;
  Setup setup_;
  Target target_;
  /// Of the live GPU, which Options::target may hide.
  int live_architecture_ = 0;
  bool live_ = false;
  GpuResult result_;
  /// Last, so that it is waited for before the job goes.
  std::future<GpuAnswer> answer_;
};

}  // namespace warpdiff::detail
