#include <gmock/gmock.h>

#include "core/ptx/address_flow.hpp"
#include "core/ptx/rounding.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

using enum RoundingChange;
using testing::HasSubstr;
using testing::Optional;

std::string kernel_with(const std::string& body) {
  return ".version 8.0\n.target sm_80\n.address_size 64\n.global .u32 total;\n"
         ".entry k(.param .u64 out) {\n" +
         body + "\nret;\n}\n";
}

TEST(RoundingChange, SplitsAFusedMultiplyAddUnderItsGuard) {
  EXPECT_THAT(
      with_rounding_change(kernel_with("@%p fma.rn.ftz.sat.f32 %d, %a, %b, %d;"), split_fma),
      Optional(HasSubstr("@%p mul.rn.ftz.f32 %product, %a, %b; "
                         "@%p add.rn.ftz.sat.f32 %d, %product, %d;")));
  EXPECT_FALSE(with_rounding_change(kernel_with("fma.rm.f32 %d, %a, %b, %c;"), split_fma));
}

TEST(RoundingChange, FusesEitherProductOfADifference) {
  const std::string source =
      kernel_with("mul.f32 %p, %a, %b; mul.f32 %q, %x, %y; sub.f32 %d, %p, %q;");
  EXPECT_THAT(
      with_rounding_change(source, fuse_first_product),
      Optional(HasSubstr("neg.f32 %negated0, %q;  fma.rn.f32 %d, %left0, %right0, %negated0;")));
  EXPECT_THAT(
      with_rounding_change(source, fuse_second_product),
      Optional(HasSubstr("neg.f32 %negated1, %left1;  fma.rn.f32 %d, %negated1, %right1, %p;")));
}

TEST(RoundingChange, FusesNothingThatPtxasMayNot) {
  for (const char* body :
       {"mul.rn.f32 %p, %a, %b; add.f32 %d, %p, %c;", "mul.f32 %p, %a, %b; add.rn.f32 %d, %p, %c;",
        "mul.f32 %p, %a, %b; mov.f32 %p, %a; add.f32 %d, %p, %c;"}) {
    EXPECT_FALSE(with_rounding_change(kernel_with(body), fuse_first_product)) << body;
  }
}

bool stores_addresses(const std::string& body) {
  const std::string source = kernel_with("ld.param.u64 %out, [out]; mov.u64 %at, total; " + body);
  const Module module(source);
  return may_store_addresses(module, *module.find_function("k"));
}

TEST(AddressFlow, FollowsAnAddressThroughArithmeticAndTheStackButNotThroughALoad) {
  EXPECT_TRUE(stores_addresses("cvt.u32.u64 %low, %at; st.global.u32 [%out], %low;"));
  EXPECT_TRUE(stores_addresses(
      "st.local.u64 [%frame], %at; ld.local.u64 %back, [%frame]; st.global.u64 [%out], %back;"));
  EXPECT_FALSE(stores_addresses("ld.global.u32 %value, [%at]; st.global.u32 [%out], %value;"));
  EXPECT_FALSE(stores_addresses("st.local.u64 [%frame], %at; st.global.u64 [%at], %out;"));
}

}  // namespace
}  // namespace warpdiff::detail::inline core::ptx
