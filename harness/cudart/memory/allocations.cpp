#include "harness/cudart/memory/allocations.hpp"

#include <fmt/core.h>

#include <map>
#include <optional>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/phrases.hpp"
#include "harness/cudart/host_watch.hpp"
#include "harness/cudart/kernels.hpp"
#include "harness/cudart/memory/host_accesses.hpp"

namespace warpdiff::detail {
namespace {

/// The live allocations of one line.
struct Namesakes {
  std::size_t alive = 0;
  std::size_t last_number = 0;
};

struct Heap {
  /// By the buffer's address.
  std::map<Address, RuntimeMemory> live;
  std::set<Address> freed_by_reset;
  std::map<std::string, Namesakes> lines;
  std::size_t device_bytes = 0;
};

/// Static destructors free memory too.
Heap& heap() {
  static auto& instance = *new Heap;
  return instance;
}

struct ExpectedAllocation {
  const void* target = nullptr;
  ElementType type = raw_bytes;
};

thread_local ExpectedAllocation expected_allocation;

std::string line_of(const CallSite& site) {
  const SourcePlace place = site.place();
  return place.line == 0 ? "(unknown line)"
                         : fmt::format("{}:{}", base_name(place.file), place.line);
}

std::string take_name(const CallSite& site) {
  const std::string line = line_of(site);
  Namesakes& namesakes = heap().lines[line];
  namesakes.last_number = namesakes.alive++ == 0 ? 1 : namesakes.last_number + 1;
  return namesakes.last_number == 1 ? line : fmt::format("{}#{}", line, namesakes.last_number);
}

ElementType take_type(const AllocationRequest& request, const void* target) {
  const ExpectedAllocation expected = std::exchange(expected_allocation, {});
  const bool fits =
      request.bytes % expected.type.size == 0 && request.pitch % expected.type.size == 0;
  return expected.target == target && fits ? expected.type : raw_bytes;
}

std::size_t device_bytes_of(const AllocationRequest& request) {
  return request.residence == Residence::device ? request.bytes : 0;
}

std::unique_ptr<Allocation> make_buffer(const std::string& name, const AllocationRequest& request,
                                        const ElementType& type, const void* host) {
  auto buffer = std::make_unique<Allocation>(runtime_owner, name, request.bytes / type.size, type);
  // Programs fill device memory piece by piece. What they leave out shows when it is copied back.
  buffer->partial = request.residence != Residence::managed;
  if (request.residence == Residence::managed || request.residence == Residence::pinned) {
    buffer->view = HostView::mapped_at({buffer->address, request.bytes});
  } else if (request.residence == Residence::registered) {
    buffer->show_at({address_of(host), request.bytes});
  }
  return buffer;
}

void report_host_overrun(const RuntimeMemory& memory, Observation& observation) {
  std::optional<HostView>& view = memory.buffer->view;
  if (const std::optional<Address> address = view ? view->take_overrun() : std::nullopt) {
    Diagnostic finding = host_overrun(*memory.buffer, *address, Operation::write, memory.site);
    finding.details = {"the line shown is the allocation's, since the store was seen only later"};
    observation.add(std::move(finding));
  }
}

void free_memory(const RuntimeCall& call, Address address, std::string fate) {
  const RuntimeMemory memory = std::move(heap().live.extract(address).mapped());
  report_host_overrun(memory, call.observation);
  memory.buffer->fate = std::move(fate);
  heap().device_bytes -= device_bytes_of(memory.request);
  --heap().lines[line_of(memory.site)].alive;
}

std::string_view releasing_call(Residence residence) {
  if (residence == Residence::pinned) {
    return "cudaFreeHost";
  }
  return residence == Residence::registered ? "cudaHostUnregister" : "cudaFree";
}

/// What is wrong with releasing an address, if anything is. The message is a noun phrase.
std::optional<Diagnostic> release_fault(Residence residence, Address address) {
  const Allocation* buffer = allocation_at(address);
  if (buffer == nullptr && !slot_history(address).empty()) {
    // Destructors that run after a closing cudaDeviceReset do no harm.
    const bool is_harmless = heap().freed_by_reset.contains(address);
    return Diagnostic{.severity = is_harmless ? Severity::warning : Severity::error,
                      .cause = Cause::double_free,
                      .fact = slot_history(address),
                      .help = "free each allocation once"};
  }
  if (buffer == nullptr) {
    return Diagnostic{.fact = "a pointer that CUDA did not allocate or register",
                      .help = "memory from malloc or new goes back through free or delete"};
  }
  const RuntimeMemory* memory = runtime_memory_of(*buffer);
  if (memory == nullptr) {
    return Diagnostic{.fact = fmt::format("`{}`, which is a {}", buffer->name,
                                          buffer->is_common() ? "device variable" : "Buffer"),
                      .help = "free only what cudaMalloc and its kin gave"};
  }
  if (address != buffer->address) {
    return Diagnostic{.fact = fmt::format("a pointer to element {} of `{}`, and not to its start",
                                          buffer->element_at(address), buffer->name),
                      .help = "keep the pointer that the allocation gave, and free that"};
  }
  const std::string_view right_call = releasing_call(memory->request.residence);
  if (right_call != releasing_call(residence)) {
    return Diagnostic{.fact = fmt::format("`{}`, which is memory of another kind", buffer->name),
                      .help = fmt::format("call {}", right_call)};
  }
  return std::nullopt;
}

}  // namespace

void expect_allocation(const void* target, const ElementType& type) {
  expected_allocation = {target, type};
}

cudaError_t allocate(const RuntimeCall& call, const AllocationRequest& request, void** target) {
  const ElementType type = take_type(request, target);
  if (target == nullptr) {
    return cudaErrorInvalidValue;
  }
  const void* const host = std::exchange(*target, nullptr);
  if (request.bytes == 0) {
    return cudaSuccess;
  }
  if (request.bytes > address_space::capacity(0) ||
      device_bytes_of(request) > device_memory_bytes - heap().device_bytes) {
    return cudaErrorMemoryAllocation;
  }
  HostWatch::withdraw_pages();
  std::unique_ptr<Allocation> buffer;
  try {
    buffer = make_buffer(take_name(call.site), request, type, host);
  } catch (const Error&) {
    static_cast<void>(call.unsupported("an allocation beyond those that warpdiff has room for"));
    return cudaErrorMemoryAllocation;
  }
  const Address address = buffer->address;
  *target = pointer_at(address);
  heap().device_bytes += device_bytes_of(request);
  heap().freed_by_reset.erase(address);
  heap().live[address] = {request, call.site, &call.observation, std::move(buffer)};
  return cudaSuccess;
}

cudaError_t release(const RuntimeCall& call, Residence residence, const void* pointer) {
  if (pointer == nullptr) {
    return residence == Residence::registered ? cudaErrorInvalidValue : cudaSuccess;
  }
  const Address address = device_address(address_of(pointer));
  std::optional<Diagnostic> fault = release_fault(residence, address);
  if (!fault) {
    free_memory(call, address, "was freed at " + line_of(call.site));
    return cudaSuccess;
  }
  if (call.observation.has_gaps() && !address_space::contains(address)) {
    return call.unsupported("freeing what a call that was left out may have allocated");
  }
  fault->kind = Kind::invalid_free;
  fault->fact = fmt::format("{} is given {}", call.name, render(*fault).message);
  call.report(std::move(*fault));
  return residence == Residence::registered ? cudaErrorHostMemoryNotRegistered
                                            : cudaErrorInvalidValue;
}

HarnessState* harness_of(const RuntimeCall& call) {
  return call.observation.is_reported() ? &call.observation.state() : nullptr;
}

void reset_memory(const RuntimeCall& call) {
  DeviceVariable::reset_all(harness_of(call));
  while (!heap().live.empty()) {
    const Address address = heap().live.begin()->first;
    heap().freed_by_reset.insert(address);
    free_memory(call, address, "was freed by cudaDeviceReset at " + line_of(call.site));
  }
}

const RuntimeMemory* runtime_memory_of(const Allocation& buffer) {
  const auto found = heap().live.find(buffer.address);
  return found == heap().live.end() ? nullptr : &found->second;
}

Allocation* buffer_holding(const void* pointer) {
  const Address address = device_address(address_of(pointer));
  Allocation* buffer = allocation_at(address);
  return buffer != nullptr && address - buffer->address < buffer->bytes.size() ? buffer : nullptr;
}

std::size_t device_bytes_in_use() {
  return heap().device_bytes;
}

std::string describe_dead(Address address) {
  const std::string history = slot_history(address);
  return history.empty() ? "device memory that was never allocated" : history;
}

void report_host_overruns(Observation& observation) {
  for (const auto& [address, memory] : heap().live) {
    report_host_overrun(memory, observation);
  }
}

void report_leaks(Observation& observation, Severity severity) {
  struct Leak {
    const RuntimeMemory* example = nullptr;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };
  std::map<std::string, Leak> by_line;
  for (const auto& [address, memory] : heap().live) {
    if (memory.made_in == &observation && memory.request.residence != Residence::registered) {
      Leak& leak = by_line[line_of(memory.site)];
      leak = {&memory, leak.count + 1, leak.bytes + memory.request.bytes};
    }
  }
  for (const auto& [line, leak] : by_line) {
    Access access = call_at(leak.example->site);
    access.memory = line;
    observation.add(Diagnostic{
        .kind = Kind::leak,
        .severity = severity,
        .fact = fmt::format("`{}` is not freed: {} in {}", line, counted(leak.bytes, "byte"),
                            counted(leak.count, "allocation")),
        .count = leak.count,
        .accesses = {access},
        .help = fmt::format("call {} when the memory is no longer needed",
                            releasing_call(leak.example->request.residence))});
  }
}

void disown_allocations(const Observation& observation) {
  for (auto& [address, memory] : heap().live) {
    if (memory.made_in == &observation) {
      memory.made_in = nullptr;
    }
  }
}

}  // namespace warpdiff::detail
