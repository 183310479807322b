#pragma once

// Ordinary host code for the three kernels. Each function returns its kernel's largest error.

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "attention.cuh"
#include "pipelined_gemm.cuh"
#include "specialised_gemm.cuh"

template <class T>
struct Matrix {
  Matrix(int row_count, int column_count)
      : rows(row_count), columns(column_count), host(rows * columns) {
    cudaMalloc(&device, bytes());
  }
  /// Eighths between -1 and 1, so that no product of two matrices is rounded.
  Matrix(int row_count, int column_count, unsigned seed) : Matrix(row_count, column_count) {
    for (T& element : host) {
      seed = seed * 1664525 + 1013904223;
      element = static_cast<float>(seed >> 28) / 8 - 1;
    }
    cudaMemcpy(device, host.data(), bytes(), cudaMemcpyHostToDevice);
  }
  Matrix(const Matrix&) = delete;
  Matrix& operator=(const Matrix&) = delete;
  ~Matrix() { cudaFree(device); }

  [[nodiscard]] std::size_t bytes() const { return host.size() * sizeof(T); }
  [[nodiscard]] float at(int row, int column) const { return host[row * columns + column]; }

  [[nodiscard]] CUtensorMap map(unsigned box_rows, unsigned box_columns,
                                CUtensorMapSwizzle swizzle) const {
    const cuuint64_t sizes[] = {static_cast<cuuint64_t>(columns), static_cast<cuuint64_t>(rows)};
    const cuuint64_t strides[] = {columns * sizeof(T)};
    const cuuint32_t box[] = {box_columns, box_rows};
    const cuuint32_t steps[] = {1, 1};
    CUtensorMap made{};
    cuTensorMapEncodeTiled(
        &made, sizeof(T) == 2 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        2, device, sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return made;
  }

  /// Fetches the matrix, and compares it with expected(row, column). A failure counts as infinite.
  template <class Expected>
  float largest_error(Expected expected) {
    float largest = cudaMemcpy(host.data(), device, bytes(), cudaMemcpyDeviceToHost) == cudaSuccess
                        ? 0
                        : INFINITY;
    for (int index = 0; index < rows * columns; ++index) {
      const float error = std::abs(host[index] - expected(index / columns, index % columns));
      largest = std::isnan(error) ? INFINITY : std::max(largest, error);
    }
    return largest;
  }

  int rows;
  int columns;
  std::vector<T> host;
  T* device = nullptr;
};

inline float dot_of_rows(const Matrix<half>& a, int a_row, const Matrix<half>& b, int b_row) {
  float sum = 0;
  for (int along = 0; along < a.columns; ++along) {
    sum += a.at(a_row, along) * b.at(b_row, along);
  }
  return sum;
}

inline float run_pipelined_gemm() {
  const Matrix<half> a(64, 160, 1);
  const Matrix<half> b(128, 160, 2);
  Matrix<float> c(a.rows, b.rows);
  pipelined::gemm<<<dim3(2, 1), pipelined::threads>>>(a.device, b.device, c.device, b.rows,
                                                      a.columns);
  return c.largest_error([&](int row, int column) { return dot_of_rows(a, row, b, column); });
}

/// The tiles do not divide these sizes. Tensor copies fill and clip the rest.
inline float run_specialised_gemm() {
  const Matrix<half> a(60, 440, 1);
  const Matrix<half> b(44, 440, 2);
  Matrix<float> c(a.rows, b.rows);
  specialised::gemm<<<dim3(2, 1), specialised::threads>>>(
      a.map(specialised::rows, specialised::depth, CU_TENSOR_MAP_SWIZZLE_128B),
      b.map(specialised::columns, specialised::depth, CU_TENSOR_MAP_SWIZZLE_128B),
      c.map(specialised::rows, specialised::columns, CU_TENSOR_MAP_SWIZZLE_NONE), 7);
  return c.largest_error([&](int row, int column) { return dot_of_rows(a, row, b, column); });
}

inline float run_attention() {
  const Matrix<half> q(64, attention::width, 1);
  const Matrix<half> k(64, attention::width, 2);
  const Matrix<half> v(64, attention::width, 3);
  Matrix<float> out(q.rows, attention::width);
  attention::attend<<<2, attention::threads>>>(q.device, k.device, v.device, out.device,
                                               k.rows / 16);
  return out.largest_error([&](int row, int column) {
    float total = 0;
    float sum = 0;
    for (int key = 0; key < k.rows; ++key) {
      const float weight = std::exp(dot_of_rows(q, row, k, key));
      total += weight;
      sum += weight * v.at(key, column);
    }
    return sum / total;
  });
}
