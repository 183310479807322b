#pragma once

// What the tests of the runtime API have in common.

#include <cuda_runtime.h>

#include <cstddef>
#include <string>
#include <vector>

#include "../../cases/support.hpp"

#define EXPECT_CUDA(call) EXPECT_EQ((call), cudaSuccess)

namespace runtime {

template <class T>
std::vector<T> fetch(const T* device, std::size_t count) {
  std::vector<T> values(count);
  EXPECT_CUDA(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

/// A harness with no GPU. Tests of host code use it so that they need no recordings.
inline warpdiff::Harness emulator_alone() {
  warpdiff::Options options;
  options.gpu = warpdiff::GpuMode::off;
  return warpdiff::Harness(options);
}

/// The report's findings of one kind.
inline std::vector<warpdiff::Finding> all_of(const warpdiff::Report& report, warpdiff::Kind kind) {
  std::vector<warpdiff::Finding> found;
  for (const warpdiff::Finding& finding : report.findings()) {
    if (finding.kind == kind) {
      found.push_back(finding);
    }
  }
  return found;
}

}  // namespace runtime
