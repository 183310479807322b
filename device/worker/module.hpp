#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <future>
#include <map>
#include <string>
#include <vector>

#include <warpdiff/target.hpp>

#include "core/model/contents.hpp"
#include "device/protocol/messages.hpp"
#include "device/worker/driver.hpp"
#include "device/worker/gpu_memory.hpp"

namespace warpdiff::detail {

/// An argument of one of the worker's own kernels.
template <class Value>
Bytes argument_of(Value value) {
  const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof(value)>>(value);
  return {bytes.begin(), bytes.end()};
}

/// A cubin or PTX file, loaded into the context. Calls throw Error.
class Module {
 public:
  /// `architectures` says which GPUs the code is for, as in a Request.
  Module(const Driver& driver, ByteView code, const std::string& architectures, const Target& gpu);

  /// Does now what would delay a kernel's first launch.
  void load(const std::string& symbol) { function(symbol); }
  /// What became of the launch call itself: the kernel may still be running.
  CUresult launch(const std::string& symbol, const Launch& shape,
                  const std::vector<Bytes>& arguments, bool cooperative = false);

  [[nodiscard]] GpuExtent variable(const std::string& symbol) const;
  /// Gives a variable the bytes that it had on the first call, which must come before any kernel
  /// that could change it.
  void restore(const std::string& symbol);

 private:
  struct Function {
    CUfunction handle = nullptr;
    /// The dynamic shared memory that it may have with no opt-in.
    int default_shared_limit = 0;
    /// What the driver has now, from the last launch.
    int shared_limit = 0;
  };

  Function& function(const std::string& symbol);

  const Driver& driver_;
  CUmodule handle_ = nullptr;
  std::map<std::string, Function> functions_;
  std::map<std::string, Bytes> load_time_bytes_;
};

/// Has the driver compile PTX before it is needed, which takes longer than most launches do.
class Precompiler {
 public:
  Precompiler(const Driver& driver, CUcontext context) : driver_(driver), context_(context) {}

  /// Each text gets a thread of its own.
  void begin(const std::string& ptx);
  /// Waits for the cubin of the PTX that has this checksum, and gives it away. PTX that did not
  /// compile comes back as it is, for loading to tell why. Empty if none was begun.
  Bytes take(std::uint64_t module);

 private:
  [[nodiscard]] Bytes compile(std::string ptx) const;

  const Driver& driver_;
  CUcontext context_;
  std::map<std::uint64_t, std::future<Bytes>> codes_;
};

}  // namespace warpdiff::detail
