#pragma once

#include "core/findings/pictures.hpp"
#include "core/model/job.hpp"
#include "harness/compare/comparison.hpp"

namespace warpdiff::detail {

/// Where two results for a region mismatch, and how far apart all their floats are.
MemoryMap map_of_mismatch(const Region& region, const Rule& rule, const Mismatch& mismatch,
                          const Contents& left, const Contents& right);

}  // namespace warpdiff::detail
