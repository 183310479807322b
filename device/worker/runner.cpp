#include "device/worker/runner.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <utility>

#include <warpdiff/error.hpp>

#include "device/instrument/control_block.hpp"
#include "device/protocol/channel.hpp"
#include "device/worker/tensor_maps.hpp"

namespace warpdiff::detail::device {
namespace {

using namespace std::chrono_literals;

/// How much of a kernel's printed output is kept.
constexpr off_t kept_bytes = off_t{1} << 20;

/// The guard space on one side of a buffer.
struct Guard {
  std::size_t region = 0;
  Address buffer = 0;
  AddressRange range;
};

std::vector<Guard> guards_of(const Request& request, const BufferSpace& buffers) {
  std::vector<Guard> guards;
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    const AddressRange buffer{request.placements[region].address, request.memory[region].size()};
    if (buffer.begin != 0) {
      const AddressRange whole = buffers.guarded(buffer);
      guards.push_back({region, buffer.begin, {whole.begin, buffer.begin - whole.begin}});
      guards.push_back({region, buffer.begin, {buffer.end(), whole.end() - buffer.end()}});
    }
  }
  return guards;
}

/// Scans the guard space with a kernel, which sets the host word `pinned` if it finds a change.
bool all_hold_poison(const std::vector<Guard>& guards, const Driver& driver, Module& module,
                     std::uint32_t& pinned) {
  const Launch shape{.grid = dim3(512), .block = dim3(256)};
  pinned = 0;
  for (const Guard& guard : guards) {
    driver.check(module.launch(guard_kernel, shape,
                               {argument_of(guard.range.begin),
                                argument_of(static_cast<std::uint32_t>(guard.range.size)),
                                argument_of(std::uint32_t{poison_byte}), argument_of(&pinned)}),
                 guard_kernel);
  }
  driver.check(driver.cuStreamSynchronize(nullptr), guard_kernel);
  return pinned == 0;
}

/// Scans copies of the guard space on the host, which takes far longer than all_hold_poison().
std::vector<GuardDamage> measure_damage(const std::vector<Guard>& guards, Copier& copier) {
  std::vector<GuardDamage> damage;
  for (const Guard& guard : guards) {
    const Contents found =
        copier.download(guard.range.begin, Contents(guard.range.size, poison_byte));
    if (found.is_all(poison_byte)) {
      continue;
    }
    const Bytes bytes = found.to_bytes();
    const auto is_changed = [](std::uint8_t byte) { return byte != poison_byte; };
    const auto nearest = guard.range.begin < guard.buffer
                             ? std::find_if(bytes.rbegin(), bytes.rend(), is_changed).base() - 1
                             : std::ranges::find_if(bytes, is_changed);
    const Address address = guard.range.begin + (nearest - bytes.begin());
    damage.push_back({guard.region, static_cast<std::int64_t>(address - guard.buffer),
                      static_cast<std::uint64_t>(std::ranges::count_if(bytes, is_changed))});
  }
  return damage;
}

Address address_of(const Placement& placement, std::size_t size, const Module& module) {
  if (placement.symbol.empty()) {
    return placement.address;
  }
  const AddressRange variable = module.variable(placement.symbol);
  const bool is_part_of_control_block =
      placement.symbol == instrumentation::control_symbol && size < variable.size;
  if (variable.size != size && !is_part_of_control_block) {
    throw Error(fmt::format("variable `{}` is {} bytes on the GPU and {} in the emulator",
                            placement.name, variable.size, size));
  }
  return variable.begin;
}

/// Returns the previous limit, or nothing if the limit was left unchanged.
std::optional<std::size_t> raise_stack_limit(const Driver& driver, std::size_t bytes) {
  if (bytes == 0) {
    return std::nullopt;
  }
  std::size_t usual = 0;
  driver.check(driver.cuCtxGetLimit(&usual, CU_LIMIT_STACK_SIZE), "cuCtxGetLimit");
  if (bytes <= usual || driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return usual;
}

void poison_shared_memory(const Driver& driver, const Target& gpu, Module& module) {
  // Wait for the copies here, so that they do not count towards the kernel's time-out. Do not wait
  // after the fill kernel: another process could then get the GPU and overwrite shared memory.
  driver.check(driver.cuStreamSynchronize(nullptr), "copying to the GPU");
  // A block that takes all the shared memory has a multiprocessor to itself, so one block for each
  // multiprocessor covers them all. Twice as many are launched, as a margin.
  const Launch shape{.grid = dim3(2 * gpu.multiprocessors),
                     .block = dim3(256),
                     .shared_bytes = gpu.max_shared_bytes,
                     .max_shared_bytes = gpu.max_shared_bytes};
  const std::uint32_t pattern = 0x01010101U * poison_byte;
  const auto words = static_cast<std::uint32_t>(gpu.max_shared_bytes / sizeof(pattern));
  driver.check(module.launch(poison_kernel, shape, {argument_of(pattern), argument_of(words)}),
               poison_kernel);
}

/// Waits for the kernel to end. Returns nothing if the time ran out.
std::optional<CUresult> wait(const Driver& driver, double timeout) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    // Read the time first, so that a descheduled worker does not report a false time-out.
    const Seconds elapsed = std::chrono::steady_clock::now() - start;
    const CUresult state = driver.cuStreamQuery(nullptr);
    if (state != CUDA_ERROR_NOT_READY) {
      // Only a synchronisation makes the driver write out what the kernel printed.
      const CUresult synchronised = driver.cuStreamSynchronize(nullptr);
      return state != CUDA_SUCCESS ? state : synchronised;
    }
    if (elapsed > Seconds(timeout)) {
      return std::nullopt;
    }
    // Spin for the first millisecond, since most kernels end sooner than the shortest sleep.
    if (elapsed > 1ms) {
      std::this_thread::sleep_for(std::min<Seconds>(elapsed / 16, 10ms));
    }
  }
}

