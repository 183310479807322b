#include "core/os/elf/dwarf.hpp"

#include <algorithm>
#include <filesystem>

namespace warpdiff::detail::inline core {
namespace {

std::string_view text_or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

/// The linker leaves the lines of a discarded function in the line table, at addresses near 0.
bool starts_kept_code(Dwarf_Line* line, const std::vector<AddressRange>& code) {
  Dwarf_Addr address = 0;
  bool is_end = false;
  if (dwarf_lineaddr(line, &address) != 0 || dwarf_lineendsequence(line, &is_end) != 0 || is_end) {
    return false;
  }
  return std::ranges::any_of(code, [&](AddressRange range) { return range.contains(address); });
}

/// Whether the compiler wrote this constructor or assignment. Such a function has its class's line,
/// which would confuse a report. Lambdas are marked artificial too, but do not count.
bool is_implicit_copy(const Die& function) {
  return function.has(DW_AT_defaulted) ||
         (function.has(DW_AT_artificial) && !function.name().starts_with("operator()"));
}

/// A path that a unit gives, which may be relative to the folder that it was compiled in.
std::string path_in(Dwarf_Die& unit, const char* path) {
  Dwarf_Attribute folder;
  const std::filesystem::path base =
      text_or_empty(dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &folder)));
  return path != nullptr ? base / path : "";
}

/// The line table's place for an address.
Frame place_of(Address address, Dwarf_Die& unit) {
  Frame frame;
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
    frame.file = path_in(unit, dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &frame.line);
    dwarf_linecol(line, &frame.column);
  }
  return frame;
}

/// The place from which an inlined function was called.
Frame place_of_call(const Die& inlined, Dwarf_Die& unit) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  const std::size_t file = inlined.number(DW_AT_call_file).value_or(0);
  return {path_in(unit, dwarf_filesrc(files, file, nullptr, nullptr)),
          static_cast<int>(inlined.number(DW_AT_call_line).value_or(0)),
          static_cast<int>(inlined.number(DW_AT_call_column).value_or(0))};
}

/// Appends the inlined functions that hold an address, outermost first.
void find_inlined(const Die& scope, Address address, std::vector<Die>& chain) {
  for (const Die& child : scope.children()) {
    const int tag = child.tag();
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(child.raw(), address) == 1) {
      if (tag == DW_TAG_inlined_subroutine) {
        chain.push_back(child);
      }
      find_inlined(child, address, chain);
    }
  }
}

}  // namespace

std::string_view Die::name() const {
  return text_or_empty(dwarf_diename(&die_));
}

Die::Children Die::children() const {
  return Children(*this);
}

bool Die::has(unsigned attribute) const {
  return dwarf_hasattr_integrate(&die_, attribute) != 0;
}

std::optional<std::uint64_t> Die::number(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die_, attribute, &found), &value) != 0) {
    return std::nullopt;
  }
  return value;
}

std::optional<Die> Die::reference(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Die target;
  if (dwarf_formref_die(dwarf_attr_integrate(&die_, attribute, &found), &target) == nullptr) {
    return std::nullopt;
  }
  return Die(target);
}

std::vector<AddressRange> Die::code_ranges() const {
  std::vector<AddressRange> ranges;
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  std::ptrdiff_t next = 0;
  while ((next = dwarf_ranges(&die_, next, &base, &begin, &end)) > 0) {
    ranges.push_back({begin, end > begin ? end - begin : 0});
  }
  return ranges;
}

std::optional<Address> Die::static_address() const {
  // Testing the first byte avoids decoding the location of every local variable.
  Dwarf_Attribute location;
  Dwarf_Block bytes;
  if (dwarf_formblock(dwarf_attr(&die_, DW_AT_location, &location), &bytes) != 0 ||
      bytes.length == 0 || bytes.data[0] != DW_OP_addr) {
    return std::nullopt;
  }
  Dwarf_Op* operations = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) {
    return std::nullopt;
  }
  return operations->number;
}

std::vector<Die> compilation_units(const ElfFile& file) {
  std::vector<Die> units;
  Dwarf* dwarf = file.dwarf();
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf != nullptr &&
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    units.emplace_back(root);
  }
  return units;
}

std::set<std::string> files_with_code(const ElfFile& file) {
  const std::vector<AddressRange> code = file.code_sections();
  std::set<std::string_view> paths;
  for (const Die& unit : compilation_units(file)) {
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(unit.raw(), &lines, &count) != 0) {
      continue;
    }
    for (std::size_t index = 0; index < count; ++index) {
      Dwarf_Line* line = dwarf_onesrcline(lines, index);
      const char* path = dwarf_linesrc(line, nullptr, nullptr);
      if (path != nullptr && starts_kept_code(line, code)) {
        paths.insert(path);
      }
    }
  }
  return {paths.begin(), paths.end()};
}

// libdw has its own search by address, but that misses functions in namespaces and local classes.
void Symbolizer::add_functions(const Die& scope, FunctionTable& table) {
  for (const Die& child : scope.children()) {
    if (child.tag() == DW_TAG_subprogram) {
      const std::vector<AddressRange> ranges = child.code_ranges();
      for (const AddressRange range : ranges) {
        // The linker gives the address 0 or 1 to a function that it discards.
        if (ranges.front().begin > 1) {
          table.emplace_back(range, child);
        }
      }
    }
    add_functions(child, table);
  }
}

std::vector<Frame> Symbolizer::frames_at(Address return_address) const {
  const std::scoped_lock lock(mutex_);
  if (!functions_) {
    functions_.emplace();
    for (const Die& unit : compilation_units(file_)) {
      add_functions(unit, *functions_);
    }
  }
  const Address address = return_address - 1;
  const auto found = std::ranges::find_if(
      *functions_, [&](const auto& function) { return function.first.contains(address); });
  if (found == functions_->end()) {
    return {};
  }
  const Die& function = found->second;
  Dwarf_Die unit;
  dwarf_diecu(function.raw(), &unit, nullptr, nullptr);
  std::vector<Die> chain{function};
  find_inlined(function, address, chain);

  std::vector<Frame> frames;
  for (Frame frame = place_of(address, unit); !chain.empty(); chain.pop_back()) {
    frame.function = chain.back().name();
    if (!is_implicit_copy(chain.back())) {
      frames.push_back(frame);
    }
    frame = place_of_call(chain.back(), unit);
  }
  return frames;
}

}  // namespace warpdiff::detail::inline core
