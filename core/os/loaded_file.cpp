#include "core/os/loaded_file.hpp"

#include <link.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <span>

namespace warpdiff::detail::inline core {
namespace {

int add_loaded_file(dl_phdr_info* info, std::size_t /*size*/, void* files) {
  // The loader leaves the main program's name empty.
  LoadedFile file{*info->dlpi_name == '\0' ? "/proc/self/exe" : info->dlpi_name, info->dlpi_addr};
  for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD) {
      file.segments.push_back({file.bias + segment.p_vaddr, segment.p_memsz});
      file.code = (segment.p_flags & PF_X) != 0 ? file.segments.back() : file.code;
    }
  }
  static_cast<std::vector<LoadedFile>*>(files)->push_back(std::move(file));
  return 0;
}

}  // namespace

std::vector<LoadedFile> LoadedFile::all() {
  std::vector<LoadedFile> files;
  dl_iterate_phdr(add_loaded_file, &files);
  return files;
}

std::optional<LoadedFile> LoadedFile::holding(Address address) {
  for (const LoadedFile& file : all()) {
    if (file.contains(address)) {
      return file;
    }
  }
  return std::nullopt;
}

std::string LoadedFile::name_at(Address address) {
  const std::optional<LoadedFile> file = holding(address);
  const bool is_library = file && file->path != all().front().path;
  return is_library ? std::filesystem::path(file->path).filename() : program_invocation_short_name;
}

bool LoadedFile::contains(Address address) const {
  return std::ranges::any_of(segments, [&](AddressRange range) { return range.contains(address); });
}

}  // namespace warpdiff::detail::inline core
