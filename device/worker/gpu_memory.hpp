#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/model/contents.hpp"
#include "device/protocol/messages.hpp"
#include "device/worker/driver.hpp"

namespace warpdiff::detail {

/// A run of GPU addresses.
struct GpuExtent {
  Address start = 0;
  std::size_t size = 0;

  [[nodiscard]] Address end() const { return start + size; }
  auto operator<=>(const GpuExtent&) const = default;
};

/// The GPU's side of core/model/address_space.hpp: each buffer at its own address, with guard space
/// around it and nothing mapped beyond. Calls throw Error.
class BufferSpace {
 public:
  BufferSpace(const Driver& driver, CUdevice device);

  /// Maps the request's buffers, and unmaps all others. Their memory is used again where it fits.
  void arrange(const Request& request);
  /// Unmaps the buffers that are too large to be kept from other users of the GPU while idle.
  void trim();
  /// A buffer together with its guard space.
  [[nodiscard]] GpuExtent guarded(GpuExtent buffer) const;
  /// What a mapped buffer is known to hold, with nothing but poison around it. It is for the caller
  /// to keep up to date, and goes with the mapping.
  std::optional<Contents>& held(GpuExtent buffer) { return mappings_.at(guarded(buffer)).held; }

 private:
  /// Physical memory on the GPU.
  class Backing {
   public:
    /// Takes over memory that has just been created.
    Backing(const Driver& driver, CUmemGenericAllocationHandle handle)
        : driver_(driver), handle_(handle) {}
    Backing(const Backing&) = delete;
    Backing& operator=(const Backing&) = delete;
    ~Backing() { driver_.cuMemRelease(handle_); }

    [[nodiscard]] CUmemGenericAllocationHandle handle() const { return handle_; }

   private:
    const Driver& driver_;
    CUmemGenericAllocationHandle handle_;
  };

  /// GPU memory, mapped at an extent for as long as this lives.
  class Mapping {
   public:
    /// Takes over an extent that has just been mapped.
    Mapping(const Driver& driver, GpuExtent extent, std::shared_ptr<Backing> memory)
        : backing(std::move(memory)), driver_(driver), extent_(extent) {}
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping() { driver_.cuMemUnmap(extent_.start, extent_.size); }

    std::shared_ptr<Backing> backing;
    std::optional<Contents> held;

   private:
    const Driver& driver_;
    GpuExtent extent_;
  };

  [[nodiscard]] std::shared_ptr<Backing> create(std::size_t size, const std::string& name) const;
  void map(GpuExtent extent, const std::shared_ptr<Backing>& backing, const std::string& name);

  const Driver& driver_;
  CUmemAllocationProp properties_{};
  std::size_t granule_ = 0;
  std::map<GpuExtent, Mapping> mappings_;
};

/// The bytes of an extent that no longer hold poison.
struct Overwritten {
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
  Overwritten find_writes(GpuExtent poisoned);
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
