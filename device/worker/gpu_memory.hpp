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

namespace warpdiff::detail::device {

/// Maps GPU memory as core/model/address_space.hpp lays it out: each buffer at its own address,
/// with guard space around it and nothing mapped beyond. Calls throw Error.
class BufferSpace {
 public:
  BufferSpace(const Driver& driver, CUdevice device);

  /// Maps the request's buffers, and unmaps all others but those that are resident. It reuses
  /// physical memory of the same size.
  void arrange(const Request& request);
  /// Unmaps large buffers, so that an idle worker does not keep much memory from other GPU users.
  void trim(const Residence& residence);
  /// A buffer together with its guard space.
  [[nodiscard]] AddressRange guarded(AddressRange buffer) const;
  /// What a mapped buffer holds on the GPU, if that is known and the guard space is intact. The
  /// caller keeps the value up to date. Unmapping the buffer discards the value.
  std::optional<Contents>& held(AddressRange buffer) { return mappings_.at(guarded(buffer)).held; }

 private:
  /// Physical memory on the GPU.
  class Backing {
   public:
    /// Takes ownership of memory from cuMemCreate.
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

  /// Addresses at which memory may be mapped. Only those in use are reserved, since some systems
  /// refuse a range as large as the whole address space.
  class Reservation {
   public:
    Reservation(const Driver& driver, AddressRange range);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation() { driver_.cuMemAddressFree(range_.begin, range_.size); }

   private:
    const Driver& driver_;
    AddressRange range_;
  };

  /// GPU memory that stays mapped at a range until this object is destroyed.
  class Mapping {
   public:
    /// Takes ownership of a mapping from cuMemMap.
    Mapping(const Driver& driver, AddressRange range, std::shared_ptr<Backing> memory,
            std::shared_ptr<Reservation> addresses)
        : backing(std::move(memory)),
          driver_(driver),
          range_(range),
          addresses_(std::move(addresses)) {}
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping() { driver_.cuMemUnmap(range_.begin, range_.size); }

    std::shared_ptr<Backing> backing;
    std::optional<Contents> held;

   private:
    const Driver& driver_;
    AddressRange range_;
    std::shared_ptr<Reservation> addresses_;
  };

  std::shared_ptr<Reservation> reserve(AddressRange range);
  [[nodiscard]] std::shared_ptr<Backing> create(std::size_t size, const std::string& name) const;
  void map(AddressRange range, const std::shared_ptr<Backing>& backing, const std::string& name);

  const Driver& driver_;
  CUmemAllocationProp properties_{};
  std::size_t granule_ = 0;
  std::map<AddressRange, std::weak_ptr<Reservation>> reservations_;
  std::map<AddressRange, Mapping> mappings_;
};

/// Copies to and from the GPU through one small pinned buffer, the window, so that a huge sparse
/// buffer needs host memory only for the chunks that it uses. Calls throw Error.
class Copier {
 public:
  explicit Copier(const Driver& driver);

  /// Copies `contents` to `address`, and fills the rest of `whole` with poison. If the GPU is known
  /// to hold `held` there already, only the chunks that differ from `held` are copied.
  void upload(Address address, const Contents& contents, AddressRange whole,
              const std::optional<Contents>& held);
  /// Copies as many bytes as `before` has. Chunks that equal those of `before` share its storage.
  Contents download(Address address, const Contents& before);
  /// A word of pinned host memory, which kernels can write. Any upload or download overwrites it.
  [[nodiscard]] std::uint32_t& pinned_word() const {
    return *reinterpret_cast<std::uint32_t*>(window_.data());
  }

 private:
  void upload_chunks(Address address, const Contents& contents,
                     const std::vector<std::size_t>& indices);

  const Driver& driver_;
  std::span<std::uint8_t> window_;
};

}  // namespace warpdiff::detail::device
