#pragma once

#include <string>

namespace warpdiff::detail::harness {

/// Asks a program's own copy of GoogleTest which test is running. The program needs none of
/// warpdiff's headers, only a symbol table.
class GtestSpy {
 public:
  /// Make it before the program begins to exit, since that destroys GoogleTest's state.
  GtestSpy();

  /// Such as "Suite.Test". Empty between tests, and in a program with no GoogleTest.
  [[nodiscard]] std::string running_test() const;

 private:
  /// The first two members of testing::TestInfo, which are the same in every release.
  struct TestInfo {
    std::string suite;
    std::string name;
  };

  void* unit_test_ = nullptr;
  const TestInfo* (*current_test_info_)(void* unit_test) = nullptr;
};

}  // namespace warpdiff::detail::harness
