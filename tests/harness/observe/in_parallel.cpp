#include "in_parallel.hpp"

void in_parallel(const std::function<void()>& work) {
#pragma omp parallel num_threads(2)
  work();
}
