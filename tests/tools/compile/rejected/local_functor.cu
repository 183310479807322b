// Not for clang-tidy: it is meant not to compile.

#include <warpdiff/warpdiff.hpp>

warpdiff::Report test(warpdiff::Harness& h) {
  struct Functor {
    __host__ __device__ void operator()() const {}
  };
  return h.run({1, 1}, Functor{});
}
