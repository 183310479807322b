// Accesses through pointers that lead to no memory of this thread's.

#include <fmt/core.h>

#include <utility>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

/// An unmapped address below this is taken for a null pointer with an index added.
constexpr Address null_reach = Address{1} << 28;

/// Its top three bytes outlast any likely index.
constexpr Address unwritten_pointer = Address{0x0101010101010101} * poison_byte;

struct Diagnosis {
  std::string pointer;
  const char* help;
  Cause cause = Cause::none;
};

Diagnosis diagnose_stray(Address address) {
  if (address >> 40 == unwritten_pointer >> 40) {
    return {"a pointer that was loaded from memory which nothing has written",
            "store the pointer first, with Buffer::assign or in an earlier launch",
            Cause::uninitialized_pointer};
  }
  if (is_mapped(address)) {
    return {"a pointer to host memory, which the GPU cannot reach",
            "copy the data into a Buffer, or into memory from cudaMalloc; an object that holds "
            "virtual functions or function pointers must be built on the device"};
  }
  if (address < null_reach) {
    return {address == 0 ? "a null pointer" : fmt::format("a null pointer plus {} bytes", address),
            "allocate the memory first, with cudaMalloc or Harness::buffer"};
  }
  return {fmt::format("the pointer {:#x}, which was never allocated", address),
          "check that the pointer is set, and that nothing overwrote it"};
}

class PointerCheck final : public Observer {
 public:
  PointerCheck(FindingCollector& collector, SlotHistory slot_history)
      : collector_(collector), slot_history_(std::move(slot_history)) {}

  void on_fault(const Thread& thread, CodeAddress site, const Fault& fault) override {
    const auto* bad = std::get_if<fault::BadPointer>(&fault);
    if (bad == nullptr) {
      return;
    }
    collector_.add({Kind::invalid_pointer, static_cast<int>(bad->into), {site}}, thread, [&] {
      const Diagnosis diagnosis = diagnose(*bad);
      return Draft{{.cause = diagnosis.cause,
                    .fact = fmt::format("{} through {}", describe(bad->attempt), diagnosis.pointer),
                    .help = diagnosis.help},
                   {raw_access(thread, site, bad->attempt.operation)}};
    });
  }

 private:
  [[nodiscard]] Diagnosis diagnose(const fault::BadPointer& bad) const {
    using Into = fault::BadPointer::Into;
    switch (bad.into) {
      case Into::other_shared_memory:
        return {"a pointer into another block's shared memory",
                "pass data between blocks in global memory"};
      case Into::other_stack:
        return {"a pointer to another thread's local variable",
                "pass data between threads in shared or global memory"};
      case Into::constant:
        return {"a pointer to constant memory, or to none of the __device__ variables",
                "kernels may write only to buffers, shared memory and __device__ variables"};
      case Into::unused_slot:
        if (const std::string former = slot_history_(bad.attempt.address); !former.empty()) {
          return {"a pointer into " + former,
                  "keep the memory alive, and a Buffer in the same Harness, while kernels use it"};
        }
        return {fmt::format("the pointer {:#x}, which was never allocated", bad.attempt.address),
                "check the pointer, and any index that is added to it"};
      default:
        return diagnose_stray(bad.attempt.address);
    }
  }

  FindingCollector& collector_;
  SlotHistory slot_history_;
};

}  // namespace

std::unique_ptr<Observer> check_pointers(FindingCollector& collector, SlotHistory slot_history) {
  return std::make_unique<PointerCheck>(collector, std::move(slot_history));
}

}  // namespace warpdiff::detail
