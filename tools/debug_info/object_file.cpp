#include "tools/debug_info/object_file.hpp"

#include <gelf.h>

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include <warpdiff/error.hpp>

namespace warpdiff::detail {
namespace {

/// The debug information is in the file or nowhere. libdwfl's own search would ask debuginfod.
int find_no_debug_file(Dwfl_Module* /*module*/, void** /*user_data*/, const char* /*name*/,
                       Dwarf_Addr /*base*/, const char* /*file*/, const char* /*debug_link*/,
                       GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

constexpr Dwfl_Callbacks callbacks{.find_debuginfo = find_no_debug_file,
                                   .section_address = dwfl_offline_section_address};

GElf_Shdr header_of(Elf_Scn* section) {
  GElf_Shdr header{};
  gelf_getshdr(section, &header);
  return header;
}

std::vector<Elf_Scn*> sections_of(Elf* elf) {
  std::vector<Elf_Scn*> sections;
  for (Elf_Scn* next = elf_nextscn(elf, nullptr); next != nullptr; next = elf_nextscn(elf, next)) {
    sections.push_back(next);
  }
  return sections;
}

std::string_view section_name(Elf* elf, std::size_t section_index) {
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  const char* name = elf_strptr(elf, names, header_of(elf_getscn(elf, section_index)).sh_name);
  return name == nullptr ? "" : name;
}

bool stays_writable(Elf* elf, std::size_t section_index) {
  // Constants that hold addresses are writable only while the loader fills those in.
  return (header_of(elf_getscn(elf, section_index)).sh_flags & SHF_WRITE) != 0 &&
         !section_name(elf, section_index).starts_with(".data.rel.ro");
}

std::vector<GElf_Shdr> code_sections(Elf* elf) {
  std::vector<GElf_Shdr> headers;
  for (Elf_Scn* section : sections_of(elf)) {
    const GElf_Shdr header = header_of(section);
    if ((header.sh_flags & SHF_EXECINSTR) != 0) {
      headers.push_back(header);
    }
  }
  return headers;
}

/// The linker leaves the lines of a discarded function in the table, at addresses near 0.
bool starts_kept_code(Dwarf_Line* line, const std::vector<GElf_Shdr>& code) {
  Dwarf_Addr address = 0;
  bool is_end = false;
  if (dwarf_lineaddr(line, &address) != 0 || dwarf_lineendsequence(line, &is_end) != 0 || is_end) {
    return false;
  }
  return std::ranges::any_of(
      code, [&](const GElf_Shdr& section) { return address - section.sh_addr < section.sh_size; });
}

}  // namespace

ObjectFile::ObjectFile(std::filesystem::path path)
    : path_(std::move(path)), session_(dwfl_begin(&callbacks)) {
  module_ = dwfl_report_offline(session_.get(), path_.c_str(), path_.c_str(), -1);
  if (module_ != nullptr && dwfl_report_end(session_.get(), nullptr, nullptr) == 0) {
    elf_ = dwfl_module_getelf(module_, &bias_);
  }
  if (elf_ == nullptr) {
    throw Error(fmt::format("cannot read {}: {}", path_.string(), dwfl_errmsg(-1)));
  }
  read_symbols();
}

void ObjectFile::read_symbols() {
  const int count = dwfl_module_getsymtab(module_);
  for (int index = 0; index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    GElf_Word section = SHN_UNDEF;
    const char* name =
        dwfl_module_getsym_info(module_, index, &symbol, &address, &section, nullptr, nullptr);
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (name == nullptr) {
      continue;
    }
    if (section == SHN_UNDEF) {
      undefined_.insert(name);
    } else if (type == STT_FUNC || type == STT_OBJECT) {
      symbols_.push_back({.name = name,
                          .address = address - bias_,
                          .size = symbol.st_size,
                          .is_function = type == STT_FUNC,
                          .is_writable = stays_writable(elf_, section),
                          .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                          .section = section_name(elf_, section)});
    }
  }
}

std::vector<Dwarf_Die> ObjectFile::units() const {
  std::vector<Dwarf_Die> units;
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = nullptr;
  while ((unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr) {
    units.push_back(*unit);
  }
  return units;
}

std::set<std::uint64_t> ObjectFile::relocated_addresses() const {
  std::set<std::uint64_t> addresses;
  for (Elf_Scn* section : sections_of(elf_)) {
    if (header_of(section).sh_type != SHT_RELA) {
      continue;
    }
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Rela relocation{};
    for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
      addresses.insert(relocation.r_offset);
    }
  }
  return addresses;
}

std::set<std::string> ObjectFile::files_with_code() const {
  const std::vector<GElf_Shdr> code = code_sections(elf_);
  std::set<std::string_view> files;
  for (Dwarf_Die unit : units()) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(&unit, &lines, &count) != 0) {
      continue;
    }
    for (std::size_t index = 0; index < count; ++index) {
      Dwarf_Line* line = dwarf_onesrcline(lines, index);
      const char* file = dwarf_linesrc(line, nullptr, nullptr);
      if (file != nullptr && starts_kept_code(line, code)) {
        files.insert(file);
      }
    }
  }
  return {files.begin(), files.end()};
}

}  // namespace warpdiff::detail
