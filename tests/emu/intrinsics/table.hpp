#pragma once

// A conformance table is a kernel in which each thread is a row of operands, and each column is one
// expression of them. A difference from the GPU is reported by expression and operands.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include <warpdiff/gtest.hpp>

#include "operands.hpp"

namespace conformance {

/// A result of any type, as its bits, zero-extended.
struct Bits {
  template <class T>
  __host__ __device__ Bits(T result) {
    if constexpr (std::is_same_v<T, double>) {
      // Which of two NaN operands survives is up to each compiler.
      result = isnan(result) ? nan("") : result;
    }
    memcpy(&value, &result, sizeof(T));
  }

  std::uint64_t value = 0;
};

/// How far a result may lie from the GPU's. By default it must be the same, or NaN on both sides.
struct Tolerance {
  double ulps = 0;
  double absolute = 0;
  /// Of the significand, where that is narrower than the cell's.
  int digits = 0;

  bool operator()(const Bits& emulator, const Bits& gpu) const {
    return emulator.value == gpu.value;
  }

  template <class Real>
  bool operator()(const Real& emulator, const Real& gpu) const {
    if (std::isnan(emulator) || std::isnan(gpu)) {
      return std::isnan(emulator) && std::isnan(gpu);
    }
    if (emulator == gpu) {
      return ulps > 0 || std::signbit(emulator) == std::signbit(gpu);
    }
    // A last-place error in the greatest number is an infinity.
    using Limits = std::numeric_limits<Real>;
    const Real left = std::clamp(emulator, Limits::lowest(), Limits::max());
    const Real right = std::clamp(gpu, Limits::lowest(), Limits::max());
    const int exponent = std::ilogb(std::max(std::fabs(left), Limits::min()));
    const double ulp = std::ldexp(1.0, exponent + 1 - (digits != 0 ? digits : Limits::digits));
    return ulps > 0 && std::fabs(double{left} - double{right}) <= absolute + ulps * ulp;
  }
};

template <class Cell, std::size_t Columns>
__device__ void store_row(Cell* cells, unsigned row, const Cell (&results)[Columns]) {
  for (std::size_t column = 0; column < Columns; ++column) {
    cells[row * Columns + column] = results[column];
  }
}

/// Defines the functor `Name`. Its columns may use the row's operands a, b and c, its `lane`, and
/// `word`, a T in global memory that is the row's own.
#define CONFORMANCE_TABLE(Name, T, CellType, ...) \
  CONFORMANCE_EXPANDED(Name, T, CellType, __VA_ARGS__)

#define CONFORMANCE_EXPANDED(Name, T, CellType, ...)                              \
  struct Name {                                                                   \
    using Operand = T;                                                            \
    using Cell = CellType;                                                        \
    static constexpr const char* columns = #__VA_ARGS__;                          \
    const conformance::Row<T>* rows;                                              \
    T* words;                                                                     \
    Cell* cells;                                                                  \
    __device__ void operator()() const {                                          \
      const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;                 \
      [[maybe_unused]] const int lane = static_cast<int>(threadIdx.x) % warpSize; \
      [[maybe_unused]] T* const word = words + row;                               \
      [[maybe_unused]] const T a = rows[row].a;                                   \
      [[maybe_unused]] const T b = rows[row].b;                                   \
      [[maybe_unused]] const T c = rows[row].c;                                   \
      const Cell results[] = {__VA_ARGS__};                                       \
      conformance::store_row(cells, row, results);                                \
    }                                                                             \
  }

/// The name of a column that a macro spells.
#define NAME_OF(...) CONFORMANCE_TEXT(__VA_ARGS__)
#define CONFORMANCE_TEXT(...) #__VA_ARGS__

/// Four columns: an intrinsic in each rounding mode.
#define IN_EACH_MODE(name, ...) \
  name##_rn(__VA_ARGS__), name##_rz(__VA_ARGS__), name##_ru(__VA_ARGS__), name##_rd(__VA_ARGS__)

/// The expressions of a list, without their spaces.
inline std::vector<std::string> split_columns(const std::string& list) {
  std::vector<std::string> columns(1);
  int depth = 0;
  for (const char character : list) {
    depth += static_cast<int>(character == '(') - static_cast<int>(character == ')');
    if (character == ',' && depth == 0) {
      columns.emplace_back();
    } else if (character != ' ') {
      columns.back() += character;
    }
  }
  return columns;
}

template <class T>
void print(std::ostream& out, T value) {
  out << std::hex << std::showbase << std::hexfloat << value << " ";
}

inline void print(std::ostream& out, Bits bits) {
  print(out, bits.value);
}

/// Runs a table on both sides, expects them to agree, and keeps the results.
template <class Table>
class Results {
 public:
  using Operand = typename Table::Operand;
  using Cell = typename Table::Cell;

