#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/model/address_space.hpp"

namespace warpdiff::detail::inline core {

/// The program or one of its shared libraries, as the dynamic loader mapped it into this process.
/// To read the file's symbols or debug information, open `path` as an ElfFile.
struct LoadedFile {
  /// The files that are loaded now. The program comes first.
  static std::vector<LoadedFile> all();
  /// The file that has a segment at this address, if there is one.
  static std::optional<LoadedFile> holding(Address address);
  /// The name in messages of the library at this address, or else of the program.
  static std::string name_at(Address address);

  [[nodiscard]] bool contains(Address address) const;

  std::string path;
  /// An address in this process is the address in the file plus the bias.
  Address bias = 0;
  std::vector<AddressRange> segments;
  /// The executable segment. Empty if the file has none.
  AddressRange code;
};

}  // namespace warpdiff::detail::inline core
