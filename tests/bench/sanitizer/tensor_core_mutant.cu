// Not for clang-tidy: only nvcc compiles it.
// One mutant of the tensor-core examples as a plain CUDA program. compare_mutants builds it.

#include <cstdio>

#include "tests/cases/tensor_cores/mutants.cuh"

__device__ Mutation mutation() {
  return {MUTATED_SITE, Change::MUTANT};
}
__device__ int most_tries() {
  return 200;
}

int main() {
  const SiteName& site = sites[MUTATED_SITE];
  if (Change::MUTANT == Change::weakened && !site.can_be_weakened) {
    return 3;
  }
  std::printf("%s|%s\n", site.name, site.run() < 1e-3 ? "right" : "wrong");
}
