#include "tools/debug_info/debug_info.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <warpdiff/error.hpp>

#include "core/model/demangled_names.hpp"
#include "core/os/elf/dwarf.hpp"
#include "tests/tools/debug_info/fixture_files.hpp"
#include "tools/debug_info/outputs.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::ThrowsMessage;

PassOutputs outputs_with(const std::string& host_object) {
  return {.host_object = fixture_path(host_object),
          .emulator_image = fixture_path("emulator.so"),
          .ptx = fixture_text("kernels.ptx"),
          .ptxas_logs = {{75, fixture_text("ptxas.log")}}};
}

template <class Item>
const Item& named(const std::vector<Item>& items, const std::string& name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  if (found == items.end()) {
    throw std::out_of_range("nothing is called " + name);
  }
  return *found;
}

/// Such as "8: .id i2@0 .text u1x4@4": the size, then path, kind, size, count and offset of each.
std::string summary(const Layout& layout) {
  constexpr std::array kinds{"i", "u", "half", "bf", "f", "f", "ptr", "raw"};
  std::string text = fmt::format("{}:", layout.size);
  for (const Field& field : layout.fields) {
    text += field.path.empty() ? " " : " " + field.path + " ";
    text += field.to_const ? "const-" : "";
    text += fmt::format("{}{}", kinds.at(static_cast<std::size_t>(field.scalar)), field.size);
    text += field.count == 1 ? "" : fmt::format("x{}", field.count);
    text += field.bits == 0xff ? "" : fmt::format("&{:02x}", field.bits);
    text += fmt::format("@{}", field.offset);
  }
  return text;
}

/// The parameter is the host object: unoptimised with DWARF 5, or optimised with DWARF 4.
class DebugInfo : public testing::TestWithParam<const char*> {
 protected:
  DebugInfo() { read_debug_info(outputs_with(GetParam()), build); }

  [[nodiscard]] const Kernel& kernel(const std::string& name) const {
    return named(build.kernels, name);
  }

  [[nodiscard]] const ElementDescription* element(const std::string& type) const {
    const auto found = std::ranges::find_if(
        build.elements, [&](const ElementDescription& each) { return each.layout.name == type; });
    return found == build.elements.end() ? nullptr : &*found;
  }

  Build build;
};

INSTANTIATE_TEST_SUITE_P(Hosts, DebugInfo, testing::Values("host.o", "host_optimised.o"));

TEST_P(DebugInfo, MatchesKernelsAcrossCompilers) {
  struct Case {
    std::string name;
    std::string display_name;
    std::string parameters;
  };
  const std::vector<Case> cases{
      {"warpdiff::detail::functor_kernel<(anonymous namespace)::Fill>((anonymous namespace)::Fill)",
       "Fill", "Fill functor;"},
      {"warpdiff::detail::functor_kernel<Scale<unsigned long, 3> >(Scale<unsigned long, 3>)",
       "Scale<unsigned long, 3>", "Scale<unsigned long, 3> functor;"},
      {"(anonymous namespace)::hidden((anonymous namespace)::Fill)", "hidden", "Fill #1;"},
      {"outer::internal(int*)", "outer::internal", "int* out;"},
      {"plain", "plain", "int* out;"},
      {"overloaded(int, int*)", "overloaded", "int value;int* out;"},
      {"overloaded(float, float*)", "overloaded", "float value;float* out;"},
      {"tagged[abi:tag]()", "tagged", ""},
      {"variadic<>(char)", "variadic<>", "char first;"},
      {"variadic<int, double>(char, int, double)", "variadic<int, double>",
       "char first;int #2;double #3;"},
      {"constrained<int>(int)", "constrained<int>", "int #1;"},
      {"apply<&(twice(int))>(int*)", "apply<&twice>", "int* out;"},
  };
  std::set<std::string> gpu_symbols;
  std::set<std::uint64_t> addresses;
  for (const Case& expected : cases) {
    SCOPED_TRACE(expected.name);
    const Kernel& found = kernel(expected.name);
    EXPECT_EQ(found.problem, "");
    EXPECT_EQ(found.display_name, expected.display_name);
    EXPECT_EQ(found.is_functor, expected.name.starts_with("warpdiff::"));
    EXPECT_THAT(found.layout_conflicts, IsEmpty());
    EXPECT_EQ(found.code_hash.size(), 32U);
    EXPECT_GE(found.emulator_address, 0x10000000U);
    std::string parameters;
    for (const Parameter& parameter : found.parameters) {
      parameters += parameter.layout.name + " " + parameter.name + ";";
    }
    EXPECT_EQ(parameters, expected.parameters);
    gpu_symbols.insert(found.gpu_symbol);
    addresses.insert(found.emulator_address);
  }
  EXPECT_EQ(gpu_symbols.size(), cases.size());
  EXPECT_EQ(addresses.size(), cases.size());
  EXPECT_EQ(kernel("overloaded(float, float*)").gpu_symbol, "_Z10overloadedfPf");
}

