// How `warpdiff run` reads nvcc's command line, and what its cache notices.

#include <future>

#include "core/model/options.hpp"
#include "tests/tools/command/command.hpp"
#include "tools/command/build.hpp"

namespace warpdiff::detail::tools {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* scale_source = R"(
#include "factor.h"
__device__ int scaled(int value);
__global__ void scale(int* value) { *value = scaled(*value) * FACTOR + OFFSET; }
void launch_scale(int* value) { scale<<<1, 1>>>(value); }
)";

constexpr const char* main_source = R"(
#include <cuda_runtime.h>
#include <cstdio>
void launch_scale(int* value);
int main(int, char** arguments) {
  int value = 5;
  int* copy = nullptr;
  cudaMalloc(&copy, sizeof(int));
  cudaMemcpy(copy, &value, sizeof(int), cudaMemcpyHostToDevice);
  launch_scale(copy);
  cudaMemcpy(&value, copy, sizeof(int), cudaMemcpyDeviceToHost);
  cudaFree(copy);
  std::printf("%d for <%s> <%s>\n", value, arguments[1], arguments[2]);
}
)";

constexpr const char* print_source = R"(
#include <stdio.h>
#include "word.h"
int main(void) { puts("the word is " WORD); }
)";

TEST_F(Command, SortsAnNvccCommandLine) {
  write("a.cu", "");
  write("b.cpp", "");
  const BuildRequest request = parse_build_request({"-O3",
                                                    "-I/one,/two",
                                                    "-gencode",
                                                    "arch=compute_86,code=[sm_86,sm_89]",
                                                    "-arch=sm_90a",
                                                    "-o",
                                                    "app.o",
                                                    "--use_fast_math",
                                                    folder / "a.cu",
                                                    "-diag-suppress",
                                                    "177",
                                                    "-Xcompiler",
                                                    "-Wall,-fopenmp",
                                                    "-lcudart",
                                                    "-lm",
                                                    "-L",
                                                    "/lib",
                                                    "-lineinfo",
                                                    "-DN=1,2",
                                                    folder / "b.cpp"});
  EXPECT_THAT(request.sources, ElementsAre(testing::FieldsAre(folder / "a.cu", Language::cuda),
                                           testing::FieldsAre(folder / "b.cpp", Language::cpp)));
  EXPECT_THAT(request.architectures, ElementsAre("86", "90a"));
  EXPECT_THAT(request.options.preprocessor, ElementsAre("-I/one", "-I/two", "-DN=1,2"));
  EXPECT_THAT(request.options.nvcc,
              ElementsAre("--use_fast_math", "-diag-suppress", "177", "-lineinfo"));
  EXPECT_THAT(request.options.host, ElementsAre("-O3", "-fopenmp"));
  EXPECT_THAT(request.options.library_folders, ElementsAre("/lib"));
  EXPECT_THAT(request.options.link_inputs, ElementsAre("-lm"));
  EXPECT_EQ(parse_build_request({"-x", "cu", folder / "b.cpp"}).sources[0].language,
            Language::cuda);
  EXPECT_THAT(parse_build_request({"-Xcompiler", "-isystem", "-Xcompiler", "/sys", folder / "a.cu"})
                  .options.preprocessor,
              ElementsAre("-isystem/sys"));
}

TEST_F(Command, ReadsOptionsFilesAndDropsOptionsAboutOutputs) {
  write("a.cu", "");
  write("inner.rsp", "\xef\xbb\xbf-DINNER\r\n-MD -MT a.o -MF a.o.d\r\n");
  write("outer.rsp", "-I \"/my headers\" -optf inner.rsp\n-c a.cu -arch=all -Xcompiler -MMD,-MP");
  write("loop.rsp", "--options-file loop.rsp");
  const fs::path start = fs::current_path();
  fs::current_path(folder);
  const BuildRequest request = parse_build_request({"--options-file", "outer.rsp"});
  EXPECT_THROW(parse_build_request({"-optf=loop.rsp"}), Error);
  fs::current_path(start);
  EXPECT_THAT(request.options.preprocessor, ElementsAre("-I/my headers", "-DINNER"));
  EXPECT_THAT(request.options.nvcc, ElementsAre());
  EXPECT_THAT(request.options.host, ElementsAre());
  EXPECT_THAT(request.architectures, ElementsAre("80", "90"));
}

