#include "emu/source/symbolizer.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

namespace warpdiff::detail {
namespace {

template <class Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0;
       status = dwarf_siblingof(&child, &child)) {
    visit(child);
  }
}

int number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return static_cast<int>(value);
}

std::string text_or_empty(const char* text) {
  return text == nullptr ? "" : text;
}

/// A constructor or assignment that the compiler wrote has its class's line, which tells nothing.
/// A lambda is marked artificial too.
bool is_implicit_copy(Dwarf_Die& function, const std::string& name) {
  return dwarf_hasattr_integrate(&function, DW_AT_defaulted) != 0 ||
         (dwarf_hasattr_integrate(&function, DW_AT_artificial) != 0 &&
          !name.starts_with("operator()"));
}

/// Where an inlined function was called from.
Frame call_of(Dwarf_Die& inlined, Dwarf_Die& unit) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  const auto file = static_cast<std::size_t>(number_of(inlined, DW_AT_call_file));
  return {text_or_empty(dwarf_filesrc(files, file, nullptr, nullptr)),
          number_of(inlined, DW_AT_call_line), number_of(inlined, DW_AT_call_column)};
}

/// Appends the inlined functions that hold an address, outermost first.
void find_inlined(Dwarf_Die& scope, Dwarf_Addr address, std::vector<Dwarf_Die>& chain) {
  for_each_child(scope, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
        dwarf_haspc(&child, address) == 1) {
      if (tag == DW_TAG_inlined_subroutine) {
        chain.push_back(child);
      }
      find_inlined(child, address, chain);
    }
  });
}

class DebugInfo {
 public:
  explicit DebugInfo(int descriptor) : dwarf_(dwarf_begin(descriptor, DWARF_C_READ), dwarf_end) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    while (dwarf_ &&
           dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
      collect_functions(root);
    }
  }

  std::vector<Frame> frames_at(Dwarf_Addr address) {
    const auto function = std::ranges::find_if(
        functions_, [&](Dwarf_Die& die) { return dwarf_haspc(&die, address) == 1; });
    if (function == functions_.end()) {
      return {};
    }
    Dwarf_Die unit;
    dwarf_diecu(&*function, &unit, nullptr, nullptr);
    std::vector<Dwarf_Die> chain{*function};
    find_inlined(*function, address, chain);

    Frame frame;
    if (Dwarf_Line* line = dwarf_getsrc_die(&unit, address)) {
      frame.file = text_or_empty(dwarf_linesrc(line, nullptr, nullptr));
      dwarf_lineno(line, &frame.line);
      dwarf_linecol(line, &frame.column);
    }
    std::vector<Frame> frames;
    for (; !chain.empty(); chain.pop_back()) {
      frame.function = text_or_empty(dwarf_diename(&chain.back()));
      if (!is_implicit_copy(chain.back(), frame.function)) {
        frames.push_back(frame);
      }
      frame = call_of(chain.back(), unit);
    }
    return frames;
  }

 private:
  /// libdw's own search does not look into namespaces and local classes. Functions that the linker
  /// discarded have the address 0.
  void collect_functions(Dwarf_Die& scope) {
    for_each_child(scope, [&](Dwarf_Die& child) {
      Dwarf_Addr base = 0;
      Dwarf_Addr begin = 0;
      Dwarf_Addr end = 0;
      if (dwarf_tag(&child) == DW_TAG_subprogram &&
          dwarf_ranges(&child, 0, &base, &begin, &end) > 0 && begin > 1) {
        functions_.push_back(child);
      }
      collect_functions(child);
    });
  }

  std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf_;
  std::vector<Dwarf_Die> functions_;
};

}  // namespace

std::vector<Frame> frames_at(const LoadedImage& image, CodeAddress site) {
  if (!image.code().contains(site - 1)) {
    return {};
  }
  return frames_in(image.descriptor(), image.linked(site));
}

std::vector<Frame> frames_in(int descriptor, std::uint64_t linked_site) {
  static std::mutex mutex;
  static auto& opened = *new std::map<int, DebugInfo>;
  const std::scoped_lock lock(mutex);
  DebugInfo& info = opened.try_emplace(descriptor, descriptor).first->second;
  return info.frames_at(linked_site - 1);
}

}  // namespace warpdiff::detail
