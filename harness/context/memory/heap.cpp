#include "harness/context/memory/heap.hpp"

#include <fmt/format.h>

#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/findings/phrases.hpp"
#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {
namespace {

std::string line_of(const CallSite& site) {
  const SourcePlace place = site.place();
  return place.line == 0 ? "allocation" : fmt::format("{}:{}", base_name(place.file), place.line);
}

std::string freeing_call(MemoryKind kind) {
  if (kind == MemoryKind::pinned) {
    return "cudaFreeHost";
  }
  return kind == MemoryKind::registered ? "cudaHostUnregister" : "cudaFree";
}

void report_host_overrun(const Heap::Block& block, ReportSink& sink) {
  std::optional<HostView>& view = block.buffer->view;
  if (const std::optional<Address> address = view ? view->take_overrun() : std::nullopt) {
    sink.add(bad_host_access(fact::BadHostAccess::out_of_bounds_seen_later, true, *block.buffer,
                             *address, block.site));
  }
}

/// What is wrong with freeing an address as memory of this kind. Absent if nothing is.
std::optional<fact::BadFree> check_free(const RuntimeCall& call, MemoryKind kind, Address address) {
  using fact::BadFree;
  const Allocation* buffer = call.context.allocations.in_slot_of(address);
  if (buffer == nullptr) {
    const auto former = call.context.allocations.history(address);
    return former ? BadFree{.reason = BadFree::already_freed, .call = call.name, .former = *former}
                  : BadFree{BadFree::not_from_cuda, call.name};
  }
  const Heap::Block* block = call.context.heap.block_of(*buffer);
  if (block == nullptr) {
    return BadFree{
        buffer->belongs_to_process() ? BadFree::device_variable : BadFree::harness_buffer,
        call.name, buffer->name};
  }
  if (address != buffer->address) {
    return BadFree{BadFree::not_the_start, call.name, buffer->name, buffer->element_at(address)};
  }
  if (freeing_call(block->kind) != freeing_call(kind)) {
    return BadFree{BadFree::wrong_call, call.name, buffer->name, 0, freeing_call(block->kind)};
  }
  return std::nullopt;
}

}  // namespace

cudaError_t perform(const RuntimeCall& call, const AllocateCommand& request) {
  if (request.result == nullptr) {
    return cudaErrorInvalidValue;
  }
  *request.result = nullptr;
  if (request.bytes == 0) {
    return cudaSuccess;
  }
  Heap& heap = call.context.heap;
  if (request.bytes > address_space::capacity(0) ||
      (request.kind == MemoryKind::device && request.bytes > heap.free_device_bytes())) {
    return cudaErrorMemoryAllocation;
  }
  // A stand-in page could lie where the new buffer's host view will be mapped.
  call.context.stand_in_pages.clear();
  try {
    const Address address = heap.allocate(call, request);
    call.effects.touches.push_back(
        call.context.allocations.in_slot_of(address)->touch(emu::Use::write));
    *request.result = pointer_at(address);
    return cudaSuccess;
  } catch (const Error&) {
    static_cast<void>(call.unsupported(fact::UnsupportedCall::too_many_allocations));
    return cudaErrorMemoryAllocation;
  }
}

cudaError_t perform(const RuntimeCall& call, const FreeCommand& request) {
  const bool is_registered = request.kind == MemoryKind::registered;
  if (request.pointer == nullptr) {
    return is_registered ? cudaErrorInvalidValue : cudaSuccess;
  }
  const Address address = call.context.allocations.device_address(address_of(request.pointer));
  const std::optional<fact::BadFree> bad = check_free(call, request.kind, address);
  if (!bad) {
    // Each launch of a graph makes its allocations again, at the same addresses.
    const Heap::Block& block =
        *call.context.heap.block_of(*call.context.allocations.in_slot_of(address));
    if (!block.is_pooled || block.sink != Heap::Block::no_sink) {
      call.context.heap.release(call, address, fact::UnusableBuffer::Reason::freed);
    }
    return cudaSuccess;
  }
  if (call.sink.has_skipped_work() && !address_space::contains(address)) {
    return call.unsupported(fact::UnsupportedCall::free_of_skipped_allocation);
  }
  // Destructors often free memory after a final cudaDeviceReset, which does no harm.
  const bool is_harmless = bad->former.reason == fact::UnusableBuffer::Reason::freed_by_reset;
  call.report(
      {.kind = Kind::invalid_free,
       .severity = is_harmless ? Severity::warning : Severity::error,
       .cause = bad->reason == fact::BadFree::already_freed ? Cause::double_free : Cause::none,
       .fact = *bad});
  return is_registered && !address_space::contains(address) ? cudaErrorHostMemoryNotRegistered
                                                            : cudaErrorInvalidValue;
}

