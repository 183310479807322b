// Not for clang-tidy: it is meant not to compile.

#include <warpdiff/warpdiff.hpp>

struct Functor {
  int* out;
};

warpdiff::Report test(warpdiff::Harness& h) {
  return h.run({1, 1}, Functor{});
}
