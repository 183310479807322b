#pragma once

// Tells warpdiff which GoogleTest test is running, and fails a test whose launches outside a
// Harness are not clean. warpdiff_add_test adds this header to the program.

#include <gtest/gtest.h>

#include <string>

#include <warpdiff/detail/current_test.hpp>

namespace warpdiff::detail {

/// False if the text of a failure also goes to an XML or JSON file.
inline bool failures_are_only_printed() {
  return ::testing::UnitTest::GetInstance()->listeners().default_xml_generator() == nullptr;
}

class TestListener final : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& test) override {
    begin_test(std::string(test.test_suite_name()) + "." + test.name(), test.file(), test.line());
  }

  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (const std::string text = judge_test_launches(failures_are_only_printed()); !text.empty()) {
      ADD_FAILURE_AT(test.file(), test.line()) << text;
    }
    end_test(test.result()->Failed());
  }
};

inline bool listen_to_tests() {
  check_test_launches();
  ::testing::UnitTest::GetInstance()->listeners().Append(new TestListener);
  return true;
}

inline const bool is_listening = listen_to_tests();

}  // namespace warpdiff::detail
