#include "harness/cudart/gtest_spy.hpp"

#include <atomic>
#include <cstdlib>
#include <optional>

#include "core/findings/phrases.hpp"
#include "core/os/elf/elf_file.hpp"
#include "core/os/loaded_file.hpp"

namespace warpdiff::detail::harness {
namespace {

std::atomic<bool> is_gtest_destroyed = false;

struct GtestFunctions {
  Address get_instance = 0;
  Address current_test_info = 0;
  /// False if GoogleTest was built with another standard library or ABI.
  bool has_same_strings = false;
};

GtestFunctions find_gtest_in(const LoadedFile& file) {
  GtestFunctions found;
  const std::optional<ElfFile> elf = ElfFile::try_open(file.path);
  for (const ElfSymbol& symbol : elf ? elf->symbols() : std::vector<ElfSymbol>()) {
    if (symbol.name == "_ZN7testing8UnitTest11GetInstanceEv") {
      found.get_instance = file.bias + symbol.address;
    } else if (symbol.name == "_ZNK7testing8UnitTest17current_test_infoEv") {
      found.current_test_info = file.bias + symbol.address;
    } else if (symbol.name.starts_with("_ZN7testing") &&
               symbol.name.find("cxx11") != std::string_view::npos) {
      found.has_same_strings = true;
    }
  }
  return found;
}

}  // namespace

GtestSpy::GtestSpy() {
  const std::vector<LoadedFile> files = LoadedFile::all();
  for (const LoadedFile& file : files) {
    if (&file != &files.front() && !base_name(file.path).starts_with("libgtest")) {
      continue;
    }
    const GtestFunctions found = find_gtest_in(file);
    if (found.get_instance != 0 && found.current_test_info != 0 && found.has_same_strings) {
      unit_test_ = pointer_at<void*()>(found.get_instance)();
      current_test_info_ = pointer_at<const TestInfo*(void*)>(found.current_test_info);
      // Handlers run in reverse order, so this one runs just before the instance's destructor.
      static_cast<void>(std::atexit([] { is_gtest_destroyed = true; }));
      return;
    }
  }
}

std::string GtestSpy::running_test() const {
  const TestInfo* test =
      unit_test_ == nullptr || is_gtest_destroyed ? nullptr : current_test_info_(unit_test_);
  return test == nullptr ? "" : test->suite + "." + test->name;
}

}  // namespace warpdiff::detail::harness
