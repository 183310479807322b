#pragma once

#include <span>
#include <vector>

#include "harness/explain/writes/written_scalars.hpp"

namespace warpdiff::detail {

/// For each thread whose two runs differ, the first write at which they do. The earliest come
/// first, by barriers passed and then by writes made. Floats may differ by the coarse tolerance,
/// but for the scalar that holds `exact`.
///
/// A compiler may drop all of a thread's stores to a byte but the last. So where the two runs have
/// not as many, only the last are compared.
std::vector<DivergentWrite> find_divergent_writes(std::span<const Write> emulated,
                                                  std::span<const Write> on_gpu,
                                                  const WatchedByte& exact, Regions regions);

}  // namespace warpdiff::detail
