// Not for clang-tidy: only nvcc compiles it. g++'s kernel cannot be matched with nvcc's.

#include <utility>

template <class Numbers>
static __global__ void kernel() {}

void launch() {
  kernel<std::make_integer_sequence<int, 220>><<<1, 1>>>();
}
