#include "harness/context/context.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/findings/facts/kernel_memory.hpp"
#include "core/model/targets.hpp"
#include "core/os/standard_error.hpp"
#include "harness/report/journal.hpp"

namespace warpdiff::detail::harness {
namespace {

/// The Context is never destroyed, because static destructors may still free memory and launch.
Context& process_context() {
  static auto& context = *new Context;
  return context;
}

bool lacks_line_information(const Build& build) {
  // The list of files is near the end.
  return !has_source_build(build) && build.ptx.rfind(".file") == std::string::npos;
}

/// A snapshot misses a buffer that the kernel reaches by a tagged pointer, or by an offset from
/// another buffer. This adds a pointer into each such buffer, and returns whether any is new.
bool add_hidden_pointers(const std::vector<Diagnostic>& findings, AllocationTable& allocations,
                         std::set<Address>& pointers) {
  const std::size_t known = pointers.size();
  for (const Diagnostic& finding : findings) {
    const auto* bad = finding.fact.as<fact::InvalidPointer>();
    if (bad != nullptr && bad->is == fact::InvalidPointer::Is::unusable_buffer &&
        bad->buffer.reason == fact::UnusableBuffer::Reason::not_reachable) {
      if (const Allocation* buffer = allocations.in_slot_of(bad->attempt.address)) {
        pointers.insert(buffer->address);
      }
    }
  }
  return pointers.size() != known;
}

/// Whether a launch left in memory a new pointer into a live buffer.
bool stores_pointers(const LaunchResult& launch, const AllocationTable& allocations) {
  const auto is_pointer = [&](Address word) {
    return address_space::contains(word) && allocations.holding(pointer_at(word)) != nullptr;
  };
  for (std::size_t region = 0; region < launch.memory.bytes.size(); ++region) {
    if (!emu::changed_words(launch.job.regions[region].bytes, launch.memory.bytes[region],
                            is_pointer)
             .empty()) {
      return true;
    }
  }
  return false;
}

}  // namespace

__thread bool warpdiff_is_per_thread = false;

cudaError_t Context::execute(const RuntimeCall& call, const Command& command,
                             std::optional<cudaStream_t> handle) {
  const auto* freed = std::get_if<FreeCommand>(&command);
  if (!handle && (freed != nullptr || std::holds_alternative<AllocateCommand>(command))) {
    if (const cudaError_t status = graphs.check_unsafe_call(call); status != cudaSuccess) {
      return status;
    }
    // Freeing waits for the whole device, unless the memory comes from a pool.
    const Allocation* buffer = freed != nullptr ? allocations.holding(freed->pointer) : nullptr;
    const Heap::Block* block = buffer != nullptr ? heap.block_of(*buffer) : nullptr;
    if (block != nullptr && block->is_pooled) {
      races.check_host_access(std::this_thread::get_id(), buffer->touch(emu::Use::write), call.name,
                              call.site);
    } else if (block != nullptr) {
      queue.wait(call, streams.everything);
    }
    return perform(call, command);
  }
  const bool is_launch = std::holds_alternative<LaunchRequest>(command);
  Stream* const stream = call.find_stream(handle.value_or(nullptr));
  if (stream == nullptr) {
    return is_launch ? call.reject_launch(cudaErrorInvalidResourceHandle,
                                          fact::BadCall::launch_in_dead_stream)
                     : call.reject_stream();
  }
  cudaError_t status = graphs.check_use_of(call, *stream);
  if (status == cudaSuccess && !stream->captured.capture) {
    return queue.submit(call, command, *stream, handle.has_value());
  }
  if (status == cudaSuccess) {
    status = handle ? graphs.capture(call, *stream, command)
                    : graphs.check_wait_for(call, stream->captured);
  }
  if (status != cudaSuccess && is_launch) {
    call.sink.errors.raise({status, fact::UncheckedError::rejected_launch, "", call.site});
  }
  return status;
}

cudaError_t Context::synchronise(const RuntimeCall& call) {
  const cudaError_t status = graphs.check_device_wait(call);
  if (status == cudaSuccess) {
    queue.wait(call, streams.everything);
  }
  return status;
}

AppliedLaunch Context::execute(HarnessState& harness, const LaunchRequest& request,
                               LaunchMemo* memo) {
  std::optional<Snapshot> snapshot;
  std::set<Address> hidden_pointers;
  const auto take_snapshot = [&](const Build& build, const Kernel& kernel) {
    const auto take = [&] {
      return snapshot.emplace(*this, harness).take(request, build, kernel, hidden_pointers);
    };
    Setup setup = take();
    if (request.is_for_gpu_alone() && !request.allowance->stores_pointers &&
        !setup.holds_ptx_addresses && residents.may_stay(snapshot->buffers())) {
      setup.residence = residents.plan(snapshot->buffers());
    } else if (residents.fetch_all()) {
      setup = take();
    }
    return setup;
  };
  const auto history = [&](Address address) { return allocations.history(address, harness.id); };
  const auto gpu = [&]() -> device::LiveGpu& { return live_gpu(); };
  AppliedLaunch result;
  do {
    result = {check_launch(request, {harness.options, harness.suppressions, take_snapshot, history,
                                     stacks, gpu, memo})};
  } while (add_hidden_pointers(result.report.findings, allocations, hidden_pointers));

  result.may_be_released =
      result.has_polled && (snapshot->has_views() || request.has_peers) &&
      std::ranges::count(result.report.findings, Kind::deadlock, &Diagnostic::kind) != 0;
  if (result.may_be_released && request.patience == LaunchRequest::Patience::may_retry) {
    return result;
  }
  if (result.was_run && lacks_line_information(*result.job.build)) {
    result.report.findings.push_back(
        not_checked(Severity::note, {fact::NotChecked::no_line_information}));
  }
  result.stored_pointers =
      request.allowance && request.is_checked && stores_pointers(result, allocations);
  save_files(result, harness.options);
  if (snapshot) {
    snapshot->store(result);
    result.buffers = snapshot->buffers();
    result.places = snapshot->places();
  }
  if (result.residence) {
    residents.leave(result.job, *result.residence);
  } else if (!result.has_result) {
    residents.fetch_all();  // A fault loses them.
  }
  static_cast<void>(std::fwrite(result.printed.data(), 1, result.printed.size(), stdout));
  if (memo != nullptr && result.is_repeatable) {
    memo->keep(result);
  }
  if (request.is_checked && result.was_run) {
    say_once_that_no_gpu_was_compared(result.report.gpu);
  }
  return result;
}

ReportSink& Context::process_sink() {
  if (!process_sink_) {
    HarnessState& harness =
        process_harness_ ? *process_harness_ : process_harness_.emplace(new_state({}));
    process_sink_ = make_process_sink != nullptr ? make_process_sink(*this, harness)
                                                 : std::make_unique<ReportSink>(*this, harness);
  }
  return *process_sink_;
}

Target Context::target(const Options& options) {
  if (options.target) {
    return *options.target;
  }
  if (options.gpu != GpuMode::off && options.gpu != GpuMode::replay) {
    if (const device::GpuAvailability live = live_gpu().availability(); live.gpu) {
      return live.gpu->target;
    }
  }
  return default_target();
}

Allocation* Context::buffer_of(MemoryId memory) const {
  Allocation* const buffer = allocations.with_serial(memory);
  return buffer != nullptr ? buffer : variables.memory_at(memory);
}

device::LiveGpu& Context::live_gpu() {
  // Idle GPU workers are ended at exit, unless one holds buffers that a static destructor may copy.
  // Such a worker, like one that a later launch starts, ends with the process.
  [[maybe_unused]] static const int registered = std::atexit([] {
    if (process_context().residents.empty()) {
      process_context().live_gpu_.end_idle_workers();
    }
  });
  return live_gpu_;
}

ContextLock::ContextLock(std::thread::id thread) : context(process_context()) {
  if (context.owner_ != thread) {
    lock_ = std::unique_lock(context.mutex_);
    context.owner_ = std::this_thread::get_id();
  }
}

ContextLock::~ContextLock() {
  if (lock_) {
    context.owner_ = std::thread::id();
  }
}

void RuntimeCall::report(Diagnostic finding) const {
  if (finding.accesses.empty()) {
    finding.accesses.push_back(call_at(site));
  }
  sink.add(std::move(finding));
}

cudaError_t RuntimeCall::unsupported(fact::UnsupportedCall::Reason reason,
                                     const std::string& variable) const {
  sink.note_skipped_work();
  // The call may have been a wait, so no race may be blamed on the lack of one.
  context.queue.wait(*this, context.streams.everything);
  report({.kind = Kind::unsupported,
          .severity = Severity::warning,
          .fact = fact::UnsupportedCall{reason, name, variable}});
  return sink.is_reported() ? cudaSuccess : cudaErrorNotSupported;
}

cudaError_t RuntimeCall::reject_stream() const {
  // A call that was skipped may have been meant to create the stream.
  if (!sink.has_skipped_work()) {
    report({.kind = Kind::invalid_copy, .fact = fact::BadCall{fact::BadCall::dead_stream, name}});
  }
  return cudaErrorInvalidResourceHandle;
}

cudaError_t RuntimeCall::reject_launch(cudaError_t code, fact::BadCall::Reason reason) const {
  report({.kind = Kind::invalid_launch, .fact = fact::BadCall{reason}});
  sink.errors.raise({code, fact::UncheckedError::rejected_launch, "", site});
  return code;
}

cudaError_t RuntimeCall::deliver(cudaError_t status) const {
  sink.errors.deliver(status, site);
  return status;
}

void say_once_that_no_gpu_was_compared(const GpuSummary& gpu) {
  static std::once_flag said;
  if (gpu.source == GpuSource::none && !reports_are_diverted()) {
    std::call_once(
        said, [&] { print_to_stderr("warpdiff: no GPU was compared: " + gpu.absence + "\n"); });
  }
}

}  // namespace warpdiff::detail::harness
