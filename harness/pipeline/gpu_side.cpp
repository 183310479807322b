#include "harness/pipeline/gpu_side.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"
#include "device/client/live_gpu.hpp"
#include "device/instrument/instrumented_kernel.hpp"
#include "device/recording/recorded_gpu.hpp"
#include "harness/explain/gpu/instrumented_findings.hpp"
#include "harness/explain/gpu/instrumented_kernels.hpp"
#include "harness/explain/gpu/instrumented_runs.hpp"
#include "harness/explain/outputs/rebuild.hpp"

namespace warpdiff::detail {
namespace {

constexpr const char* record_help =
    "run the test once on a machine with a GPU, with WARPDIFF_GPU=record";

}  // namespace

GpuSide::GpuSide(const Options& options, const Image& image, const SetUp& set_up)
    : options_(options),
      image_(image),
      folder_(options.recordings.empty() ? image.recordings : options.recordings) {
  const GpuMode mode = options.gpu;
  bool chosen = false;
  if (mode == GpuMode::off) {
    result_.summary.absence = "WARPDIFF_GPU is off";
  } else if (mode != GpuMode::replay) {
    chosen = choose_live(set_up);
  }
  // A GPU that is there but cannot be used has already made the launch inconclusive.
  if (!chosen && result_.findings.empty() &&
      (mode == GpuMode::automatic || mode == GpuMode::replay)) {
    chosen = choose_recording(set_up);
  }
  target_ = options.target.value_or(target_);
  if (!chosen) {
    const Build* build = select_build(image, target_.architecture);
    setup_ = set_up(build != nullptr ? *build : image.builds.front());
  }
}

bool GpuSide::choose_live(const SetUp& set_up) {
  const GpuAvailability probe = LiveGpu::shared().availability();
  if (!probe.gpu) {
    result_.summary.absence = probe.absence;
    if (options_.gpu != GpuMode::automatic) {
      do_without(Kind::gpu_unavailable,
                 fmt::format("WARPDIFF_GPU is {}, but {}", to_string(options_.gpu), probe.absence),
                 "run on a machine with a GPU, or set WARPDIFF_GPU to auto, replay or off");
    }
    return false;
  }
  const Target& gpu = probe.gpu->target;
  const Build* build = select_build(image_, gpu.architecture);
  if (build == nullptr) {
    do_without(Kind::gpu_unavailable,
               fmt::format("the {} is sm_{}, and the test was built for sm_{} and newer", gpu.name,
                           gpu.architecture, image_.builds.front().architecture),
               fmt::format("give warpdiff_add_test `ARCHITECTURES {}`", gpu.architecture));
    return false;
  }
  setup_ = set_up(*build);
  target_ = gpu;
  live_architecture_ = gpu.architecture;
  live_ = true;
  return true;
}

bool GpuSide::choose_recording(const SetUp& set_up) {
  RecordedGpu recordings(folder_);
  GpuAnswer best;
  for (std::size_t left = image_.builds.size(); left > 0; --left) {
    Setup setup = set_up(image_.builds[left - 1]);
    GpuAnswer answer = recordings.run(setup.job, {});
    if (answer.outcome) {
      setup_ = std::move(setup);
      target_ = answer.outcome->gpu.target;
      take_outcome(std::move(*answer.outcome), GpuSource::recorded);
      return true;
    }
    if (best.reason.empty() ||
        (best.state == GpuAnswer::State::absent && answer.state != best.state)) {
      best = std::move(answer);
    }
  }
  if (options_.gpu == GpuMode::replay || best.state != GpuAnswer::State::absent) {
    do_without(Kind::unusable_recording, best.reason, record_help);
  } else {
    result_.summary.absence += "; " + best.reason;
  }
  return false;
}

void GpuSide::take_outcome(GpuOutcome outcome, GpuSource source) {
  result_.summary = {source, outcome.gpu.target.name, outcome.gpu.driver};
  result_.outcome = std::move(outcome);
}

void GpuSide::do_without(Kind kind, const std::string& reason, std::string help) {
  result_.summary.absence = reason;
  result_.findings.push_back(
      {.kind = kind, .severity = Severity::warning, .fact = reason, .help = std::move(help)});
}

void GpuSide::start() {
  if (live_) {
    answer_ = std::async(std::launch::async, [this] {
      LiveGpu& gpu = LiveGpu::shared();
      GpuAnswer answer = gpu.run(setup_.job, {.timeout = options_.timeout,
                                              .runs = options_.gpu_runs,
                                              .upcoming = upcoming_ptx(setup_.job)});
      if (answer.outcome) {
        answer.outcome->instrumented = watch_launch(gpu, setup_.job, *answer.outcome, options_);
      }
      return answer;
    });
  }
}

GpuResult GpuSide::finish(const Findings& emulated) {
  if (!answer_.valid()) {
    return std::move(result_);
  }
  GpuAnswer answer = answer_.get();
  result_.printed = std::move(answer.printed);
  if (!answer.outcome) {
    do_without(Kind::gpu_unavailable, answer.reason, "");
    return std::move(result_);
  }
  if (calls_for_shaking(emulated)) {
    answer.outcome->instrumented.shaking =
        shake_launch(LiveGpu::shared(), setup_, *answer.outcome, options_);
  }
  if (options_.gpu == GpuMode::record) {
    try {
      RecordedGpu(folder_).store(setup_.job, *answer.outcome);
    } catch (const Error& error) {
      do_without(Kind::unusable_recording, error.what(),
                 "name a folder that can be written in WARPDIFF_RECORDINGS");
    }
  }
  take_outcome(std::move(*answer.outcome), GpuSource::live);
  return std::move(result_);
}

std::optional<WriteTrace> GpuSide::log_writes(const WriteFilter& filter) const {
  return detail::log_writes(instrumented_kernel(setup_.job, instrumentation::Purpose::log_writes),
                            LiveGpu::shared(), setup_.job, filter, options_.timeout);
}

void GpuSide::record_again(const GpuOutcome& outcome) const {
  try {
    if (options_.gpu == GpuMode::record) {
      RecordedGpu(folder_).store(setup_.job, outcome);
    }
  } catch (const Error&) {
    // finish() has told of the folder.
  }
}

GpuAnswer GpuSide::run_variant(const Variant& variant) const {
  Job job = setup_.job;
  job.variant = &variant;
  RecordedGpu recordings(folder_);
  if (!live_) {
    return recordings.run(job, {});
  }
  try {
    job.build = &rebuild(image_, *job.build, variant, live_architecture_);
    GpuAnswer answer = LiveGpu::shared().run(job, {options_.timeout, options_.gpu_runs});
    if (answer.outcome && options_.gpu == GpuMode::record) {
      recordings.store(job, *answer.outcome);
    }
    return answer;
  } catch (const Error& error) {
    return {.state = GpuAnswer::State::failed, .reason = error.what()};
  }
}

}  // namespace warpdiff::detail
