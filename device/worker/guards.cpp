#include "device/worker/guards.hpp"

namespace warpdiff::detail {

std::vector<Guard> guards_of(const Request& request, const BufferSpace& buffers) {
  std::vector<Guard> guards;
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    const GpuExtent buffer{request.placements[region].address, request.memory[region].size()};
    if (buffer.start != 0) {
      const GpuExtent whole = buffers.guarded(buffer);
      guards.push_back({region, buffer.start, {whole.start, buffer.start - whole.start}});
      guards.push_back({region, buffer.start, {buffer.end(), whole.end() - buffer.end()}});
    }
  }
  return guards;
}

bool all_hold_poison(const std::vector<Guard>& guards, const Driver& driver, Module& module,
                     std::uint32_t& pinned) {
  const Launch shape{.grid = dim3(512), .block = dim3(256)};
  pinned = 0;
  for (const Guard& guard : guards) {
    driver.check(module.launch(guard_kernel, shape,
                               {argument_of(guard.extent.start),
                                argument_of(static_cast<std::uint32_t>(guard.extent.size)),
                                argument_of(std::uint32_t{poison_byte}), argument_of(&pinned)}),
                 guard_kernel);
  }
  driver.check(driver.cuStreamSynchronize(nullptr), guard_kernel);
  return pinned == 0;
}

std::vector<GuardDamage> measure_damage(const std::vector<Guard>& guards, Copier& copier) {
  std::vector<GuardDamage> damage;
  for (const Guard& guard : guards) {
    if (const Trace trace = copier.find_writes(guard.extent); trace.count > 0) {
      const Address nearest = guard.extent.start < guard.buffer ? trace.last : trace.first;
      damage.push_back(
          {guard.region, static_cast<std::int64_t>(nearest - guard.buffer), trace.count});
    }
  }
  return damage;
}

}  // namespace warpdiff::detail
