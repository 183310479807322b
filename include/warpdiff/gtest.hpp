#pragma once

#include <gtest/gtest.h>

#include <warpdiff/detail/current_test.hpp>
#include <warpdiff/detail/gtest_listener.hpp>
#include <warpdiff/warpdiff.hpp>

namespace warpdiff {

/// For EXPECT_TRUE and ASSERT_TRUE. A failure prints the report.
inline ::testing::AssertionResult is_clean(const Report& report) {
  return ::testing::AssertionResult(report.clean())
         << "\n"
         << detail::failure_text(report, detail::failures_are_only_printed());
}

}  // namespace warpdiff

#ifdef WARPDIFF_DETAIL_NVCC_BUILD
// nvcc refuses an extended lambda in a private function, and GoogleTest makes a test's body
// private. TEST and TEST_F expand to GTEST_TEST_, and this version of it makes the body public.
#undef GTEST_TEST_
#define GTEST_TEST_(suite, name, Fixture, fixture_id)                            \
  class GTEST_TEST_CLASS_NAME_(suite, name) : public Fixture {                   \
   public:                                                                       \
    void TestBody() override;                                                    \
    static ::testing::TestInfo* const test_info_;                                \
  };                                                                             \
  ::testing::TestInfo* const GTEST_TEST_CLASS_NAME_(suite, name)::test_info_ =   \
      ::testing::RegisterTest(                                                   \
          #suite, #name, nullptr, nullptr, __FILE__, __LINE__,                   \
          []() -> Fixture* { return new GTEST_TEST_CLASS_NAME_(suite, name); }); \
  void GTEST_TEST_CLASS_NAME_(suite, name)::TestBody()
#endif
