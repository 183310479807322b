#pragma once

// The part of warpdiff::explore that is in the library, which does not link GoogleTest.

#include <functional>
#include <string>
#include <vector>

#include <warpdiff/draw.hpp>
#include <warpdiff/harness.hpp>

namespace warpdiff::detail {

struct FailedExpectation {
  std::string file;
  int line = 0;
  std::string message;
};

using CaseBody = std::function<std::vector<FailedExpectation>(Harness&, Draw&)>;

Report explore(const Options& options, const CaseBody& body);

}  // namespace warpdiff::detail
