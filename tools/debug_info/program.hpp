#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/elf/elf_file.hpp"
#include "tools/debug_info/debug_index.hpp"
#include "tools/debug_info/type_reader.hpp"

namespace warpdiff::detail {

/// What g++ made of the source in one pass: the host object or the emulator image.
class Program {
 public:
  /// Throws Error for a file that cannot be read.
  explicit Program(const std::filesystem::path& path);

  [[nodiscard]] const ElfFile& file() const { return file_; }
  [[nodiscard]] const std::vector<ElfSymbol>& symbols() const { return symbols_; }
  /// Null if the file defines no function of that symbol.
  [[nodiscard]] const ElfSymbol* find_function(std::string_view symbol) const;
  /// Throws Error if the function has no debug information.
  std::vector<TypedName> parameters_of(const ElfSymbol& function);
  /// Null if the object has no debug information, or is the compiler's own.
  const Type* type_of(const ElfSymbol& object);

 private:
  const Type* type_of_constant(const ElfSymbol& object);

  ElfFile file_;
  std::vector<ElfSymbol> symbols_ = file_.symbols();
  DebugIndex index_;
  TypeReader types_;
  std::map<std::string_view, const ElfSymbol*> functions_;
};

/// A function that declares a `struct WarpdiffSelf`: a kernel or a type_anchor.
struct MarkedFunction {
  /// Its function_name().
  std::string name;
  /// Null if the compiler kept only inlined copies.
  const ElfSymbol* symbol = nullptr;
};

/// In order of name.
std::vector<MarkedFunction> marked_functions(const Program& host);

}  // namespace warpdiff::detail
