#include "core/os/loaded_file.hpp"

#include <link.h>

#include <algorithm>
#include <span>

namespace warpdiff::detail {
namespace {

LoadedFile loaded_file(const dl_phdr_info& info) {
  // The loader leaves the main program's name empty.
  LoadedFile file{*info.dlpi_name == '\0' ? "/proc/self/exe" : info.dlpi_name, info.dlpi_addr};
  for (const Elf64_Phdr& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD) {
      file.segments.push_back({file.bias + segment.p_vaddr, segment.p_memsz});
      file.code = (segment.p_flags & PF_X) != 0 ? file.segments.back() : file.code;
    }
  }
  return file;
}

/// Calls `visit` with each loaded file, until `visit` returns true.
template <class Visit>
void visit_loaded_files(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        return (*static_cast<Visit*>(data))(loaded_file(*info)) ? 1 : 0;
      },
      &visit);
}

}  // namespace

std::vector<LoadedFile> LoadedFile::all() {
  std::vector<LoadedFile> files;
  visit_loaded_files([&](LoadedFile file) {
    files.push_back(std::move(file));
    return false;
  });
  return files;
}

std::optional<LoadedFile> LoadedFile::holding(Address address) {
  std::optional<LoadedFile> found;
  visit_loaded_files([&](LoadedFile file) {
    if (file.contains(address)) {
      found = std::move(file);
    }
    return found.has_value();
  });
  return found;
}

bool LoadedFile::contains(Address address) const {
  return std::ranges::any_of(segments, [&](AddressRange range) { return range.contains(address); });
}

}  // namespace warpdiff::detail
