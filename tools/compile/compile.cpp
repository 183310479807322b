// Chooses between a source build and an nvcc build. The source build checks more, so it is used
// unless it fails or leaves a kernel that it cannot run. If nvcc then fails too, a source build
// that runs only some of the kernels is still better than none.

#include "tools/compile/compile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "core/os/files.hpp"
#include "core/os/interruption.hpp"
#include "tools/compile/passes.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;

/// Work that is done when its result is first asked for. The result, or the exception, is kept.
template <class Work>
auto lazily(Work work) {
  return std::async(std::launch::deferred, std::move(work)).share();
}

/// Does the work if it is not yet done. Returns its error, if it threw one.
template <class Result>
std::optional<ToolFailure> failure_of(const std::shared_future<Result>& work) {
  try {
    work.get();
    return std::nullopt;
  } catch (const ToolFailure& failure) {
    throw_if_interrupted();  // A compiler that Ctrl-C ended is no reason to try another way.
    return failure;
  } catch (const Error& error) {
    return ToolFailure(error.what(), "");
  }
}

std::string first_error_in(const ToolFailure& failure) {
  for (const std::string& line : split_lines(failure.output())) {
    // The word is left out, or an editor would take a successful build's remark for an error.
    if (const std::size_t word = line.find("error: "); word != std::string::npos) {
      return line.substr(0, word) + line.substr(word + std::strlen("error: "));
    }
  }
  return failure.what();
}

/// The error to show when both builds have failed.
ToolFailure combined(const ToolFailure& by_nvcc, const ToolFailure& from_source) {
  const std::string other = first_error_in(from_source);
  const bool is_same = other == first_error_in(by_nvcc);
  return {by_nvcc.what(),
          is_same ? by_nvcc.output()
                  : fmt::format("{}warpdiff: nvcc had to build this alone, because of: {}\n",
                                by_nvcc.output(), other)};
}

/// One CUDA source, and the two ways to compile it.
class Candidate {
 public:
  explicit Candidate(CompileTask given) : task(std::move(given)) {
    fs::create_directories(task.folder);
  }
  Candidate(const Candidate&) = delete;
  Candidate& operator=(const Candidate&) = delete;

  /// Compiles the source in one way at least. Returns why it needs an nvcc build, or an empty
  /// string if it does not. Throws if neither way compiles it.
  [[nodiscard]] std::string reason_for_nvcc() const {
    // Asking nvcc first spares the three passes, which are slowest for exactly such sources.
    const bool is_suspected = !failure_of(device_) && seems_to_need_nvcc(*device_.get());
    if (is_suspected && !failure_of(by_nvcc) && by_nvcc.get().has_kernels_that_need_it) {
      return "it has a lambda, Thrust or CUB in a kernel's type";
    }
    const std::optional<ToolFailure> source_failure = failure_of(from_source);
    if (!source_failure) {
      return {};
    }
    if (!is_suspected) {
      rethrow_error_in_device_code();
    }
    if (const std::optional<ToolFailure> nvcc_failure = failure_of(by_nvcc)) {
      throw is_suspected ? *nvcc_failure : combined(*nvcc_failure, *source_failure);
    }
    return first_error_in(*source_failure);
  }

  const CompileTask task;
  std::shared_future<CompiledSource> from_source =
      lazily([this] { return run_passes(task, device_); });
  std::shared_future<NvccObject> by_nvcc = lazily([this] { return compile_with_nvcc(task); });

 private:
  /// An nvcc build compiles the same device code as the GPU pass, but with extended lambdas on. So
  /// it can mend no other error of that pass.
  void rethrow_error_in_device_code() const {
    try {
      from_source.get();
    } catch (const DeviceCodeError& error) {
      if (error.output().find("extended-lambda") == std::string::npos) {
        throw;
      }
    } catch (const Error&) {
      return;
    }
  }

  const FutureUnit device_ = lazily(
      [this] { return preprocess_device_branches(task, task.settings.architectures.front()); });
};

/// Sources whose device code is linked as one.
using Candidates = std::deque<Candidate>;

template <class Result>
std::vector<Result> results_of(const Candidates& sources,
                               std::shared_future<Result> Candidate::*build) {
  std::vector<Result> results;
  for (const Candidate& source : sources) {
    results.push_back((source.*build).get());
  }
  return results;
}

