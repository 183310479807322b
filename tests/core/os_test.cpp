// Files, child processes, and the reader of ELF and DWARF.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/os/elf/dwarf.hpp"
#include "core/os/files.hpp"
#include "core/os/loaded_file.hpp"
#include "core/os/process.hpp"

namespace warpdiff::detail::inline core {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

TEST(Files, ReadBackWhatWasLastWritten) {
  const ScratchFolder scratch;
  const std::filesystem::path path = scratch.path() / "file";
  write_text(path, "a longer text");
  write_text(path, "ab");
  EXPECT_EQ(read_text(path), "ab");
  replace_file(path, Bytes{1, 0, 2});
  EXPECT_THAT(read_bytes(path), ElementsAre(1, 0, 2));
  EXPECT_THAT(read_plain_file(path, 3), ElementsAre(1, 0, 2));
  EXPECT_THAT([&] { read_plain_file(path, 2); },
              ThrowsMessage<std::runtime_error>(HasSubstr("too large")));
  EXPECT_THAT([&] { read_text(scratch.path()); },
              ThrowsMessage<Error>(HasSubstr(scratch.path().string() + ": Is a directory")));
}

TEST(Files, APlainFileThatUnderstatesItsSizeStaysWithinTheLimit) {
  EXPECT_LE(read_plain_file("/proc/self/status", 8).size(), 8U);
}

TEST(Files, AFailedReplacementLeavesNoTemporaryFile) {
  const ScratchFolder scratch;
  std::filesystem::create_directory(scratch.path() / "folder");
  EXPECT_THROW(replace_file(scratch.path() / "folder", Bytes{1}), std::system_error);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(scratch.path())), 1);
}

TEST(Files, ReadAPipeOfUnknownLength) {
  EXPECT_EQ(run_tool({"head", "-c", "100000", "/dev/zero"}, "/"), std::string(100000, '\0'));
}

TEST(Files, SplitLinesOfEitherKind) {
  EXPECT_THAT(split_lines("\xEF\xBB\xBFone\r\n\nthree"), ElementsAre("one", "", "three"));
}

TEST(Process, PassesArgumentsAsTheyAreAndReportsFailure) {
  EXPECT_EQ(run_tool({"echo", "$HOME `x` *"}, "/"), "$HOME `x` *\n");
  EXPECT_THROW(run_tool({"false"}, "/"), ToolFailure);
  EXPECT_THAT([] { run_tool({"/no/such/compiler"}, "/"); },
              ThrowsMessage<Error>(HasSubstr("cannot run /no/such/compiler")));
}

TEST(Process, SplitsWordsAsAShell) {
  EXPECT_THAT(split_as_shell(R"( 'a b'c "d 'e\"" f\ g '' $HOME)"),
              testing::FieldsAre(ElementsAre("a bc", "d 'e\"", "f g", "", "$HOME"), false));
  EXPECT_THAT(split_as_shell("a 'b c"), testing::FieldsAre(ElementsAre("a", "b c"), true));
}

extern "C" [[gnu::noinline]] Address os_test_return_address() {
  return address_of(__builtin_return_address(0));
}

constexpr int inlined_line = __LINE__ + 2;
[[gnu::always_inline]] inline Address inlined_caller() {
  return os_test_return_address();
}

TEST(Elf, FindsTheProgramsOwnSymbol) {
  const auto function = reinterpret_cast<Address>(&os_test_return_address);
  const LoadedFile program = LoadedFile::holding(function).value_or(LoadedFile{});
  EXPECT_EQ(program.path, LoadedFile::all().front().path);
  EXPECT_TRUE(program.code.contains(function));
  EXPECT_FALSE(LoadedFile::holding(0));

  const ElfFile file(program.path);
  const std::vector<ElfSymbol> symbols = file.symbols();
  const auto symbol = std::ranges::find(symbols, "os_test_return_address", &ElfSymbol::name);
  ASSERT_NE(symbol, symbols.end());
  EXPECT_EQ(program.bias + symbol->address, function);
  EXPECT_TRUE(file.section(".text").value_or(AddressRange{}).contains(symbol->address));
  EXPECT_FALSE(has_nvcc_kernels(program.path));
}

TEST(Elf, OpensOnlyElfFiles) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "text", "not ELF");
  EXPECT_FALSE(ElfFile::try_open(scratch.path() / "text"));
  EXPECT_FALSE(ElfFile::try_open(scratch.path() / "absent"));
}

TEST(Dwarf, GivesTheInlinedCallsOfAnAddress) {
  const int line = __LINE__ + 1;
  const Address site = inlined_caller();
  const LoadedFile program = LoadedFile::all().front();
  const Symbolizer symbolizer{ElfFile(program.path)};
  EXPECT_THAT(
      symbolizer.frames_at(site - program.bias),
      ElementsAre(
          testing::FieldsAre(EndsWith("os_test.cpp"), inlined_line, testing::_, "inlined_caller"),
          testing::FieldsAre(EndsWith("os_test.cpp"), line, testing::_, "TestBody")));
  EXPECT_THAT(symbolizer.frames_at(1), IsEmpty());
}

}  // namespace
}  // namespace warpdiff::detail::inline core
