#include "core/model/job.hpp"

#include <algorithm>
#include <utility>

namespace warpdiff::detail::inline core {

Launch with_stated_sizes(Launch shape, const Kernel& kernel) {
  const auto fill_in = [](dim3& size, const std::vector<unsigned>& stated) {
    if (!stated.empty() && size.x == 1 && size.y == 1 && size.z == 1) {
      size = dim3(stated[0], stated[1], stated[2]);
    }
  };
  fill_in(shape.block, kernel.block_size);
  fill_in(shape.cluster, kernel.cluster_size);
  return shape;
}

const Build* twin_build(const Job& job, const std::vector<Build>& builds) {
  const auto build = std::ranges::find(builds, job.build->architecture, &Build::architecture);
  const Kernel* kernel = build == builds.end() ? nullptr : find_kernel(*build, job.kernel->name);
  return kernel != nullptr && kernel->problem.empty() ? &*build : nullptr;
}

Job with_build(Job job, const Build& build) {
  job.build = &build;
  job.kernel = find_kernel(build, job.kernel->name);
  std::vector<Region> regions;
  for (Region& region : job.regions) {
    if (region.variable != nullptr) {
      const auto twin = std::ranges::find_if(build.variables, [&](const Variable& variable) {
        return variable.name == region.variable->name &&
               variable.gpu_symbol == region.variable->gpu_symbol;
      });
      if (twin == build.variables.end()) {
        continue;
      }
      region.variable = &*twin;
    }
    regions.push_back(std::move(region));
  }
  job.regions = std::move(regions);
  return job;
}

}  // namespace warpdiff::detail::inline core
