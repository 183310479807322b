#include "emu/engine/run.hpp"

#include <algorithm>
#include <bit>

namespace warpdiff::detail {
namespace {

constexpr std::size_t hook_stack_bytes = std::size_t{48} << 10;
/// For the kernel's arguments, and for recursion.
constexpr std::size_t spare_stack_bytes = std::size_t{128} << 10;

KernelAddress kernel_of(const Job& job, const LoadedImage& image, const RunSettings& settings) {
  if (settings.host_kernel != nullptr) {
    return settings.host_kernel;
  }
  return pointer_at<void()>(image.loaded(job.kernel->emulator_address));
}

}  // namespace

Run::Run(const Job& launched, const DeviceMemory& device_memory, const RunSettings& run_settings,
         bool is_serial)
    : job(launched),
      image(LoadedImage::of(*job.build)),
      memory(device_memory),
      settings(run_settings),
      serial(is_serial),
      stack_headroom(job.build->emulator_frame_bytes + hook_stack_bytes),
      stack_bytes(std::bit_ceil(2 * stack_headroom + spare_stack_bytes)),
      thread_order(settings.schedule, settings.seed),
      prefetcher(job, memory),
      blocks(volume(job.shape.grid), settings),
      invoke_(settings.invoke),
      kernel_(kernel_of(job, image, settings)) {
  for (const Bytes& argument : job.arguments) {
    auto& storage = argument_storage_.emplace_back(argument.size() / sizeof(ArgumentBlock) + 1);
    std::ranges::copy(argument, reinterpret_cast<std::uint8_t*>(storage.data()));
    arguments_.push_back(storage.data());
  }
}

}  // namespace warpdiff::detail