/// Runs the kernel once, and records in the outcome how the run ended.
void execute(const Driver& driver, const Request& request, Module& module, GpuOutcome& outcome) {
  std::optional<CUresult> result =
      module.launch(request.kernel_symbol, request.shape, request.arguments, request.cooperative);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    throw Error("the GPU has too little free memory for the stacks of the kernel's threads");
  }
  if (result == CUDA_SUCCESS) {
    result = wait(driver, request.settings.timeout);
  }
  if (!result) {
    outcome.status = Status::timed_out;
    return;
  }
  outcome.status = status_of(*result);
  outcome.error_code = *result;
  outcome.error_name = driver.error_name(*result);
}

}  // namespace

CapturedOutput::CapturedOutput()
    : file_(check_system(::memfd_create("printed", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                         "memfd_create")) {
  // Output goes to a file of fixed size: a write past its end fails at once, whereas a full pipe
  // would block the driver. The file is larger than kept_bytes, so that excess output is noticed.
  check_system(::ftruncate(file_.get(), 2 * kept_bytes), "ftruncate");
  check_system(::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_GROW), "fcntl");
  check_system(::dup2(file_.get(), STDOUT_FILENO), "dup2");

  const FileDescriptor nowhere(check_system(::open("/dev/null", O_WRONLY | O_CLOEXEC), "open"));
  check_system(::dup2(nowhere.get(), STDERR_FILENO), "dup2");
}

std::string CapturedOutput::take() {
  static_cast<void>(std::fflush(stdout));
  std::clearerr(stdout);
  const off_t printed = check_system(::lseek(file_.get(), 0, SEEK_CUR), "lseek");
  std::string text(std::min(printed, kept_bytes), '\0');
  check_system(::pread(file_.get(), text.data(), text.size(), 0), "pread");
  check_system(::lseek(file_.get(), 0, SEEK_SET), "lseek");
  if (printed > kept_bytes) {
    text += "\n[warpdiff: the rest of the kernel's output is left out]\n";
  }
  return text;
}

Runner::Runner(const Driver& driver, CapturedOutput& output)
    : driver_(driver),
      output_(output),
      context_(open_context(driver)),
      buffers_(driver, context_.device),
      copier_(driver),
      precompiler_(driver, context_.handle) {}

