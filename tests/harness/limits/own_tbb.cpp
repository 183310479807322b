#include "own_tbb.hpp"

#include <tbb/parallel_for.h>

void in_own_tasks(int count, const std::function<void(int)>& work) {
  tbb::parallel_for(0, count, work, tbb::simple_partitioner());
}