  /// `first_rows` are for looking up known values. The rows of `sample` follow them.
  Results(std::vector<Row<Operand>> first_rows, const Sample<Operand>& sample,
          Tolerance tolerance = {})
      : rows_(complete_rows(std::move(first_rows), sample)), tolerance_(tolerance) {
    const warpdiff::Report report = run({}, cells_);
    EXPECT_TRUE(warpdiff::is_clean(report)) << differences();
    // A difference that rounding could explain is only a note, but here it is a failure.
    EXPECT_FALSE(report.has(warpdiff::Kind::output_mismatch)) << differences();
    EXPECT_FALSE(report.has(warpdiff::Kind::undefined_arithmetic)) << report.text();
  }

  /// The result of `expression` in a row, as a T.
  template <class T = Cell>
  [[nodiscard]] T at(const std::string& expression, std::size_t row = 0) const {
    const auto found =
        std::find(columns_.begin(), columns_.end(), split_columns(expression).front());
    if (found == columns_.end()) {
      throw std::invalid_argument("the table has no column " + expression);
    }
    static_assert(sizeof(T) <= sizeof(Cell));
    T result;
    std::memcpy(&result,
                &cells_[row * columns_.size() + static_cast<std::size_t>(found - columns_.begin())],
                sizeof(T));
    return result;
  }

 private:
  warpdiff::Report run(const warpdiff::Options& options, std::vector<Cell>& results) const {
    warpdiff::Harness h(options);
    const auto rows = h.buffer("rows", rows_);
    const auto words =
        h.buffer("words", std::vector<Operand>(rows_.size())).compare(warpdiff::compare::ignored());
    const auto cells = h.buffer<Cell>("cells", rows_.size() * columns_.size()).compare(tolerance_);
    const auto blocks = static_cast<unsigned>(rows_.size() / block_size);
    warpdiff::Report report =
        h.run({blocks, block_size}, Table{rows.data(), words.data(), cells.data()});
    results = cells.to_vector();
    return report;
  }

  /// The first row in which each column differs.
  [[nodiscard]] std::string differences() const {
    warpdiff::Options emulator_alone;
    emulator_alone.gpu = warpdiff::GpuMode::off;
    std::vector<Cell> emulated;
    static_cast<void>(run(emulator_alone, emulated));

    std::ostringstream out;
    std::vector<bool> reported(columns_.size());
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      const std::size_t column = i % columns_.size();
      if (reported[column] || tolerance_(emulated[i], cells_[i])) {
        continue;
      }
      reported[column] = true;
      const Row<Operand>& row = rows_[i / columns_.size()];
      out << "\n" << columns_[column] << " of ";
      print(out, row.a);
      print(out, row.b);
      print(out, row.c);
      print(out << "is ", emulated[i]);
      print(out << "but on the GPU ", cells_[i]);
    }
    return out.str();
  }

  std::vector<std::string> columns_ = split_columns(Table::columns);
  std::vector<Row<Operand>> rows_;
  Tolerance tolerance_;
  std::vector<Cell> cells_;
};

}  // namespace conformance
