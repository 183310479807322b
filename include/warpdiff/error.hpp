#pragma once

#include <stdexcept>

namespace warpdiff {

/// Thrown for misuse of warpdiff, or for a resource that it cannot get. A kernel's bugs are
/// reported as findings and are never thrown.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace warpdiff