template <class Result>
std::string warnings_of(const std::vector<Result>& results) {
  std::string warnings;
  for (const Result& result : results) {
    warnings += result.warnings;
  }
  return warnings;
}

/// Links one of the two builds of the sources into the task's outputs, and returns the warnings.
/// `reason` is why an nvcc build is needed, if that is known already.
std::string link_best_build(const CompileTask& task, const Candidates& sources,
                            std::string reason) {
  const auto from_source = lazily([&] {
    const std::vector<CompiledSource> compiled = results_of(sources, &Candidate::from_source);
    LinkedImage linked = make_image(task, compiled);
    linked.warnings.insert(0, warnings_of(compiled));
    return linked;
  });
  const auto by_nvcc = lazily([&] {
    const std::vector<NvccObject> objects = results_of(sources, &Candidate::by_nvcc);
    link_nvcc_objects(task, objects);
    return warnings_of(objects);
  });

  if (reason.empty()) {
    const std::optional<ToolFailure> failure = failure_of(from_source);
    if (!failure && !from_source.get().has_kernels_that_need_nvcc) {
      return from_source.get().warnings;
    }
    reason = failure ? first_error_in(*failure) : "one of its kernels cannot run from source";
  }
  const std::string name =
      task.source.empty() ? "the relocatable device code" : task.source.filename().string();
  const std::optional<ToolFailure> nvcc_failure = failure_of(by_nvcc);
  if (!nvcc_failure) {
    return fmt::format("{}warpdiff: nvcc built {} alone, so its kernels run from PTX: {}\n",
                       by_nvcc.get(), name, reason);
  }
  if (const std::optional<ToolFailure> source_failure = failure_of(from_source)) {
    throw combined(*nvcc_failure, *source_failure);
  }
  return fmt::format(
      "{}warpdiff: warning: some kernels of {} may go unchecked, because nvcc cannot build it "
      "alone:\n{}",
      from_source.get().warnings, name, nvcc_failure->output());
}

/// A part's file holds its Image before linking. An Image with no builds stands for an nvcc build.
std::string save_part(const Candidate& source, bool is_by_nvcc) {
  write_bytes(source.task.folder / output::part,
              encode_image(is_by_nvcc ? Image{} : source.from_source.get().image));
  return is_by_nvcc ? source.by_nvcc.get().warnings : source.from_source.get().warnings;
}

std::string compile_as_set(const CompileTask& task) {
  if (task.language != Language::cuda) {
    return compile_host_code(task);
  }
  Candidates sources;
  const Candidate& source = sources.emplace_back(task);
  remove_depfiles(task);
  const std::string reason = source.reason_for_nvcc();
  std::string warnings =
      task.is_part ? save_part(source, !reason.empty()) : link_best_build(task, sources, reason);
  write_depfile(task);
  return warnings;
}

}  // namespace

std::string compile(const CompileTask& task) {
  const auto usual = lazily([&] { return compile_as_set(task); });
  if (const std::string& older = task.settings.options.older_standard;
      !older.empty() && failure_of(usual)) {
    CompileTask again = task;
    again.settings.options.standard = older;
    if (const auto retried = lazily([&] { return compile_as_set(again); }); !failure_of(retried)) {
      return retried.get();
    }
  }
  return usual.get();
}

std::string link_parts(const CompileTask& task, const std::vector<CompileTask>& parts) {
  Candidates sources;
  std::string reason;
  for (CompileTask part : parts) {
    const fs::path compiled = part.folder;
    // If a part has to be compiled again in the other way, that must not touch its own outputs.
    part.folder = task.folder / std::to_string(sources.size());
    Candidate& source = sources.emplace_back(std::move(part));
    Image image = decode_image(read_bytes(compiled / output::part).data());
    if (image.builds.empty()) {
      reason = source.task.source.filename().string() + " needs that";
      source.by_nvcc = lazily([compiled] { return NvccObject{compiled}; });
    } else {
      source.from_source = lazily([compiled, image = std::move(image)] {
        return CompiledSource{compiled, image};
      });
    }
  }
  return link_best_build(task, sources, reason);
}

}  // namespace warpdiff::detail::tools
