#pragma once

#include <cstdio>
#include <string>

namespace warpdiff::detail {

/// Unlike fmt::print it does not throw, so a stream that is closed or full changes no verdict.
inline void print_to_stderr(const std::string& text) {
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

}  // namespace warpdiff::detail