TEST(Toolkit, OfADistributionDoesNotPutTheCLibraryFirst) {
  EXPECT_THAT(toolkit_options({.toolkit_includes = {"/usr/include"}}),
              ElementsAre("-isystem", "/usr/include/cccl"));
}

TEST_F(Command, NamesTheUsersFileInAnErrorAndLeavesOnlyLocks) {
  write("broken.cu", "__global__ void kernel() { absent(); }");
  const Ended ended = warpdiff({"run", "broken.cu"});
  EXPECT_THAT(ended, ends_with(2, "broken.cu(1): error", "broken.cu\"."));
  EXPECT_THAT(ended.output, Not(HasSubstr("gpu_80")));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / "cache")) {
    EXPECT_TRUE(entry.is_directory() || entry.path().filename() == "lock") << entry;
  }
}

TEST_F(Command, BuildsOnlyASourceThatIsAddedAndInAnOlderStandardIfItMust) {
  write("main.c", "#include <stdio.h>\nint main(void) { puts(\"it ran\"); }");
  write("old.cpp", "void refuse() throw(int) {}");
  EXPECT_THAT(warpdiff({"run", "-std=c++14", "main.c"}), ends_with(3, "it ran"));
  const Ended added = warpdiff({"run", "-std=c++14", "old.cpp", "main.c"});
  EXPECT_THAT(added, ends_with(3, "building old.cpp", "it ran"));
  EXPECT_THAT(added.output, Not(HasSubstr("building main.c")));
}

TEST_F(Command, KeepsNothingOfABuildThatWasInterrupted) {
  write("a.cu", "__global__ void kernel() {}\nint main() { kernel<<<1, 1>>>(); }");
  // The compiler interrupts the command in the host pass, for which an nvcc build could stand in.
  write("bin/g++", R"(#!/bin/sh
case "$*" in *host.ii*) kill -TERM $PPID; exit 1 ;; esac
exec g++ "$@"
)");
  const fs::path tools = scratch.path() / "bin";
  fs::rename(folder / "bin", tools);
  fs::permissions(tools / "g++", fs::perms::owner_all);
  EXPECT_THAT(
      warpdiff({"run", "a.cu", "-ccbin", tools}, {"sh", "-c", R"("$@"; echo status $?)", "sh"})
          .output,
      testing::AllOf(HasSubstr("status 143"), Not(HasSubstr("nvcc built"))));
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / "cache")) {
    EXPECT_TRUE(entry.is_directory() || entry.path().filename() == "lock") << entry;
  }
}

TEST_F(Command, RefusesTheNvccOfAnotherMajorVersion) {
  write("a.cu", "");
  write("bin/nvcc", "#!/bin/sh\necho 'release 99.1, V99.1.2'\n");
  fs::permissions(folder / "bin/nvcc", fs::perms::owner_all);
  const std::string path = "PATH=" + (folder / "bin").string() + ":" + environment("PATH");
  EXPECT_THAT(warpdiff({"run", "a.cu"}, {path}), ends_with(2, "is of CUDA 99.1.2"));
  EXPECT_THAT(warpdiff({"doctor"}, {path}), ends_with(1, "BROKEN  toolkit"));
}

