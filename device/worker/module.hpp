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

namespace warpdiff::detail::device {

/// The bytes of an argument for one of the worker's helper kernels.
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

  /// Loads a kernel now, so that loading does not count towards its first launch's time-out.
  void load(const std::string& symbol) { function(symbol); }
  /// Returns the result of the launch call itself. The kernel may still be running.
  CUresult launch(const std::string& symbol, const Launch& shape,
                  const std::vector<Bytes>& arguments, bool cooperative = false);

  [[nodiscard]] AddressRange variable(const std::string& symbol) const;
  /// Resets a variable to the bytes that it had at the first call of restore(). That first call
  /// must come before any kernel that could change the variable.
  void restore(const std::string& symbol);

 private:
  struct Function {
    CUfunction handle = nullptr;
    /// The dynamic shared memory that the kernel may have without opting in to more.
    int default_shared_limit = 0;
    /// The limit that is set in the driver now, from the last launch.
    int shared_limit = 0;
  };

  Function& function(const std::string& symbol);

  const Driver& driver_;
  CUmodule handle_ = nullptr;
  std::map<std::string, Function> functions_;
  std::map<std::string, Bytes> load_time_bytes_;
};

/// Compiles PTX in the background before it is needed, since that takes longer than most launches.
class Precompiler {
 public:
  Precompiler(const Driver& driver, CUcontext context) : driver_(driver), context_(context) {}

  /// Starts compiling on a new thread.
  void begin(const std::string& ptx);
  /// Waits for the cubin of the PTX with this checksum, and hands the cubin over. If compiling
  /// failed, returns the PTX, so that loading reports the error. Empty if no such PTX is pending.
  Bytes take(std::uint64_t module);

 private:
  [[nodiscard]] Bytes compile(std::string ptx) const;

  const Driver& driver_;
  CUcontext context_;
  std::map<std::uint64_t, std::future<Bytes>> codes_;
};

}  // namespace warpdiff::detail::device
