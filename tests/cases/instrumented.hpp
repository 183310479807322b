#pragma once

// Holds the GPU's own account of a bad access against the emulator's.

#include <string>

#include "support.hpp"

namespace cases {

/// As only_error. If a GPU was compared, it must name the same line and memory as the emulator.
inline warpdiff::Finding only_bad_access(const warpdiff::Report& report, warpdiff::Kind kind) {
  warpdiff::Finding finding = only_error(report, kind);
  if (compared_a_gpu(report)) {
    const warpdiff::Access& access = finding.accesses.at(0);
    const std::string file = access.place.file.substr(access.place.file.rfind('/') + 1);
    const std::string memory = access.memory.empty() ? "pointer" : "`" + access.memory + "`";
    const auto names_both = ::testing::AllOf(
        ::testing::HasSubstr(memory),
        ::testing::EndsWith(" at " + file + ":" + std::to_string(access.place.line)));
    EXPECT_THAT(finding.consequences,
                ::testing::Contains(::testing::Field(&warpdiff::Consequence::message, names_both)))
        << report;
  }
  return finding;
}

}  // namespace cases