TEST_F(Command, SaysWhyItCannotBuild) {
  write("typo.cu", "int main() { return undeclared; }");
  write("no_main.c", "int unused;");
  EXPECT_THAT(warpdiff({"run"}), ends_with(2, "name a source"));
  EXPECT_THAT(warpdiff({"run", "absent.cu"}), ends_with(2, "there is no file absent.cu"));
  EXPECT_THAT(warpdiff({"run", "typo.cu", "100"}), ends_with(2, "`100`", "after --"));
  EXPECT_THAT(warpdiff({"run", "typo.cu", "-arch=best"}), ends_with(2, "`best` names no"));
  EXPECT_THAT(warpdiff({"run", "typo.cu", "--max-launches=-1"}),
              ends_with(2, "not a whole number"));
  EXPECT_THAT(warpdiff({"run", "typo.cu"}, {"WARPDIFF_GPU=on"}), ends_with(2, "WARPDIFF_GPU"));
  EXPECT_THAT(warpdiff({"run", "typo.cu"}, {"XDG_CACHE_HOME=typo.cu"}),
              ends_with(2, "cannot keep builds in"));
  EXPECT_THAT(warpdiff({"run", "typo.cu"}), ends_with(2, "typo.cu(1)", "\"undeclared\""));
  EXPECT_THAT(warpdiff({"run", "no_main.c"}), ends_with(2, "undefined reference to `main'"));
}

TEST_F(Command, BuildsSeveralSourcesAndAgainOnlyWhatChanged) {
  write("scale.cu", scale_source);
  write("scaled.cu", "__device__ int scaled(int value) { return value * 10; }");
  write("main.cpp", main_source);
  write("my headers/factor.h", "#define FACTOR 2");
  const Arguments words{"run",        "scale.cu",  "scaled.cu", "main.cpp", "-I",    "my headers",
                        "-DOFFSET=1", "-rdc=true", "--",        "a b",      "--help"};
  EXPECT_THAT(warpdiff(words), ends_with(0, "101 for <a b> <--help>"));
  EXPECT_THAT(warpdiff(words).output,
              testing::AllOf(HasSubstr("101 for"), Not(HasSubstr("building"))));

  write("my headers/factor.h", "#define FACTOR 3");
  const Ended changed = warpdiff(words, {"WARPDIFF_REPORT_DIR=reports"});
  EXPECT_THAT(changed, ends_with(0, "building scale.cu", "151 for"));
  EXPECT_THAT(changed.output, Not(HasSubstr("building scaled.cu")));

  EXPECT_THAT(warpdiff({"report", "reports", "--html", "out/a.html", "--sarif", "out/a.sarif",
                        "--junit", "out/a.xml"}),
              ends_with(0, "1 clean"));
  EXPECT_THAT(read_text(folder / "out/a.html"), HasSubstr("<html"));
  EXPECT_THAT(read_text(folder / "out/a.sarif"), HasSubstr("\"2.1.0\""));
  EXPECT_THAT(read_text(folder / "out/a.xml"), HasSubstr("<testcase"));
  EXPECT_THAT(warpdiff({"report", "reports", "--html", "/dev/full"}),
              ends_with(2, "cannot write /dev/full: No space left"));
}

TEST_F(Command, HasNvccBuildAllRelocatableCodeIfOneSourceNeedsIt) {
  write("scaled.cu", "__device__ int scaled(int value) { return value * 10; }");
  write("main.cu", R"(
#include <cstdio>
__device__ int scaled(int value);
template <class Body> __global__ void once(Body body) { body(); }
int main() { once<<<1, 1>>>([] __device__() { printf("it is %d\n", scaled(FROM_HEADER)); }); }
)");
  write("first.h", "constexpr int FROM_HEADER = 4;");
  const Arguments words{"run", "main.cu", "scaled.cu", "-rdc=true", "-include", "first.h"};
  EXPECT_THAT(warpdiff(words), ends_with(0, "nvcc built the relocatable", "it is 40"));
  EXPECT_THAT(warpdiff(words).output, Not(HasSubstr("building")));
  EXPECT_THAT(warpdiff(words, {"WARPDIFF_GPU=replay"}),
              ends_with(3, (folder / "recordings").string()));
}

