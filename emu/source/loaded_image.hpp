#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/model/image.hpp"
#include "emu/engine/mapping.hpp"

namespace warpdiff::detail {

/// An address in loaded code. It follows the instruction that it stands for, as return addresses
/// do.
using CodeAddress = Address;

/// Whether the engine sees a build's loads and stores.
inline bool has_hooks(const Build& build) {
  return build.mode != BuildMode::fast;
}

/// A build's emulator image, loaded into this process for good.
class LoadedImage {
 public:
  /// Loads the image on first use. Throws Error if the dynamic loader refuses it.
  static const LoadedImage& of(const Build& build);

  explicit LoadedImage(const Build& build);

  /// Where something lies now, given its address as linked, and the reverse.
  [[nodiscard]] Address loaded(std::uint64_t linked) const { return linked + bias_; }
  [[nodiscard]] std::uint64_t linked(Address loaded) const { return loaded - bias_; }

  /// The compiled code, without the linker's stubs, which belong to no source line.
  [[nodiscard]] AddressRange code() const { return code_; }
  [[nodiscard]] bool contains(Address address) const;
  /// An open file that holds the image.
  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// A variable's bytes before any kernel ran.
  [[nodiscard]] const Contents& initial_bytes(const Variable& variable) const;

 private:
  void find_segments();
  void find_code();

  const Build& build_;
  int descriptor_ = -1;
  Address bias_ = 0;
  AddressRange code_;
  std::vector<AddressRange> segments_;
  std::vector<Contents> initial_bytes_;
};

}  // namespace warpdiff::detail
