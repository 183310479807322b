#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <warpdiff/launch.hpp>

#include "core/model/job.hpp"
#include "device/gpu.hpp"

// The payloads of the worker's protocol. Any change to them needs a new protocol_version.

namespace warpdiff::detail::device {

// A source build has these kernels, from worker/helper_kernels.cuh. The worker adds them to others.
inline constexpr const char* poison_kernel = "warpdiff_poison_shared";
inline constexpr const char* guard_kernel = "warpdiff_find_writes";

/// Where a region lies on the GPU. A region with neither address nor symbol is not copied to the
/// GPU, and is returned unchanged.
struct Placement {
  std::string name;
  /// A buffer's address, or 0.
  Address address = 0;
  /// A variable's name in the module, or empty.
  std::string symbol;
};

/// A job, reduced to what the driver needs.
struct Request {
  /// The checksum of the module's cubin or PTX.
  std::uint64_t module = 0;
  /// The cubin or PTX itself. Empty if the worker already has the module.
  Bytes code;
  /// Which GPUs the module is for, as a phrase: "sm_80, sm_90 and PTX for compute_80".
  std::string architectures;
  std::string kernel_symbol;
  Launch shape;
  std::vector<Bytes> arguments;
  /// One placement for each entry of `memory`.
  std::vector<Placement> placements;
  Memory memory;
  /// Variables that are reset before each run to their bytes at the time the module was loaded.
  std::vector<std::string> restored_symbols;
  GpuSettings settings;
  bool cooperative = false;
  /// The arguments and the memory may hold tensor maps in warpdiff's own form.
  bool may_have_tensor_maps = false;
};

/// The memory of the last launch, so that messages need to carry only the chunks that changed. The
/// client and the worker build their Baselines from the same messages, so the two always agree.
class Baselines {
 public:
  Baselines() = default;
  Baselines(const Request& request, const GpuAnswer& answer);

  /// A request sends a region as its differences from one of these baselines. The first is all
  /// poison. If the last launch had the region, its contents before and after that launch follow.
  [[nodiscard]] Memory of(const Placement& placement, std::size_t size) const;

  /// An answer sends its results as their differences from this prediction. A region that starts
  /// as it did in the last launch will probably end as it did, since launches are often repeated.
  [[nodiscard]] Memory likely_result(const Request& request) const;

 private:
  std::map<std::pair<Address, std::string>, Memory> known_;
};

/// Whether the worker exits after giving this answer. It must after a fault, which makes the CUDA
/// context unusable, and after a time-out, since a hung kernel ends only with its process.
bool ends_worker(const GpuAnswer& answer);

Bytes encode_hello(const GpuAvailability& hello);
Bytes encode_request(const Request& request, const Baselines& baselines);
/// The answer is either `answered` or `failed`. `likely` is from Baselines::likely_result.
Bytes encode_answer(const GpuAnswer& answer, const Memory& likely);

// The decoders throw Malformed.
GpuAvailability decode_hello(ByteView payload);
Request decode_request(ByteView payload, const Baselines& baselines);
GpuAnswer decode_answer(ByteView payload, const Memory& likely);

}  // namespace warpdiff::detail::device
