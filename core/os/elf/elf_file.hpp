#pragma once

// warpdiff's one reader of ELF files, on top of elfutils. dwarf.hpp reads their debug information.
// This folder is a library of its own, because warpdiff-worker must run where elfutils is missing.

#include <elfutils/libdwfl.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "core/model/address_space.hpp"
#include "core/model/contents.hpp"

namespace warpdiff::detail::inline core {

/// A function or data object that a file defines. The names live as long as the ElfFile.
struct ElfSymbol {
  std::string_view name;
  Address address = 0;
  std::size_t size = 0;
  bool is_function = false;
  /// True if the symbol's section stays writable once the file is loaded.
  bool is_writable = false;
  /// True if other object files cannot refer to the symbol.
  bool is_local = false;
  std::string_view section;
};

/// An object file, shared library or program. Not thread-safe. All addresses agree with the debug
/// information, even in an object file, whose sections are given made-up addresses.
class ElfFile {
 public:
  /// Throws Error if the file is missing or is not ELF.
  explicit ElfFile(const std::filesystem::path& path);
  /// Returns nothing if the file is missing or is not ELF.
  static std::optional<ElfFile> try_open(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::vector<ElfSymbol> symbols() const;
  /// The symbols that the file refers to and does not define.
  [[nodiscard]] std::set<std::string_view> undefined_symbols() const;
  /// The addresses of the section with this name, if there is one.
  [[nodiscard]] std::optional<AddressRange> section(std::string_view name) const;
  [[nodiscard]] std::vector<AddressRange> code_sections() const;
  /// The file's bytes at these addresses. Empty unless they lie within one section.
  [[nodiscard]] ByteView bytes_at(AddressRange range) const;
  /// The places in a shared library where the loader writes an address.
  [[nodiscard]] std::set<Address> relocated_addresses() const;
  /// libdw's handle on the debug information, or null if the file has none.
  [[nodiscard]] Dwarf* dwarf() const;

 private:
  ElfFile() = default;
  bool open(const std::filesystem::path& path);

  std::filesystem::path path_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  /// The offset that libdwfl adds to the file's own addresses.
  Dwarf_Addr bias_ = 0;
};

/// Whether a program or shared library holds device code that nvcc built.
bool has_nvcc_kernels(const std::filesystem::path& path);

/// Blanks the headers of a shared library's symbol table and debug sections. The library still
/// loads, but a debugger finds no function or line in it, and so sets no breakpoint there.
Bytes without_symbols(Bytes library);

}  // namespace warpdiff::detail::inline core
