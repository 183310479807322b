#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/model/image.hpp"
#include "core/os/elf/dwarf.hpp"
#include "core/os/files.hpp"
#include "core/os/loaded_file.hpp"
#include "emu/engine/thread.hpp"

namespace warpdiff::detail::emu {

/// A build's emulator image, loaded into this process and never unloaded.
class LoadedImage {
 public:
  /// Loads the image on first use. Throws Error if the dynamic loader refuses it.
  static const LoadedImage& of(const Build& build);

  explicit LoadedImage(const Build& build);

  /// These convert between addresses as linked and addresses in this process.
  [[nodiscard]] Address loaded(std::uint64_t linked) const { return linked + file_.bias; }
  [[nodiscard]] std::uint64_t linked(Address loaded) const { return loaded - file_.bias; }

  /// The compiled code, without the linker's stubs, which belong to no source line.
  [[nodiscard]] AddressRange code() const { return code_; }
  [[nodiscard]] bool contains(Address address) const { return file_.contains(address); }
  /// The source place of an address, then the inlined calls that led there. Empty if unknown.
  [[nodiscard]] std::vector<Frame> frames_at(CodeAddress site) const;
  /// A variable's bytes before any kernel ran.
  [[nodiscard]] const Contents& initial_bytes(const Variable& variable) const {
    return initial_bytes_.at(&variable - build_.variables.data());
  }

 private:
  const Build& build_;
  /// Stays open, because the loader and debuggers identify the image by this descriptor's path.
  FileDescriptor loaded_from_;
  LoadedFile file_;
  AddressRange code_;
  std::optional<Symbolizer> symbolizer_;
  std::vector<Contents> initial_bytes_;
};

/// Whether gdb, or a debugger derived from it such as cuda-gdb, is tracing this process now.
bool debugger_is_attached();

}  // namespace warpdiff::detail::emu
