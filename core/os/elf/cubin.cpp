#include "core/os/elf/cubin.hpp"

#include <gelf.h>

#include <cstring>
#include <memory>
#include <string_view>

namespace warpdiff::detail::inline core {
namespace {

/// A record of the section .nv.info that gives one number about one function.
struct FunctionAttribute {
  /// In this format, `value_bytes` more bytes follow the first four. In all others, none do.
  static constexpr std::uint8_t sized_format = 4;
  static constexpr std::size_t header_bytes = 4;
  static constexpr std::uint8_t frame_size = 0x11;
  static constexpr std::uint8_t register_count = 0x2f;

  std::uint8_t format;
  std::uint8_t name;
  std::uint16_t value_bytes;
  std::uint32_t symbol;
  std::uint32_t value;
};

/// From sm_90 on, a kernel's shared memory section starts with the part that the system reserves.
constexpr int first_architecture_with_reserve = 90;
constexpr std::size_t reserve_bytes = 1024;

std::string_view string_in(Elf* elf, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text == nullptr ? "" : text;
}

std::string symbol_name(Elf* elf, std::size_t table, std::uint32_t index) {
  Elf_Scn* const section = elf_getscn(elf, table);
  GElf_Shdr header{};
  GElf_Sym symbol{};
  if (gelf_getshdr(section, &header) == nullptr || index > INT32_MAX ||
      gelf_getsym(elf_getdata(section, nullptr), static_cast<int>(index), &symbol) == nullptr) {
    return {};
  }
  return std::string(string_in(elf, header.sh_link, symbol.st_name));
}

/// The index of the symbol table. In the cubins of CUDA 12.2, the link of .nv.info does not give
/// it.
std::size_t symbol_table_of(Elf* elf) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    if (GElf_Shdr header{};
        gelf_getshdr(section, &header) != nullptr && header.sh_type == SHT_SYMTAB) {
      return elf_ndxscn(section);
    }
  }
  return 0;
}

void read_attributes(Elf* elf, Elf_Scn* section, std::size_t symbols,
                     std::map<std::string, Resources>& functions) {
  const Elf_Data* data = elf_rawdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) {
    return;
  }
  FunctionAttribute attribute{};
  for (std::size_t at = 0; at + sizeof attribute <= data->d_size;) {
    std::memcpy(&attribute, static_cast<const char*>(data->d_buf) + at, sizeof attribute);
    at += FunctionAttribute::header_bytes;
    if (attribute.format != FunctionAttribute::sized_format) {
      continue;
    }
    at += attribute.value_bytes;
    if (attribute.name == FunctionAttribute::register_count) {
      functions[symbol_name(elf, symbols, attribute.symbol)].registers =
          static_cast<std::uint8_t>(attribute.value);
    } else if (attribute.name == FunctionAttribute::frame_size) {
      functions[symbol_name(elf, symbols, attribute.symbol)].frame_bytes = attribute.value;
    }
  }
}

}  // namespace

std::map<std::string, Resources> read_resources(const Cubin& cubin) {
  constexpr std::string_view shared_prefix = ".nv.shared.";
  // libelf may write to the memory that it is given.
  std::string copy(cubin.code.begin(), cubin.code.end());
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(copy.data(), copy.size()), elf_end);
  std::map<std::string, Resources> functions;
  std::size_t names = 0;
  if (!elf || elf_getshdrstrndx(elf.get(), &names) != 0) {
    return functions;
  }
  const std::size_t reserved =
      cubin.architecture >= first_architecture_with_reserve ? reserve_bytes : 0;
  for (Elf_Scn* section = elf_nextscn(elf.get(), nullptr); section != nullptr;
       section = elf_nextscn(elf.get(), section)) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    const std::string_view name = string_in(elf.get(), names, header.sh_name);
    if (name == ".nv.info") {
      read_attributes(elf.get(), section, symbol_table_of(elf.get()), functions);
    } else if (name.starts_with(shared_prefix) && header.sh_size > reserved) {
      functions[std::string(name.substr(shared_prefix.size()))].static_shared_bytes =
          header.sh_size - reserved;
    }
  }
  return functions;
}

}  // namespace warpdiff::detail::inline core
