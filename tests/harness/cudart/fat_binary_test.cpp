// Reads fat binaries that nvcc made from built_by_nvcc.cu, whole and damaged.

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <random>

#include "core/os/files.hpp"
#include "harness/context/nvcc_image.hpp"
#include "tests/device/mutation.hpp"

namespace warpdiff::detail::harness {
namespace {

using testing::HasSubstr;

Bytes fat_binary(const std::string& name) {
  return read_bytes(FAT_BINARIES "/" + name + ".fatbin");
}

Image image_of(const Bytes& bytes) {
  return make_image({.file = "app", .fat_binary = bytes, .kernel_symbols = {"_Z5storePi"}});
}

std::string problem_in(const Bytes& bytes) {
  return image_of(bytes).builds.at(0).kernels.back().problem;
}

TEST(FatBinary, GivesABuildForEachArchitectureThatHasPtx) {
  const Image image = image_of(fat_binary("lz4"));
  ASSERT_EQ(image.builds.size(), 2U);
  EXPECT_EQ(image.builds[0].architecture, 80);
  EXPECT_THAT(image.builds[1].ptx, HasSubstr(".target sm_90a"));
  // The cubins of CUDA 12 do not record it.
  EXPECT_THAT(image.nvcc_version, testing::StartsWith(CUDART_VERSION >= 13000 ? NVCC_VERSION : ""));
  for (const Build& build : image.builds) {
    ASSERT_EQ(build.kernels.size(), 1U);
    const Kernel& kernel = build.kernels[0];
    EXPECT_EQ(kernel.display_name, "store");
    EXPECT_EQ(kernel.problem, "");
    ASSERT_EQ(build.cubins.size(), 1U);
    EXPECT_GT(kernel.resources.at(build.architecture).registers, 0);
    EXPECT_EQ(kernel.resources.at(build.architecture).static_shared_bytes, 400U);
  }
}

TEST(FatBinary, HoldsTheSamePtxHoweverItIsCompressed) {
  const Build plain = image_of(fat_binary("plain")).builds.at(0);
  EXPECT_EQ(image_of(fat_binary("lz4")).builds.at(0).ptx, plain.ptx);
  const Build without_cubin = image_of(fat_binary("default")).builds.at(0);
  EXPECT_EQ(without_cubin.ptx, plain.ptx);
  EXPECT_TRUE(without_cubin.cubins.empty());
  EXPECT_EQ(without_cubin.kernels.at(0).resources.at(80).static_shared_bytes, 400U);
}

TEST(FatBinary, SaysWhatIsWrongWithIt) {
  const Bytes whole = fat_binary("default");
  const auto with_byte = [&](std::size_t offset, std::uint8_t value) {
    Bytes bytes = whole;
    bytes.at(offset) = value;
    return bytes;
  };
  EXPECT_THAT(problem_in({whole.begin(), whole.end() - 1}), HasSubstr("cut short"));
  EXPECT_THAT(problem_in(with_byte(0, 0)), HasSubstr("does not start as a fat binary does"));
  EXPECT_THAT(problem_in(with_byte(4, 2)), HasSubstr("has version 0x2"));
  // The first entry's kind, and then its size once decompressed.
  EXPECT_THAT(problem_in(with_byte(16, 8)), HasSubstr("app has no PTX for the kernel; build it"));
  EXPECT_THAT(problem_in(with_byte(74, 1)), HasSubstr("cannot be decompressed"));
}

TEST(FatBinary, SurvivesAnyDamage) {
  std::mt19937 random(1);
  for (const char* name : {"plain", "lz4", "default"}) {
    const Bytes whole = fat_binary(name);
    int refused = 0;
    for (int round = 0; round < 1000; ++round) {
      const Image image = image_of(device::mutate(whole, random));
      const auto& kernels = image.builds.at(0).kernels;
      const auto kernel = std::ranges::find(kernels, "_Z5storePi", &Kernel::gpu_symbol);
      ASSERT_NE(kernel, kernels.end());
      refused += kernel->problem.empty() ? 0 : 1;
    }
    EXPECT_GT(refused, 200) << name;
  }
}

}  // namespace
}  // namespace warpdiff::detail::harness
