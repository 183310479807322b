#include "core/model/image.hpp"

#include <gmock/gmock.h>

#include <typeinfo>

#include <warpdiff/error.hpp>

#include "core/model/names.hpp"

namespace warpdiff::detail::inline core {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Image sample_image() {
  const Layout layout{"Pair", 16, {{".p", Scalar::pointer, 8, 8, 1, 0xff, true}}};
  const LayoutConflict conflict{"Pair", 16, 12, "member `n` differs"};
  const Kernel kernel{.name = "run(Pair)",
                      .parameters = {{"pair", layout}},
                      .layout_conflicts = {conflict},
                      .emulator_address = 0x10000000,
                      .variables = {0},
                      .resources = {{90, {32, 1024, 64}}}};
  const Build build{.architecture = 90,
                    .cubins = {{90, {0, 1, 255}}},
                    .emulator = Bytes(100000, 7),
                    .kernels = {kernel},
                    .variables = {{.name = "table", .element = layout}},
                    .elements = {{"with", layout, conflict}, {"without", layout}}};
  return {.nvcc_version = "13.0.88",
          .builds = {build},
          .sources = {{"caf\xe9.cu", {"", std::string("not UTF-8: \xff\0", 13)}}}};
}

TEST(Image, SurvivesEncoding) {
  const Image image = sample_image();
  const Bytes encoded = encode_image(image);
  const Image decoded = decode_image(encoded.data());
  EXPECT_TRUE(encode_image(decoded) == encoded);
  EXPECT_EQ(decoded.sources, image.sources);

  const Build& build = decoded.builds.at(0);
  EXPECT_TRUE(build.emulator == image.builds[0].emulator);
  EXPECT_TRUE(build.elements.at(0).conflict);
  EXPECT_FALSE(build.elements.at(1).conflict);
  EXPECT_EQ(find_kernel(build, "run"), nullptr);
  const Kernel* kernel = find_kernel(build, "run(Pair)");
  ASSERT_NE(kernel, nullptr);
  EXPECT_EQ(kernel->parameters.at(0).layout, image.builds[0].variables[0].element);
  EXPECT_EQ(kernel->resources.at(90).static_shared_bytes, 1024U);
}

TEST(Image, RefusesAnotherVersionOrDamage) {
  const std::map<std::size_t, std::string> message_by_byte{
      {0, "damaged"}, {8, "of version"}, {16, "damaged"}, {31, "damaged"}};
  for (const auto& [byte, message] : message_by_byte) {
    Bytes encoded = encode_image(sample_image());
    ++encoded.at(byte);
    EXPECT_THAT([&encoded] { decode_image(encoded.data()); },
                ThrowsMessage<Error>(HasSubstr(message)));
  }
}

TEST(Image, SelectsTheNewestCodeThatAGpuRuns) {
  struct Case {
    int gpu;
    int build;
    int cubin;
  };
  constexpr int none = 0;
  const Image image{.builds = {{.architecture = 75, .cubins = {{75}, {86}, {80}}},
                               {.architecture = 90, .cubins = {{90}, {103}}}}};
  for (const Case& expected : std::vector<Case>{{70, none, none},
                                                {75, 75, 75},
                                                {80, 75, 80},
                                                {89, 75, 86},
                                                {90, 90, 90},
                                                {100, 90, none},
                                                {103, 90, 103},
                                                {120, 90, none}}) {
    const Build* build = select_build(image, expected.gpu);
    const Cubin* cubin = build == nullptr ? nullptr : select_cubin(*build, expected.gpu);
    EXPECT_EQ(build == nullptr ? none : build->architecture, expected.build) << expected.gpu;
    EXPECT_EQ(cubin == nullptr ? none : cubin->architecture, expected.cubin) << expected.gpu;
  }
}

TEST(Image, NeverGivesALaterGpuTheCodeForOneArchitectureOrFamily) {
  const Image image{.builds = {{.architecture = 80, .ptx = ".target sm_80\n"},
                               {.architecture = 90, .ptx = ".target sm_90a, debug\n"},
                               {.architecture = 120, .ptx = ".target sm_120f\n"}}};
  for (const auto& [gpu, build] : {std::pair(90, 90), {100, 80}, {121, 120}, {130, 80}}) {
    EXPECT_EQ(select_build(image, gpu)->architecture, build) << gpu;
  }
}

TEST(Names, AreTheSameForBothCompilers) {
  struct Case {
    std::string name;
    std::string by_gcc;
    std::string by_nvcc;
    std::string self_type;
  };
  const std::vector<Case> cases{
      {"plain", "plain", "plain", "Z5plainE12WarpdiffSelf"},
      {"st(float)", "_ZL2stf", "_Z2stf", "*ZL2stfE12WarpdiffSelf"},
      {"run<(anonymous namespace)::A>((anonymous namespace)::A)", "_Z3runIN12_GLOBAL__N_11AEEvT_",
       "_Z3runIN29_GLOBAL__N__5e6fd231_4_p_cu_u1AEEvT_",
       "*Z3runIN12_GLOBAL__N_11AEEvT_E12WarpdiffSelf"},
      {"n::f(int)", "_ZN1nL1fEi", "_ZN27_INTERNAL_5e6fd231_4_p_cu_u1n1fEi",
       "ZN1nL1fEiE12WarpdiffSelf"},
      {"MY_INTERNAL_NS::f()", "_ZN14MY_INTERNAL_NS1fEv", "_ZN14MY_INTERNAL_NS1fEv",
       "ZN14MY_INTERNAL_NS1fEvE12WarpdiffSelf"},
  };
  for (const Case& expected : cases) {
    EXPECT_EQ(function_name(expected.by_gcc), expected.name);
    EXPECT_EQ(function_name(expected.by_nvcc), expected.name);
    EXPECT_EQ(enclosing_function_name(expected.self_type), expected.name);
  }
}

TEST(Names, AgreeWhereTheyAreTooLongToDemangle) {
  const std::string tail = "2000" + std::string(2000, 'k') + "Ev";
  const std::string name = function_name("_ZN12_GLOBAL__N_1" + tail);
  EXPECT_EQ(function_name("_ZN29_GLOBAL__N__5e6fd231_4_p_cu_u" + tail), name);
  EXPECT_EQ(enclosing_function_name("ZN12_GLOBAL__N_1" + tail + "E12WarpdiffSelf"), name);
}

template <class T>
std::string own_name(T /*value*/) {
  struct WarpdiffSelf {};
  return enclosing_function_name(typeid(WarpdiffSelf).name());
}

TEST(Names, ComeFromALocalType) {
  EXPECT_THAT(own_name(1), testing::EndsWith("<int>(int)"));
  EXPECT_THAT(own_name(1),
              testing::StartsWith("warpdiff::detail::core::(anonymous namespace)::own_name"));
}

}  // namespace
}  // namespace warpdiff::detail::inline core
