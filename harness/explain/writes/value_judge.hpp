#pragma once

#include <map>
#include <optional>
#include <span>

#include "harness/explain/writes/written_scalars.hpp"

namespace warpdiff::detail {

/// Tells whether a value that one side wrote agrees with the other side's.
class ValueJudge {
 public:
  /// `writes` give each memory its scale. A store to the scalar at `exact` gets no tolerance.
  ValueJudge(std::span<const Write> writes, const WatchedByte& exact, Regions regions);

  /// Shared memory has no types. A lane is taken for a float if the launch has floats, and neither
  /// value looks like a small integer.
  [[nodiscard]] Field type_of(const Write& write, const WrittenScalar& scalar,
                              ByteView other) const;
  [[nodiscard]] bool agree(const Write& write, const WrittenScalar& scalar, ByteView other) const;

 private:
  /// For a geometric mean, which a sentinel hardly moves.
  struct Magnitudes {
    double exponents = 0;
    double count = 0;
  };

  void add_magnitudes(const Write& write);
  [[nodiscard]] std::optional<Scalar> float_of_size(std::size_t size) const;
  [[nodiscard]] double scale_of(MemoryId memory) const;

  WatchedByte exact_;
  Regions regions_;
  std::map<MemoryId, Magnitudes> magnitudes_;
};

}  // namespace warpdiff::detail
