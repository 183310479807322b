#include "core/os/elf/elf_file.hpp"

#include <fmt/format.h>
#include <gelf.h>

#include <cstring>

#include <warpdiff/error.hpp>

namespace warpdiff::detail::inline core {
namespace {

/// Turns off the search for separate debug files, for which libdwfl would ask a debuginfod server.
int find_no_debug_file(Dwfl_Module* /*module*/, void** /*user_data*/, const char* /*name*/,
                       Dwarf_Addr /*base*/, const char* /*file*/, const char* /*debug_link*/,
                       GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

constexpr Dwfl_Callbacks callbacks{.find_debuginfo = find_no_debug_file,
                                   .section_address = dwfl_offline_section_address};

struct ElfSection {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header{};
  std::string_view name;
};

ElfSection section_at(Elf* elf, std::size_t index) {
  ElfSection section{elf_getscn(elf, index)};
  gelf_getshdr(section.handle, &section.header);
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  const char* name = elf_strptr(elf, names, section.header.sh_name);
  section.name = name == nullptr ? "" : name;
  return section;
}

std::vector<ElfSection> sections_of(Elf* elf) {
  std::vector<ElfSection> sections;
  for (Elf_Scn* next = elf_nextscn(elf, nullptr); next != nullptr; next = elf_nextscn(elf, next)) {
    sections.push_back(section_at(elf, elf_ndxscn(next)));
  }
  return sections;
}

bool stays_writable(const ElfSection& section) {
  // Constants that hold addresses are writable only while the loader fills the addresses in.
  return (section.header.sh_flags & SHF_WRITE) != 0 && !section.name.starts_with(".data.rel.ro");
}

struct SymbolTableEntry {
  const char* name = nullptr;
  GElf_Sym symbol{};
  GElf_Addr address = 0;
  GElf_Word section = SHN_UNDEF;
};

std::vector<SymbolTableEntry> symbol_table(Dwfl_Module* module) {
  std::vector<SymbolTableEntry> table;
  const int count = dwfl_module_getsymtab(module);
  for (int index = 0; index < count; ++index) {
    SymbolTableEntry entry;
    entry.name = dwfl_module_getsym_info(module, index, &entry.symbol, &entry.address,
                                         &entry.section, nullptr, nullptr);
    if (entry.name != nullptr) {
      table.push_back(entry);
    }
  }
  return table;
}

}  // namespace

ElfFile::ElfFile(const std::filesystem::path& path) {
  if (!open(path)) {
    throw Error(fmt::format("cannot read {}: {}", path.string(), dwfl_errmsg(-1)));
  }
}

std::optional<ElfFile> ElfFile::try_open(const std::filesystem::path& path) {
  ElfFile file;
  return file.open(path) ? std::optional(std::move(file)) : std::nullopt;
}

bool ElfFile::open(const std::filesystem::path& path) {
  path_ = path;
  session_.reset(dwfl_begin(&callbacks));
  module_ = dwfl_report_offline(session_.get(), path.c_str(), path.c_str(), -1);
  if (module_ != nullptr && dwfl_report_end(session_.get(), nullptr, nullptr) == 0) {
    elf_ = dwfl_module_getelf(module_, &bias_);
  }
  return elf_ != nullptr;
}

std::vector<ElfSymbol> ElfFile::symbols() const {
  std::vector<ElfSymbol> symbols;
  for (const SymbolTableEntry& entry : symbol_table(module_)) {
    const int type = GELF_ST_TYPE(entry.symbol.st_info);
    if (entry.section != SHN_UNDEF && (type == STT_FUNC || type == STT_OBJECT)) {
      const ElfSection section = section_at(elf_, entry.section);
      symbols.push_back({.name = entry.name,
                         .address = entry.address - bias_,
                         .size = entry.symbol.st_size,
                         .is_function = type == STT_FUNC,
                         .is_writable = stays_writable(section),
                         .is_local = GELF_ST_BIND(entry.symbol.st_info) == STB_LOCAL,
                         .section = section.name});
    }
  }
  return symbols;
}

std::set<std::string_view> ElfFile::undefined_symbols() const {
  std::set<std::string_view> names;
  for (const SymbolTableEntry& entry : symbol_table(module_)) {
    if (entry.section == SHN_UNDEF) {
      names.insert(entry.name);
    }
  }
  return names;
}

std::optional<AddressRange> ElfFile::section(std::string_view name) const {
  for (const ElfSection& section : sections_of(elf_)) {
    if (section.name == name) {
      return AddressRange{section.header.sh_addr, section.header.sh_size};
    }
  }
  return std::nullopt;
}

std::vector<AddressRange> ElfFile::code_sections() const {
  std::vector<AddressRange> ranges;
  for (const ElfSection& section : sections_of(elf_)) {
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) {
      ranges.push_back({section.header.sh_addr, section.header.sh_size});
    }
  }
  return ranges;
}

ByteView ElfFile::bytes_at(AddressRange range) const {
  for (const ElfSection& section : sections_of(elf_)) {
    const AddressRange whole{section.header.sh_addr, section.header.sh_size};
    if (section.header.sh_type == SHT_PROGBITS && whole.contains(range.begin) &&
        range.end() <= whole.end()) {
      const auto* bytes =
          static_cast<const std::uint8_t*>(elf_getdata(section.handle, nullptr)->d_buf);
      return {bytes + (range.begin - whole.begin), range.size};
    }
  }
  return {};
}

std::set<Address> ElfFile::relocated_addresses() const {
  std::set<Address> addresses;
  for (const ElfSection& section : sections_of(elf_)) {
    if (section.header.sh_type != SHT_RELA) {
      continue;
    }
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    GElf_Rela relocation{};
    for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
      addresses.insert(relocation.r_offset);
    }
  }
  return addresses;
}

Dwarf* ElfFile::dwarf() const {
  Dwarf_Addr bias = 0;
  return dwfl_module_getdwarf(module_, &bias);
}

bool has_nvcc_kernels(const std::filesystem::path& path) {
  const std::optional<ElfFile> file = ElfFile::try_open(path);
  return file && file->section(".nv_fatbin");
}

Bytes without_symbols(Bytes library) {
  Elf64_Ehdr file{};
  std::memcpy(&file, library.data(), sizeof file);
  for (std::size_t index = 0; index < file.e_shnum; ++index) {
    std::uint8_t* const header = &library.at(file.e_shoff + index * file.e_shentsize);
    Elf64_Shdr section{};
    std::memcpy(&section, header, sizeof section);
    if ((section.sh_flags & SHF_ALLOC) == 0 && index != file.e_shstrndx) {
      std::memset(header, 0, sizeof section);
    }
  }
  return library;
}

}  // namespace warpdiff::detail::inline core
