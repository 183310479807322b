#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <warpdiff/launch.hpp>

#include "core/model/job.hpp"
#include "device/gpu.hpp"

// The payloads of the worker's protocol. Any change to them needs a new protocol_version.

namespace warpdiff::detail {

// Every module has these kernels, from helper_kernels.cuh.
inline constexpr const char* poison_kernel = "warpdiff_poison_shared";
inline constexpr const char* guard_kernel = "warpdiff_find_writes";

/// Where a region lies on the GPU. One with neither address nor symbol is not there at all, and
/// comes back as it went.
struct Placement {
  std::string name;
  /// Of a buffer.
  Address address = 0;
  /// Of a variable.
  std::string symbol;
};

/// A job, reduced to what the driver needs.
struct Request {
  /// The checksum of the module's cubin or PTX.
  std::uint64_t module = 0;
  /// That cubin or PTX. Empty if this worker was sent it before.
  Bytes code;
  /// Which GPUs the module is for, as a phrase: "sm_80, sm_90 and PTX for compute_80".
  std::string architectures;
  std::string kernel_symbol;
  Launch shape;
  std::vector<Bytes> arguments;
  /// One for each of `memory`.
  std::vector<Placement> placements;
  Memory memory;
  /// Variables that start each run with the bytes that they were loaded with.
  std::vector<std::string> restored_symbols;
  GpuSettings settings;
  bool cooperative = false;
};

/// What each end of a link remembers of the last launch, so that a request carries only the memory
/// that has changed since. The two ends make theirs from the same messages, and so agree.
class Baselines {
 public:
  Baselines() = default;
  Baselines(const Request& request, const GpuAnswer& answer);

  /// What a region's bytes may be given as changes from: unwritten memory, and then what the
  /// region held before and after the last launch, if it was part of that.
  [[nodiscard]] Memory of(const Placement& placement, std::size_t size) const;

  /// What an answer's results are given as changes from. A region that starts as it did in the last
  /// launch is likely to end as it did too, as it does when the instrumented kernel repeats a
  /// launch.
  [[nodiscard]] Memory likely_result(const Request& request) const;

 private:
  std::map<std::pair<Address, std::string>, Memory> known_;
};

/// Whether the worker exits after giving this answer: a fault spoils a context for good, and a
/// kernel that hangs ends only with its process.
bool ends_worker(const GpuAnswer& answer);

Bytes encode_hello(const GpuAvailability& hello);
Bytes encode_request(const Request& request, const Baselines& baselines);
/// The answer is either `answered` or `failed`. `likely` is from Baselines::likely_result.
Bytes encode_answer(const GpuAnswer& answer, const Memory& likely);

// These throw Malformed.
GpuAvailability decode_hello(ByteView payload);
Request decode_request(ByteView payload, const Baselines& baselines);
GpuAnswer decode_answer(ByteView payload, const Memory& likely);

}  // namespace warpdiff::detail
