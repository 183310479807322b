#include "harness/cudart/loaded_file.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <unistd.h>

#include <memory>
#include <string_view>

namespace warpdiff::detail {
namespace {

/// Calls `visit(elf, section, header, name)` for each section of a file, if it can be read.
template <class Visit>
void for_each_section(const std::string& path, Visit visit) {
  elf_version(EV_CURRENT);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return;
  }
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr),
                                                elf_end);
  std::size_t names = 0;
  elf_getshdrstrndx(elf.get(), &names);
  for (Elf_Scn* section = elf_nextscn(elf.get(), nullptr); section != nullptr;
       section = elf_nextscn(elf.get(), section)) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (const char* name = elf_strptr(elf.get(), names, header.sh_name)) {
      visit(elf.get(), section, header, std::string_view(name));
    }
  }
  close(descriptor);
}

int add_loaded_file(dl_phdr_info* info, std::size_t /*size*/, void* files) {
  LoadedFile file{*info->dlpi_name == '\0' ? "/proc/self/exe" : info->dlpi_name, info->dlpi_addr};
  for (std::size_t index = 0; index < info->dlpi_phnum; ++index) {
    const Elf64_Phdr& segment = info->dlpi_phdr[index];
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      file.code = {file.bias + segment.p_vaddr, segment.p_memsz};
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

bool LoadedFile::has_nvcc_kernels() const {
  bool found = false;
  for_each_section(path,
                   [&](Elf* /*elf*/, Elf_Scn* /*section*/, const GElf_Shdr& /*header*/,
                       std::string_view name) { found = found || name == ".nvFatBinSegment"; });
  return found;
}

std::map<std::string, Address> LoadedFile::functions() const {
  std::map<std::string, Address> functions;
  for_each_section(
      path, [&](Elf* elf, Elf_Scn* section, const GElf_Shdr& header, std::string_view name) {
        Elf_Data* const table = name == ".symtab" ? elf_getdata(section, nullptr) : nullptr;
        GElf_Sym symbol{};
        for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
          if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF) {
            functions[elf_strptr(elf, header.sh_link, symbol.st_name)] = bias + symbol.st_value;
          }
        }
      });
  return functions;
}

}  // namespace warpdiff::detail
