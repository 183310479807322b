// The functions that the driver supplies to device code: printf, assert and the heap.

#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <string>

#include "core/model/names.hpp"
#include "emu/engine/printf.hpp"
#include "emu/ptx/lane_access.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu::step {
namespace {

/// One lane's call. Once a read has ended the thread, further reads give nothing.
class SystemCall final : PrintfArguments {
 public:
  SystemCall(PtxWarp& warp, const PtxInstruction& call, unsigned lane)
      : warp_(warp),
        call_(call),
        lane_(lane),
        frame_(warp.block().local().stack_of(warp.thread(lane)) + warp.activation().frame_offset) {}

  void run(std::string_view name) {
    if (name == "vprintf") {
      print();
    } else if (name == "__assertfail") {
      const std::string condition = text_at(argument(0), std::string::npos);
      fail(fault::Assertion{condition});
    } else if (name == "malloc" || name == "__nv_aligned_device_malloc") {
      allocate(argument(0), argument(1));
    } else if (name == "free") {
      if (const auto fault = warp_.worker().ptx.heap.release(argument(0), call_)) {
        fail(*fault);
      }
    } else {
      const std::string what = fmt::format("a call of `{}`, which the PTX does not define",
                                           demangle(std::string(name)).value_or(std::string(name)));
      fail(fault::Unsupported{Feature::named, what});
    }
  }

 private:
  [[nodiscard]] bool is_alive() const { return (warp_.active() >> lane_ & 1) != 0; }

  void fail(const Fault& fault) {
    if (is_alive()) {
      warp_.fail(lane_, call_.site(), fault);
    }
  }

  std::uint64_t read(Address address, std::size_t size) {
    std::uint64_t value = 0;
    const auto access =
        is_alive() ? LaneAccess::check(warp_, call_, lane_, {address, size, Operation::read}, size)
                   : std::nullopt;
    if (access) {
      const UnsetBytes unset = access->load(reinterpret_cast<std::uint8_t*>(&value));
      if (unset.bytes != 0) {
        report_use(warp_, unset.origin);
      }
    }
    return value;
  }

  std::uint64_t argument(std::size_t index) {
    const std::vector<FramePart>& parts = call_.detail_as<Signature>().parameters;
    return index < parts.size() && parts[index].size == sizeof(Address)
               ? read(frame_ + parts[index].offset, sizeof(Address))
               : 0;
  }

  void give(std::uint64_t value) {
    for (const FramePart part : call_.detail_as<Signature>().results) {
      const std::size_t size = std::min<std::size_t>(part.size, sizeof value);
      std::memcpy(pointer_at(frame_ + part.offset), &value, size);
      std::memset(warp_.block().local().defined(frame_ + part.offset), 1, size);
    }
  }

  /// nvcc packs printf's arguments into a buffer, each aligned to its size.
  std::uint64_t next_integer(std::size_t bytes) override {
    const Address address = (next_argument_ + bytes - 1) / bytes * bytes;
    next_argument_ = address + bytes;
    // A GPU prints garbage for an argument that is missing, and does not fault.
    const Address stack = warp_.block().local().stack_of(warp_.thread(lane_));
    return next_argument_ - stack <= warp_.activation().frame_end() ? read(address, bytes) : 0;
  }

  double next_double() override { return std::bit_cast<double>(next_integer(sizeof(double))); }

  std::string text_at(Address address, std::size_t most) override {
    std::string text;
    while (text.size() < most) {
      const auto letter = static_cast<char>(read(address + text.size(), 1));
      if (letter == '\0') {
        break;
      }
      text += letter;
    }
    return text;
  }

  void print() {
    if (argument(0) == 0) {
      give(~std::uint64_t{0});
      return;
    }
    next_argument_ = argument(1);
    Printed printed = format_printf(text_at(argument(0), std::string::npos), *this);
    if (printed.refused) {
      fail(fault::Unsupported{*printed.refused});
    } else if (is_alive()) {
      const Block& block = warp_.block();
      warp_.worker().printed.add({block.id(), block.phase(), warp_.thread(lane_).rank},
                                 std::move(printed.text));
      give(printed.arguments);
    }
  }

  void allocate(std::size_t bytes, std::size_t alignment) {
    // As with an atomic counter, the order of the calls decides what each one gets.
    warp_.worker().behaviour.used_atomics = true;
    if (const std::optional<Address> address = warp_.worker().ptx.heap.allocate(bytes, alignment)) {
      give(*address);
    } else {
      fail(fault::Unsupported{Feature::named, "calls of malloc or new for 16 GiB in all"});
    }
  }

  PtxWarp& warp_;
  const PtxInstruction& call_;
  unsigned lane_;
  Address frame_;
  Address next_argument_ = 0;
};

}  // namespace

void call_system(PtxWarp& warp, const PtxInstruction& call, unsigned lane, std::string_view name) {
  SystemCall(warp, call, lane).run(name);
}

}  // namespace warpdiff::detail::emu::step
