// Not for clang-tidy: it is meant not to compile.

#include <vector>

#include <warpdiff/warpdiff.hpp>

struct Functor {
  std::vector<int> values;
  __host__ __device__ void operator()() const {}
};

warpdiff::Report test(warpdiff::Harness& h) {
  return h.run({1, 1}, Functor{});
}
