#include "harness/context/memory/resident_buffers.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/findings/facts/gpu.hpp"
#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {

std::vector<Address> ResidentBuffers::addresses() {
  std::erase_if(buffers_, [&](const auto& entry) {
    return context_.allocations.with_serial(entry.second.serial) == nullptr;
  });
  std::vector<Address> all;
  all.reserve(buffers_.size());
  for (const auto& [address, departure] : buffers_) {
    all.push_back(address);
  }
  return all;
}

bool ResidentBuffers::may_stay(const std::vector<LaunchBuffer>& buffers) {
  // Each takes at least one of the GPU's 2 MiB pages.
  constexpr std::size_t most_resident = 64;
  return addresses().size() < most_resident &&
         std::ranges::none_of(buffers, [&](const LaunchBuffer& buffer) {
           return buffer.holds_pointers && buffers_.contains(buffer.allocation->address);
         });
}

device::Residence ResidentBuffers::plan(const std::vector<LaunchBuffer>& buffers) {
  device::Residence residence{.resident = addresses()};
  for (const LaunchBuffer& buffer : buffers) {
    // The host may read a view at any time, and the next launch has to follow the pointers.
    const Allocation& allocation = *buffer.allocation;
    if (allocation.owner == runtime_owner && !allocation.view && !buffer.holds_pointers) {
      residence.staying.push_back(allocation.address);
    }
  }
  std::ranges::sort(residence.staying);
  return residence;
}

void ResidentBuffers::leave(const Job& job, const device::Residence& residence) {
  carrier_ = {job.image, job.build, job.kernel};
  for (const Address address : residence.staying) {
    Allocation& buffer = *context_.allocations.in_slot_of(address);
    const std::size_t size = buffer.bytes.size();
    buffers_.try_emplace(
        address, Departure{buffer.serial, std::exchange(buffer.bytes, Contents(size, poison_byte)),
                           std::exchange(buffer.defined, Contents(size, 1))});
  }
}

bool ResidentBuffers::fetch(Allocation& buffer) {
  const auto own = buffers_.find(buffer.address);
  if (own == buffers_.end() || own->second.serial != buffer.serial) {
    return true;
  }
  const auto start = std::chrono::steady_clock::now();
  Job job = carrier_;
  job.regions.push_back({.name = buffer.name, .address = buffer.address, .bytes = buffer.bytes});
  const device::GpuAnswer answer =
      context_.live_gpu().run(job, {.residence = {.resident = addresses(), .only_fetches = true}});
  if (std::optional<Budget>& budget = context_.sink().budget) {
    budget->charge(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  if (!answer.outcome) {
    for (const Address address : addresses()) {
      context_.allocations.in_slot_of(address)->is_unknown = true;
    }
    buffers_.clear();
    context_.sink().errors.set_sticky(cudaErrorLaunchFailure);
    context_.sink().add(lost_on_gpu(fact::NoGpu{fact::NoGpu::Why::run_failed, {answer.reason}}));
    return false;
  }
  const Departure departure = std::move(buffers_.extract(own).mapped());
  buffer.bytes = answer.outcome->results.at(0).at(0);
  // It is not known which bytes the GPU wrote, so a buffer that changed stays fully defined.
  if (buffer.bytes == departure.bytes) {
    buffer.bytes = departure.bytes;
    buffer.defined = departure.defined;
  }
  return true;
}

bool ResidentBuffers::fetch_all() {
  const std::vector<Address> all = addresses();
  for (const Address address : all) {
    fetch(*context_.allocations.in_slot_of(address));
  }
  return !all.empty();
}

}  // namespace warpdiff::detail::harness
