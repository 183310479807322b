#pragma once

// The tensor cores' arithmetic, and how a warp's lanes hold a matrix.

#include <cstdint>
#include <span>

#include "emu/ptx/arithmetic/types.hpp"

namespace warpdiff::detail::emu::arithmetic {

/// One operand of D = A * B + C. B is held transposed, so that K runs along the rows of A and B.
/// It is cut into tiles of 8 rows, and each row of a tile into a run of elements for each of 4
/// lanes.
struct Fragment {
  enum class Role : std::uint8_t { a, b, sum };
  struct Place {
    unsigned row = 0;
    unsigned column = 0;
  };

  Role role{};
  Type type = Type::none;
  unsigned rows = 0;
  unsigned columns = 0;

  [[nodiscard]] unsigned bits() const { return layout_of(type).bits; }
  [[nodiscard]] unsigned per_register() const { return bits() < 32 ? 32 / bits() : 1; }
  [[nodiscard]] unsigned run() const { return role == Role::sum ? 2 : per_register(); }
  [[nodiscard]] unsigned per_lane() const { return rows * columns / 32; }
  [[nodiscard]] unsigned registers() const { return per_lane() / per_register(); }
  [[nodiscard]] bool is_whole_tiles() const { return rows % 8 == 0 && columns % (4 * run()) == 0; }
  /// Where lane 0's element lies. Lane l's lies l / 4 rows and l % 4 runs further on.
  [[nodiscard]] Place place_of(unsigned element) const;
};

/// The form of an `mma`, a `wmma.mma`, or one warp's part of a `wgmma`.
struct MatrixProduct {
  enum class Of : std::uint8_t { mma, wmma, wgmma };

  Of of{};
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
  Type a = Type::none;
  Type b = Type::none;
  Type c = Type::none;
  Type d = Type::none;
  bool saturates = false;

  [[nodiscard]] Fragment left() const { return {Fragment::Role::a, a, m, k}; }
  [[nodiscard]] Fragment right() const { return {Fragment::Role::b, b, n, k}; }
  [[nodiscard]] Fragment addend() const { return {Fragment::Role::sum, c, m, n}; }
  [[nodiscard]] Fragment result() const { return {Fragment::Role::sum, d, m, n}; }
};

/// Each matrix is its elements' bits, row by row. `sums` holds C, and receives D. The result is
/// that of a GPU of this architecture, whatever the code was compiled for.
void multiply_matrices(const MatrixProduct& form, int architecture,
                       std::span<const std::uint64_t> left, std::span<const std::uint64_t> right,
                       std::span<std::uint64_t> sums);

}  // namespace warpdiff::detail::emu::arithmetic