GpuAnswer Runner::run(const Request& request) {
  if (!request.may_have_tensor_maps) {
    return run_as_given(request);
  }
  const NativeTensorMaps maps(driver_, request);
  GpuAnswer answer = run_as_given(maps.request());
  for (Memory& result : answer.outcome.value().results) {
    maps.restore(result);
  }
  return answer;
}

GpuAnswer Runner::run_as_given(const Request& request) {
  for (const std::string& ptx : request.settings.upcoming) {
    precompiler_.begin(ptx);
  }
  Module& module = module_for(request);
  module.load(request.kernel_symbol);
  buffers_.arrange(request);
  Addresses addresses;
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    addresses.push_back(
        address_of(request.placements[region], request.memory[region].size(), module));
  }
  const std::optional<std::size_t> usual_stack =
      raise_stack_limit(driver_, request.settings.stack_bytes);

  GpuAnswer answer{.state = GpuAnswer::State::answered};
  GpuOutcome& outcome = answer.outcome.emplace(GpuOutcome{.gpu = identity()});
  while (outcome.completed_runs < request.settings.runs) {
    prepare_memory(request, addresses, module);
    if (!request.settings.residence.only_fetches) {
      poison_shared_memory(driver_, identity().target, module);
      execute(driver_, request, module, outcome);
    }
    if (std::string printed = output_.take(); outcome.completed_runs == 0) {
      answer.printed = std::move(printed);
    }
    if (outcome.status != Status::completed) {
      break;
    }
    ++outcome.completed_runs;
    take_result(request, addresses, module, outcome);
  }
  if (ends_worker(answer)) {
    return answer;  // Cleaning up would wait for a kernel that may still be running.
  }
  buffers_.trim(request.settings.residence);
  if (usual_stack) {
    driver_.check(driver_.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, *usual_stack), "cuCtxSetLimit");
  }
  return answer;
}

Module& Runner::module_for(const Request& request) {
  const Bytes precompiled = precompiler_.take(request.module);
  const Bytes& code = precompiled.empty() ? request.code : precompiled;
  return modules_
      .try_emplace(request.module, driver_, code, request.architectures, identity().target)
      .first->second;
}

void Runner::prepare_memory(const Request& request, const Addresses& addresses, Module& module) {
  // This comes first, since a restored variable may be a region too.
  for (const std::string& symbol : request.restored_symbols) {
    module.restore(symbol);
  }
  for (std::size_t region = 0; region < addresses.size(); ++region) {
    const Contents& contents = request.memory[region];
    const AddressRange range{addresses[region], contents.size()};
    if (request.settings.residence.is_resident(request.placements[region].address)) {
      continue;
    }
    if (request.placements[region].address != 0) {
      copier_.upload(range.begin, contents, buffers_.guarded(range),
                     std::exchange(buffers_.held(range), std::nullopt));
    } else if (range.begin != 0) {
      copier_.upload(range.begin, contents, range, std::nullopt);
    }
  }
}

void Runner::take_result(const Request& request, const Addresses& addresses, Module& module,
                         GpuOutcome& outcome) {
  const Residence& residence = request.settings.residence;
  // Download over the input or the first result, so that unchanged chunks take no new memory.
  Memory result = outcome.results.empty() ? request.memory : outcome.results.front();
  for (std::size_t region = 0; region < addresses.size(); ++region) {
    if (addresses[region] != 0 && !residence.stays(addresses[region])) {
      result[region] = copier_.download(addresses[region], result[region]);
    }
  }
  const std::vector<Guard> guards = guards_of(request, buffers_);
  if (all_hold_poison(guards, driver_, module, copier_.pinned_word())) {
    for (std::size_t region = 0; region < result.size(); ++region) {
      if (const Address buffer = request.placements[region].address;
          buffer != 0 && !residence.stays(buffer)) {
        buffers_.held({buffer, result[region].size()}) = result[region];
      }
    }
  } else if (outcome.guard_damage.empty()) {
    outcome.guard_damage = measure_damage(guards, copier_);
  }
  outcome.add_result(std::move(result));
}

}  // namespace warpdiff::detail::device
