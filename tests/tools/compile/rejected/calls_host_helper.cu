// Not for clang-tidy: it is meant not to compile.

#include <warpdiff/warpdiff.hpp>

int unmarked() {
  return 1;
}

template <class T>
struct Functor {
  T* out;
  __host__ __device__ void operator()() const { *out = unmarked(); }
};

warpdiff::Report test(warpdiff::Harness& h) {
  return h.run({1, 1}, Functor<int>{});
}