TEST_P(DebugInfo, MatchesAKernelWhoseNameIsVeryLong) {
  const auto found = std::ranges::find_if(
      build.kernels, [](const Kernel& each) { return each.name.size() > 1024; });
  ASSERT_NE(found, build.kernels.end());
  EXPECT_EQ(found->problem, "");
  EXPECT_TRUE(found->is_functor);
}

TEST_P(DebugInfo, GivesAProblemInPlaceOfAGuess) {
  EXPECT_THAT(kernel("twins(long, char)").problem, HasSubstr("cannot be told apart"));
  EXPECT_THAT(kernel("twins(long, short)").problem, HasSubstr("cannot be told apart"));
  EXPECT_THAT(kernel("unseen_by_nvcc()").problem, HasSubstr("nvcc's output has no such kernel"));
  EXPECT_THAT(kernel("recounted(int)").problem, HasSubstr("1 on the host and 2 on the device"));
  EXPECT_THAT(build.kernels, Contains(testing::Field(&Kernel::problem, HasSubstr("a lambda"))));
}

TEST_P(DebugInfo, FlattensTypes) {
  const std::map<std::string, std::string> cases{
      {"unsigned long", "8: u8@0"},
      {"const char*", "8: const-ptr8@0"},
      {"int[2][3]", "24: [0] i4x3@0 [1] i4x3@12"},
      {"Empty", "1:"},
      {"Aliased", "1: .letter i1@0"},
      {"Derived", "16: .id i2@0 .weight f8@8"},
      {"Scalars",
       "24: .flag u1@0 .colour i1@1 .big u8@8 .half half2@16 .pair.x bf2@20 .pair.y bf2@22"},
      {"Arrays",
       "36: .grid[0] f4x3@0 .grid[1] f4x3@12 .bases[0].id i2@24 .bases[1].id i2@26 .one[0] i4@28 "
       ".text u1x4@32"},
      {"Bits", "4: .low raw1&07@0 .wide raw1&e0@0 .wide raw1x2@1 .wide raw1&01@3"},
      {"Overlay", "16: raw1x2@0 raw1x8@8"},
      {"Pointers",
       "40: .in const-ptr8@0 .out ptr8@8 .call const-ptr8@16 .alias ptr8@24 .rows const-ptr8@32"},
      {"Virtual", "16: ._vptr ptr8@0 .state i4@8"},
      {"HoldsUnknown", "24: .unknown raw1x16@0 .last i4@16"},
      {"Huge", "2400000: .points f4x200000@0 .records raw1x1600000@800000"},
      {"outer::Mesh::Vertex",
       "32: .position.x f4@0 .position.y f4@4 .position.z f4@8 .phase.real f8@16 .phase.imag "
       "f8@24"},
  };
  for (const auto& [type, expected] : cases) {
    SCOPED_TRACE(type);
    const ElementDescription* found = element(type);
    EXPECT_EQ(found == nullptr ? "absent" : summary(found->layout), expected);
    EXPECT_FALSE(found != nullptr && found->conflict);
  }
  EXPECT_EQ(element("DefinedElsewhere"), nullptr);
  EXPECT_EQ(element("Local"), nullptr);
  EXPECT_EQ(summary(kernel("take<__half2>(__half2)").parameters.at(0).layout),
            "4: .x half2@0 .y half2@2");
}

TEST_P(DebugInfo, FindsLayoutConflicts) {
  const std::map<std::string, std::string> cases{
      {"take<Grown>(Grown)", "Grown 4 8: member `extra` exists only on the device"},
      {"take<Swapped>(Swapped)",
       "Swapped 8 8: member `first` is at offset 0 on the host and 4 on the device"},
      {"take<Retyped>(Retyped)",
       "Retyped 4 4: member `value` is an integer on the host and a float on the device"},
      {"take<Aligned>(Aligned)",
       "Aligned 4 8: parameter `value` is 4 bytes on the host and 8 on the device"},
      {"take<Widened>(Widened)",
       "Widened 8 4: member `size.n` is 8 bytes on the host and 4 on the device"},
      {"take<Variant>(Variant)",
       "long 8 4: member `index` is 8 bytes on the host and 4 on the device"},
      {"take<Node*>(Node*)",
       "Swapped 8 8: member `first` is at offset 0 on the host and 4 on the device"},
      {"take<OnlyNvcc>(OnlyNvcc)",
       "OnlyNvcc 4 8: parameter `value` is 4 bytes on the host and 8 on the device"},
      {"by_typedef(long)", "long 8 4: parameter `n` is 8 bytes on the host and 4 on the device"},
      {"by_pointer(long const*)",
       "long 8 4: what parameter `table` points to is 8 bytes on the host and 4 on the device"},
      {"take<Harmless>(Harmless)", ""},
      {"take<Ring>(Ring)", ""},
      {"take<Empty>(Empty)", ""},
  };
  for (const auto& [name, expected] : cases) {
    std::string found = kernel(name).problem;
    for (const LayoutConflict& conflict : kernel(name).layout_conflicts) {
      found += fmt::format("{} {} {}: {}", conflict.type, conflict.host_size, conflict.device_size,
                           conflict.difference);
    }
    EXPECT_EQ(found, expected) << name;
  }

  const ElementDescription& grown =
      named(build.elements, "warpdiff::detail::type_anchor<Grown>(Grown*)");
  EXPECT_EQ(grown.conflict.value_or(LayoutConflict{}).device_size, 8U);
}

