#include "emu/source/source_executor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <span>
#include <vector>

#include "emu/source/access.hpp"
#include "emu/source/fiber_block.hpp"
#include "emu/source/interrupts.hpp"

namespace warpdiff::detail {
namespace {

constexpr std::size_t hook_stack_bytes = std::size_t{48} << 10;
/// Room for the kernel's arguments, and for recursion.
constexpr std::size_t spare_stack_bytes = std::size_t{128} << 10;

/// Storage that is at least as aligned as any kernel parameter.
struct alignas(256) ArgumentBlock {
  std::array<std::uint8_t, 256> bytes;
};

}  // namespace

RunResult SourceExecutor::execute(const Job& job, const DeviceMemory& memory,
                                  const RunSettings& settings,
                                  std::span<const Observers> observers) const {
  std::vector<std::vector<ArgumentBlock>> argument_storage;
  std::vector<const void*> arguments;
  for (const Bytes& argument : job.arguments) {
    auto& storage = argument_storage.emplace_back(argument.size() / sizeof(ArgumentBlock) + 1);
    std::ranges::copy(argument, reinterpret_cast<std::uint8_t*>(storage.data()));
    arguments.push_back(storage.data());
  }
  const std::size_t headroom = build_.emulator_frame_bytes + hook_stack_bytes;
  const bool is_host_copy = host_kernel_ != nullptr;
  const SourceRun source{
      .invoke = invoke_,
      .kernel = is_host_copy ? host_kernel_
                             : pointer_at<void()>(image_.loaded(job.kernel->emulator_address)),
      .arguments = arguments.data(),
      .image = image_,
      .is_host_copy = is_host_copy,
      .stack_headroom = headroom,
      .stack_bytes = std::bit_ceil(2 * headroom + spare_stack_bytes)};

  Run run(job, memory, settings, observers.size() == 1);
  std::vector<std::unique_ptr<Worker>> workers;
  for (const Observers& own : observers) {
    workers.push_back(std::make_unique<FiberWorker>(run, own, source));
  }
  forbid_calls_into(reinterpret_cast<Address>(invoke_));
  const SignalHandler handler = handle_kernel_signals();
  return run.execute(workers);
}

}  // namespace warpdiff::detail
