#include "emu/source/loaded_image.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <system_error>

#include <warpdiff/error.hpp>

#include "emu/source/tracer.hpp"

namespace warpdiff::detail {
namespace {

int file_holding(ByteView bytes) {
  const int descriptor = memfd_create("warpdiff-image", MFD_CLOEXEC);
  while (descriptor >= 0 && !bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0) {
      break;
    }
    bytes = bytes.subspan(static_cast<std::size_t>(written));
  }
  if (!bytes.empty()) {
    throw Error(fmt::format("warpdiff: cannot unpack the emulator image: {}",
                            std::generic_category().message(errno)));
  }
  return descriptor;
}

template <class Header>
Header header_at(const Bytes& file, std::size_t offset) {
  Header header{};
  std::memcpy(&header, &file.at(offset), sizeof header);
  return header;
}

}  // namespace

const LoadedImage& LoadedImage::of(const Build& build) {
  static std::mutex mutex;
  static auto& images = *new std::map<const Build*, LoadedImage>;
  const std::scoped_lock lock(mutex);
  return images.try_emplace(&build, build).first->second;
}

LoadedImage::LoadedImage(const Build& build)
    : build_(build), descriptor_(file_holding(build.emulator)) {
  const bool is_hidden = build.mode == BuildMode::checked && debugger_is_attached();
  const int code = is_hidden ? file_holding(without_symbols(build.emulator)) : descriptor_;
  // The process's number, and not "self", lets a debugger open the same path.
  const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), code);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  link_map* map = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): per thread in glibc
    close(descriptor_);
    throw Error("warpdiff: cannot load the emulator image: " + cause);
  }
  bias_ = map->l_addr;
  find_segments();
  find_code();
  for (const Variable& variable : build.variables) {
    Contents& bytes = initial_bytes_.emplace_back(variable.size, poison_byte);
    if (variable.writable) {
      bytes.write(0, {pointer_at(loaded(variable.emulator_address)), variable.size});
    }
  }
}

void LoadedImage::find_segments() {
  const auto file = header_at<Elf64_Ehdr>(build_.emulator, 0);
  for (std::size_t index = 0; index < file.e_phnum; ++index) {
    const auto segment =
        header_at<Elf64_Phdr>(build_.emulator, file.e_phoff + index * file.e_phentsize);
    if (segment.p_type == PT_LOAD) {
      segments_.push_back({loaded(segment.p_vaddr), segment.p_memsz});
    }
  }
}

void LoadedImage::find_code() {
  const auto file = header_at<Elf64_Ehdr>(build_.emulator, 0);
  const auto section_at = [&](std::size_t index) {
    return header_at<Elf64_Shdr>(build_.emulator, file.e_shoff + index * file.e_shentsize);
  };
  const std::size_t names = section_at(file.e_shstrndx).sh_offset;
  for (std::size_t index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    const auto* name = reinterpret_cast<const char*>(&build_.emulator.at(names + section.sh_name));
    if (std::strcmp(name, ".text") == 0) {
      code_ = {loaded(section.sh_addr), section.sh_size};
    }
  }
}

bool LoadedImage::contains(Address address) const {
  return std::ranges::any_of(segments_,
                             [&](AddressRange range) { return range.contains(address); });
}

const Contents& LoadedImage::initial_bytes(const Variable& variable) const {
  return initial_bytes_.at(static_cast<std::size_t>(&variable - build_.variables.data()));
}

}  // namespace warpdiff::detail
