#pragma once

#include <elfutils/libdwfl.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace warpdiff::detail {

/// A function or data object that a file defines.
struct Symbol {
  std::string_view name;
  std::uint64_t address = 0;
  std::size_t size = 0;
  bool is_function = false;
  /// It lies in a section that stays writable once the file is loaded.
  bool is_writable = false;
  /// Other objects cannot refer to it.
  bool is_local = false;
  std::string_view section;
};

/// An ELF object or shared object. All its addresses are those of its debug information: as linked
/// for a shared object, and made up, with every section apart, for a relocatable one.
class ObjectFile {
 public:
  /// Throws Error if the file is missing or is not ELF.
  explicit ObjectFile(std::filesystem::path path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Their names live as long as this object.
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
  /// Those that it refers to and does not define.
  [[nodiscard]] const std::set<std::string_view>& undefined() const { return undefined_; }
  /// The roots of the debug information. A file that holds no code may have none.
  [[nodiscard]] std::vector<Dwarf_Die> units() const;
  /// The places in a shared object where the loader writes an address.
  [[nodiscard]] std::set<std::uint64_t> relocated_addresses() const;
  /// The sources of the code that the linker kept.
  [[nodiscard]] std::set<std::string> files_with_code() const;

 private:
  struct SessionEnd {
    void operator()(Dwfl* session) const { dwfl_end(session); }
  };

  void read_symbols();

  std::filesystem::path path_;
  std::unique_ptr<Dwfl, SessionEnd> session_;
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  /// What libdwfl adds to the file's own addresses.
  Dwarf_Addr bias_ = 0;
  std::vector<Symbol> symbols_;
  std::set<std::string_view> undefined_;
};

}  // namespace warpdiff::detail
