// Not for clang-tidy: it is meant not to compile.

#include <warpdiff/warpdiff.hpp>

warpdiff::Report test(warpdiff::Harness& h, int* out) {
  return h.run({1, 1}, [out] { *out = 1; });
}
