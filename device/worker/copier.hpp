#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/model/contents.hpp"
#include "device/worker/buffer_space.hpp"
#include "device/worker/driver.hpp"

namespace warpdiff::detail {

/// The bytes of an extent that no longer hold poison.
struct Trace {
  std::uint64_t count = 0;
  /// Meaningful if count > 0.
  Address first = 0;
  Address last = 0;
};

/// Moves memory through one pinned window, so that a huge buffer costs no more host memory than
/// its chunks that are present. Calls throw Error.
class Copier {
 public:
  explicit Copier(const Driver& driver);

  /// Makes the memory at `address` hold `contents`, and the rest of `whole` poison. Where that is
  /// so already for `held`, only the chunks that differ from those are copied.
  void upload(Address address, const Contents& contents, GpuExtent whole,
              const std::optional<Contents>& held);
  /// The result shares with `before` the chunks that have not changed.
  Contents download(Address address, const Contents& before);
  Trace find_writes(GpuExtent poisoned);
  /// Host memory that kernels can write at the same address. It lasts until the next other call.
  [[nodiscard]] std::uint32_t& pinned_word() const {
    return *reinterpret_cast<std::uint32_t*>(window_.data());
  }

 private:
  void upload_chunks(Address address, const Contents& contents,
                     const std::vector<std::size_t>& indices);
  /// As much of the start of the extent as the window holds.
  ByteView fetch(GpuExtent extent);

  const Driver& driver_;
  std::span<std::uint8_t> window_;
};

}  // namespace warpdiff::detail
