// Not for clang-tidy: only nvcc compiles it. g++'s kernel cannot be matched with nvcc's.

#include <utility>

namespace library {
template <class Numbers>
static __global__ void kernel() {}
}  // namespace library

void launch() {
  library::kernel<std::make_integer_sequence<int, 220>><<<1, 1>>>();
}
