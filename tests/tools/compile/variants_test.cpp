// The builds that experiments run: which there are, and making one with nvcc.

#include "tools/compile/options.hpp"

#include <gmock/gmock.h>

#include <list>

#include "harness/explain/explain.hpp"

namespace warpdiff::detail::tools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::vector<std::string> described_variants(const Arguments& options) {
  std::vector<std::string> lines;
  for (const Variant& variant : variants_of(options)) {
    std::string& line = lines.emplace_back(to_string(variant.cause) + ":");
    for (const std::string& option : variant.options) {
      line += " " + option;
    }
  }
  return lines;
}

TEST(Variants, EachUndoesOneThing) {
  EXPECT_THAT(described_variants({}),
              ElementsAre("fma_contraction: -fmad=false", "optimization: -G"));
  EXPECT_THAT(described_variants({"--fmad", "false", "--ftz=true", "-G"}),
              ElementsAre("flush_to_zero: --fmad false -G -ftz=false",
                          "optimization: --fmad false --ftz=true"));
  EXPECT_THAT(described_variants({"--use_fast_math"}),
              ElementsAre("fma_contraction: --use_fast_math -fmad=false",
                          "flush_to_zero: --use_fast_math -ftz=false",
                          "fast_math:", "optimization: --use_fast_math -G"));
  EXPECT_THAT(
      described_variants({"-fmad=false", "-prec-div=false"}),
      ElementsAre("fast_math: -fmad=false", "optimization: -fmad=false -prec-div=false -G"));
}

TEST(Variants, TakeTheOriginalsPrivateNames) {
  EXPECT_EQ(harness::with_private_names_of(
                "_ZN21_INTERNAL_0123abcd_7922_GLOBAL__N__0123abcd_71vE",
                "a _ZN23_GLOBAL__N__ffffffff_551kEv, _ZN23_GLOBAL__N__ffffffff_551jEv _INTERNAL_"),
            "a _ZN22_GLOBAL__N__0123abcd_71kEv, _ZN22_GLOBAL__N__0123abcd_71jEv _INTERNAL_");
  EXPECT_EQ(harness::with_private_names_of("", "_GLOBAL__N__"), "_GLOBAL__N__");
}

/// Rebuilds are remembered for as long as the process lives, and so must these be.
const Image& image_with_source(const std::string& source,
                               const std::string& nvcc_version = NVCC_VERSION) {
  static std::list<Image> images;
  const Recipe recipe{.nvcc = NVCC_PATH,
                      .host_compiler = HOST_COMPILER_PATH,
                      .architecture = "80",
                      .source = Bytes(source.begin(), source.end()),
                      .variants = variants_of({})};
  return images.emplace_back(
      Image{.nvcc_version = nvcc_version,
            .builds = {{.architecture = 80, .cubins = {{80, {}}}, .recipe = recipe}}});
}

const Build& without_contraction(const Image& image) {
  const Build& build = image.builds.front();
  return harness::rebuild(image, build, build.recipe.variants.front(), 86);
}

constexpr const char* fusable = "__attribute__((global)) void k(float* p) { *p += p[1] * p[2]; }\n";

TEST(Variants, AreBuiltOnceFromThePreprocessedSource) {
  const Image& image = image_with_source(fusable);
  const Build& build = without_contraction(image);
  EXPECT_THAT(build.ptx, HasSubstr("mul.rn.f32"));
  EXPECT_THAT(build.ptx, Not(HasSubstr("fma.")));
  EXPECT_FALSE(build.cubins.at(0).code.empty());
  EXPECT_EQ(&without_contraction(image), &build);
}

TEST(Variants, SayWhyTheyCannotBeBuilt) {
  EXPECT_THAT([] { without_contraction(image_with_source(fusable, "9.2.148")); },
              ThrowsMessage<Error>(HasSubstr("is not of release 9.2")));
  EXPECT_THAT([] { without_contraction(image_with_source("nonsense\n")); },
              ThrowsMessage<Error>(HasSubstr("nvcc failed: variant.cup(1): error")));
}

}  // namespace
}  // namespace warpdiff::detail::tools