TEST_F(Command, NeverRunsAnOldBuild) {
  write("print.c", print_source);
  write("second/word.h", "#define WORD \"one\"");
  const Arguments words{"run", "print.c", "-Ifirst", "-Isecond"};
  EXPECT_THAT(warpdiff(words), ends_with(3, "the word is one"));

  const fs::file_time_type written = fs::last_write_time(folder / "second/word.h");
  write("second/word.h", "#define WORD \"two\"");
  fs::last_write_time(folder / "second/word.h", written);
  EXPECT_THAT(warpdiff(words), ends_with(3, "the word is two"));

  write("first/word.h", "#error broken");
  EXPECT_THAT(warpdiff(words), ends_with(2, "broken"));
  write("first/word.h", "#define WORD CHOICE");
  EXPECT_THAT(warpdiff(join({words, {"-DCHOICE=\"a\""}})), ends_with(3, "the word is a"));
  EXPECT_THAT(warpdiff(join({words, {"-DCHOICE=\"b\""}})), ends_with(3, "the word is b"));

  for (const fs::directory_entry& file : fs::recursive_directory_iterator(folder / "cache")) {
    if (file.path().filename() == "print" || file.path().extension() == ".o") {
      fs::resize_file(file, 100);
    }
  }
  EXPECT_THAT(warpdiff(join({words, {"-DCHOICE=\"b\""}})), ends_with(3, "the word is b"));
}

TEST_F(Command, NoticesAHeaderThatASourceAskedFor) {
  write("print.c", print_source);
  write("word.h",
        "#if __has_include(\"late.h\")\n#define WORD \"late\"\n#else\n"
        "#define WORD \"early\"\n#endif");
  EXPECT_THAT(warpdiff({"run", "print.c"}), ends_with(3, "the word is early"));
  write("late.h", "");
  EXPECT_THAT(warpdiff({"run", "print.c"}), ends_with(3, "the word is late"));
}

TEST_F(Command, GivesBothCompilersTheSameMacros) {
  write("sum.cu", R"(
#include <cassert>
__global__ void add() { assert(A + B + C == 7); }
int main() { add<<<1, 1>>>(); return cudaDeviceSynchronize(); }
)");
  EXPECT_THAT(warpdiff({"run", "sum.cu", "-DA=1,B=2"}, {"NVCC_APPEND_FLAGS=-DC=4"}),
              ends_with(0, "clean"));
}

TEST_F(Command, KeepsItsStatusWhenItsMessagesMeetAFullDisk) {
  write("print.c", print_source);
  write("word.h", "#define WORD \"one\"");
  const Arguments to_full_disk{"sh", "-c", R"("$@" 2>/dev/full)", "sh"};
  EXPECT_THAT(warpdiff({"run", "print.c"}, to_full_disk), ends_with(3, "the word is one"));
  EXPECT_THAT(warpdiff({"run", "absent.c"}, to_full_disk), ends_with(2, ""));
}

TEST_F(Command, BuildsOnceForRunsThatStartTogether) {
  write("print.c", print_source);
  write("word.h", "#define WORD \"one\"");
  std::vector<std::future<Ended>> runs(4);
  for (std::future<Ended>& run : runs) {
    run = std::async(std::launch::async, [this] { return warpdiff({"run", "print.c"}); });
  }
  int builds = 0;
  for (std::future<Ended>& run : runs) {
    const Ended ended = run.get();
    EXPECT_THAT(ended, ends_with(3, "the word is one"));
    builds += ended.output.find("building") != std::string::npos ? 1 : 0;
  }
  EXPECT_EQ(builds, 1);
}

#ifdef BUILD_FOLDER
TEST_F(Command, WorksFromAPrefixThatWasMoved) {
  run_tool({CMAKE, "--install", BUILD_FOLDER, "--prefix", "first"}, folder);
  fs::rename(folder / "first", scratch.path() / "moved prefix");
  command = scratch.path() / "moved prefix/bin/warpdiff";
  write("one.cu", "__global__ void nothing() {}\nint main() { nothing<<<1, 1>>>(); }");
  EXPECT_THAT(warpdiff({"run", "one.cu"}), ends_with(0, "clean"));
  EXPECT_THAT(warpdiff({"doctor"}), ends_with(0, "moved prefix/bin/warpdiff-worker"));
  fs::remove_all(scratch.path() / "moved prefix/share");
  EXPECT_THAT(warpdiff({"run", "one.cu"}), ends_with(2, "is missing"));
}
#endif

}  // namespace
}  // namespace warpdiff::detail::tools