std::string Heap::take_name(const std::string& name) {
  NameCounts& counts = names_[name];
  counts.last_number = counts.alive++ == 0 ? 1 : counts.last_number + 1;
  return counts.last_number == 1 ? name : fmt::format("{}#{}", name, counts.last_number);
}

Address Heap::allocate(const RuntimeCall& call, const AllocateCommand& request) {
  const std::string line = take_name(line_of(call.site));
  const std::string& pointer = call.context.pointer_names.of(call.site);
  auto buffer =
      std::make_unique<Allocation>(runtime_owner, pointer.empty() ? line : take_name(pointer),
                                   request.bytes / request.element.size, request.element);
  buffer->line = line;
  // A kernel need not fill the whole buffer. Unwritten elements are reported later, by the copy
  // that takes them to the host. Managed memory has no such copy.
  buffer->partial = request.kind != MemoryKind::managed;
  allocations_.add(*buffer);
  const Address address = buffer->address;
  try {
    if (request.kind == MemoryKind::device) {
      free_device_bytes_ -= request.bytes;
    } else if (request.kind == MemoryKind::registered) {
      allocations_.set_view(*buffer, {address_of(request.host_memory), request.bytes},
                            /*has_own_pages=*/false);
    } else {
      buffer->view = HostView::mapped_at({address, request.bytes});
    }
  } catch (const Error&) {
    allocations_.remove(*buffer, fact::UnusableBuffer::Reason::released);
    throw;
  }
  blocks_[address] = {request.kind,      request.flags,
                      call.site,         request.is_owned ? Block::no_sink : call.sink.id,
                      std::move(buffer), request.is_pooled};
  return address;
}

void Heap::release(const RuntimeCall& call, Address address, fact::UnusableBuffer::Reason reason) {
  const Block block = std::move(blocks_.extract(address).mapped());
  allocations_.remove(*block.buffer, reason, line_of(call.site));
  free_device_bytes_ += block.kind == MemoryKind::device ? block.buffer->bytes.size() : 0;
  for (const std::string& name : std::set{block.buffer->name, block.buffer->line}) {
    --names_[name.substr(0, name.rfind('#'))].alive;
  }
  report_host_overrun(block, call.sink);
}

void Heap::reset(const RuntimeCall& call) {
  for (auto next = blocks_.begin(); next != blocks_.end();) {
    if (const auto block = next++; !block->second.is_pooled) {
      release(call, block->first, fact::UnusableBuffer::Reason::freed_by_reset);
    }
  }
}

const Heap::Block* Heap::block_of(const Allocation& buffer) const {
  const auto found = blocks_.find(buffer.address);
  return found == blocks_.end() ? nullptr : &found->second;
}

void Heap::report_host_overruns(ReportSink& sink) const {
  for (const auto& [address, block] : blocks_) {
    report_host_overrun(block, sink);
  }
}

void Heap::report_leaks(ReportSink& sink, Severity severity) const {
  struct Total {
    const Block* example = nullptr;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };
  std::map<std::string, Total> by_line;
  for (const auto& [address, block] : blocks_) {
    if (block.sink == sink.id && block.kind != MemoryKind::registered) {
      Total& total = by_line[line_of(block.site)];
      total = {&block, total.count + 1, total.bytes + block.buffer->bytes.size()};
    }
  }
  for (const auto& [line, total] : by_line) {
    Access access = call_at(total.example->site);
    access.memory = line;
    sink.add(
        Diagnostic{.kind = Kind::leak,
                   .severity = severity,
                   .fact = fact::Leak{allocation_line(total.example->buffer->name), total.bytes,
                                      total.count, freeing_call(total.example->kind)},
                   .count = total.count,
                   .accesses = {access}});
  }
}

Diagnostic bad_host_access(fact::BadHostAccess::Reason reason, bool is_write,
                           const Allocation& buffer, Address address, const CallSite& site) {
  const bool is_dereference = reason == fact::BadHostAccess::device_memory;
  return {.kind = is_dereference ? Kind::invalid_pointer : Kind::out_of_bounds,
          .cause = is_dereference ? Cause::host_dereference : Cause::none,
          .fact = fact::BadHostAccess{reason, is_write, buffer.name, buffer.element_at(address),
                                      buffer.bytes.size() / buffer.element_bytes()},
          .accesses = {call_at(site, buffer, address)}};
}

}  // namespace warpdiff::detail::harness