TEST_P(DebugInfo, ListsTheUsersVariables) {
  std::vector<std::string> found;
  for (const Variable& variable : build.variables) {
    found.push_back(fmt::format("{} {} of {}{}{}{}", variable.name, variable.size,
                                variable.element.name, variable.writable ? ", writable" : "",
                                variable.holds_addresses ? ", addresses" : "",
                                variable.gpu_symbol.empty() ? ", not on the GPU" : ""));
  }
  EXPECT_THAT(found,
              testing::UnorderedElementsAre(
                  "counter 4 of int, writable", "weights 16 of float", "table 6 of short",
                  "records 10 of Base, writable", "calls 4 of int, writable",
                  "calls 8 of double, writable", "link_to_counter 8 of int*, writable, addresses",
                  "steps 12 of float", "Primes::values 16 of int, not on the GPU"));
}

TEST_P(DebugInfo, OrdersAKernelsVariablesByFirstUse) {
  std::vector<std::string> names;
  for (const std::size_t index : kernel("uses_variables(int*)").variables) {
    names.push_back(build.variables.at(index).name);
  }
  EXPECT_THAT(names, ElementsAre("table", "records", "weights", "calls", "link_to_counter", "calls",
                                 "steps", "counter"));
  EXPECT_THAT(kernel("plain").variables, IsEmpty());
}

TEST_P(DebugInfo, ReadsResources) {
  const Kernel& bounded = kernel("bounded(int*)");
  EXPECT_EQ(bounded.max_threads, 128);
  EXPECT_EQ(bounded.resources.at(75).static_shared_bytes, 400U);
  EXPECT_GT(bounded.resources.at(75).registers, 0);
  EXPECT_EQ(kernel("plain").max_threads, 0);
  ASSERT_EQ(build.functions.size(), 1U);
  EXPECT_GE(build.functions[0].frame_bytes, 32 * sizeof(int));
  EXPECT_GT(build.functions[0].emulator_bytes, 0U);
  EXPECT_GE(build.functions[0].emulator_address, 0x10000000U);
}

TEST(FilesWithCode, LeavesOutThoseOfDiscardedFunctions) {
  const std::set<std::string> files = files_with_code(ElfFile(fixture_path("emulator.so")));
  EXPECT_THAT(files, Contains(EndsWith("fixtures/kernels.cu")));
  EXPECT_THAT(files, Not(Contains(EndsWith("host_only.hpp"))));
}

TEST(ReadDebugInfo, NamesAFileThatItCannotRead) {
  for (const std::string name : {"absent.o", "kernels.ptx"}) {
    Build build;
    EXPECT_THAT([&] { read_debug_info(outputs_with(name), build); },
                ThrowsMessage<Error>(HasSubstr(name)));
  }
}

TEST(PtxasLog, KeepsEachFigureWithItsFunction) {
  const ResourceTable table = parse_ptxas_log(R"(
ptxas warning : For profile sm_75 adjusting per thread register count of 8 to 24 registers
ptxas info    : Compiling entry function 'first' for 'sm_75'
ptxas info    : Function properties for first
    128 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 62 registers, used 1 barriers, 256 bytes cumulative stack size, 64 bytes smem
ptxas info    : Function properties for helper
    40 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
ptxas info    : Compiling entry function 'second' for 'sm_75'
ptxas info    : Function properties for helper
    32 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 4 registers, 352 bytes cmem[0]
)");
  EXPECT_THAT(table.at("first"), testing::FieldsAre(62, 64U, 128U));
  EXPECT_THAT(table.at("second"), testing::FieldsAre(4, 0U, 0U));
  EXPECT_THAT(table.at("helper"), testing::FieldsAre(0, 0U, 40U));
}

TEST(MatchFunctions, IgnoresParametersOnlyWhereThePairingIsUnique) {
  using enum Match::Outcome;
  std::vector<Match::Outcome> outcomes;
  for (const Match& match :
       match_functions({"a(int)", "a(long)", "b(int)", "b(char)", "c(int)", "d()"},
                       {"a(int)", "a(short)", "b(long)", "c(char)", "c(long)"})) {
    outcomes.push_back(match.outcome);
  }
  EXPECT_THAT(outcomes, ElementsAre(found, found, ambiguous, ambiguous, ambiguous, missing));
}

TEST(Spelling, ChangesWholeWordsOnly) {
  EXPECT_EQ(readable("Pair<long long int, Box<short unsigned int> >"),
            "Pair<long long, Box<unsigned short>>");
  EXPECT_EQ(readable("Box<oblong int_type>"), "Box<oblong int_type>");
  EXPECT_EQ(without_parameters("run<(Mode)1>(void (*)(int), int)"), "run<(Mode)1>");
}

}  // namespace
}  // namespace warpdiff::detail::tools
