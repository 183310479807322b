#include "tools/compile/settings.hpp"

#include <gmock/gmock.h>

#include "tools/compile/compile.hpp"
#include "tools/compile/options.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Settings settings_with(const std::string& lines) {
  return parse_settings(
      "cxx=g++\nnvcc=nvcc\nnvcc_host_compiler=g++\nnvcc_version=13.0.88\nobjcopy=objcopy\n"
      "public_includes=/i\nsupport=/s\nrecordings=/r\nhost_branches=FALSE\narchitecture=80\n" +
      lines);
}

TEST(Settings, SortOptionsByThePassesThatTheyAreFor) {
  const Settings settings = settings_with(
      "definition=WARPDIFF_EMULATOR\ndefinition=PAIR=1, 2\ninclude=/a b\ninclude=\n"
      "build_flags=SHELL:-O3 -Wall '-DNAME=\"x y\"'\n"
      "option=-fsanitize=address\noption=-Werror\noption=-Wa,-g\noption=SHELL:-isystem /sys\n"
      "nvcc_option=--define-macro=A\nnvcc_option=-U\nnvcc_option=B\nnvcc_option=-I/c\n"
      "nvcc_option=-Xptxas\nnvcc_option=-O1\nnvcc_option=--extended-lambda\n"
      "nvcc_option=--maxrregcount=32\nnvcc_option=-Xcompiler\nnvcc_option=-DONLY_NVCC\n");
  EXPECT_THAT(settings.options.preprocessor, ElementsAre("-DPAIR=1, 2", "-I/a b", "-DNAME=\"x y\"",
                                                         "-isystem/sys", "-DA", "-UB", "-I/c"));
  EXPECT_THAT(settings.options.host,
              ElementsAre("-O3", "-fsanitize=address", "-Wa,-g", "-fno-var-tracking"));
  EXPECT_THAT(settings.options.nvcc, ElementsAre("-Xptxas", "-O1", "--extended-lambda",
                                                 "--maxrregcount=32", "-Xcompiler", "-DONLY_NVCC"));
  EXPECT_EQ(ptxas_options(settings.options.nvcc), "-Xptxas=-O1 -maxrregcount=32 ");
}

TEST(Settings, SortALibrarysOptionsAsNvccWould) {
  const Settings settings = settings_with(
      "cuda_build_flags=SHELL:-O3 -DNDEBUG -arch=sm_90\noption=--coverage\noption=-lineinfo\n"
      "cuda_option=--coverage\ncuda_option=-Xcompiler=-fopenmp,-Wall,-DA\ncuda_option=-mavx\n"
      "cuda_option=SHELL:--diag-suppress 177\ncuda_option=-fmad=false\ncuda_option=-lcublas\n"
      "emulator=debug");
  EXPECT_THAT(settings.options.preprocessor, ElementsAre("-DA"));
  EXPECT_THAT(settings.options.host, ElementsAre("-O3", "--coverage", "-fopenmp", "-mavx", "-O0"));
  EXPECT_THAT(settings.options.nvcc,
              ElementsAre("-lineinfo", "--diag-suppress", "177", "-fmad=false"));
}

TEST(Settings, KnowEachWayToAskForRelocatableCode) {
  EXPECT_TRUE(settings_with("nvcc_option=-dc").options.relocatable);
  EXPECT_TRUE(
      settings_with("cuda_option=SHELL:--relocatable-device-code true").options.relocatable);
  EXPECT_FALSE(settings_with("nvcc_option=-rdc=true\nnvcc_option=-rdc=false").options.relocatable);
}

TEST(Settings, TakeNdebugFromTheTargetButNotFromTheBuildType) {
  EXPECT_THAT(settings_with("build_flags=SHELL:-O3 -DNDEBUG").options.preprocessor, ElementsAre());
  EXPECT_THAT(settings_with("definition=NDEBUG").options.preprocessor, ElementsAre("-DNDEBUG"));
}

TEST(Settings, ChooseAStandardOf17AtLeast) {
  EXPECT_EQ(settings_with("standard=98\nstandard=cxx_constexpr").options.standard, "-std=c++17");
  EXPECT_EQ(settings_with("option=-std=gnu++14").options.standard, "-std=c++17");
  EXPECT_EQ(settings_with("standard=14\nstandard=cuda_std_20").options.standard, "-std=c++20");
  EXPECT_EQ(settings_with("option=-std=gnu++2b").options.standard, "-std=c++20");
  EXPECT_EQ(settings_with("standard=23").options.standard, "-std=c++20");
  EXPECT_EQ(settings_with("nvcc_option=--std\nnvcc_option=c++20").options.standard, "-std=c++20");
}

TEST(Settings, OrderArchitecturesByNumber) {
  std::vector<std::string> names;
  for (const Architecture& architecture :
       settings_with("architecture=100\narchitecture=90a\narchitecture=90").architectures) {
    names.push_back(architecture.name);
  }
  EXPECT_THAT(names, ElementsAre("80", "90a", "100"));
}

TEST(Settings, RefuseOptionsThatCannotBeHonoured) {
  EXPECT_THAT([] { settings_with("nvcc_option=-arch=sm_90"); },
              ThrowsMessage<Error>(HasSubstr("ARCHITECTURES")));
  EXPECT_THAT([] { settings_with("emulator=quick"); },
              ThrowsMessage<Error>(HasSubstr("checked, debug or fast")));
  EXPECT_THAT([] { settings_with("nvcc_option=-I"); },
              ThrowsMessage<Error>(HasSubstr("-I needs a value")));
}

TEST(Options, SplitForwardedValuesAtCommasAndThenAsAShell) {
  EXPECT_THAT(forwarded_words(R"(-Wall,-O2 -DA='"b c"',,)"),
              ElementsAre("-Wall", "-O2", R"(-DA="b c")"));
}

TEST(Options, GiveTheMacrosThatNvccDefinesForThem) {
  EXPECT_THAT(option_macros({"--device-debug", "-Xptxas", "-G", "--expt-relaxed-constexpr"}),
              ElementsAre("-D__CUDACC_DEBUG__", "-D__CUDACC_RELAXED_CONSTEXPR__"));
}

TEST(Depfile, KeepsOddPaths) {
  const std::set<std::string> paths = {"/a b/c.h", "/#1/$x.h", "/d:e.h"};
  EXPECT_EQ(parse_depfile("host: /a\\ b/c.h \\\n /\\#1/$$x.h /d:e.h\n"), paths);
  EXPECT_EQ(parse_depfile(format_depfile("/out/host.o", paths)), paths);
}

}  // namespace
}  // namespace warpdiff::detail::tools
