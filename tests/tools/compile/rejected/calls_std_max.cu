// Not for clang-tidy: it is meant not to compile.

#include <algorithm>

#include <warpdiff/warpdiff.hpp>

struct Functor {
  int* out;
  __host__ __device__ void operator()() const { *out = std::max(*out, 1); }
};

warpdiff::Report test(warpdiff::Harness& h) {
  return h.run({1, 1}, Functor{});
}
