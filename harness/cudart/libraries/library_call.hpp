#pragma once

// What cuBLAS and cuRAND share. A call is a LibraryCommand that is computed on the CPU. It reads
// and writes device memory by copies, so its bounds and its order are checked as theirs are.

#include <library_types.h>

#include <Eigen/Core>
#include <cstdint>
#include <functional>

#include "harness/cudart/runtime_call.hpp"

namespace warpdiff::detail::harness {

/// A matrix in device memory, stored by columns. A vector is a matrix of one row.
struct DeviceMatrix {
  const void* start = nullptr;
  cudaDataType type{};
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  /// The elements from one column to the next. If it is negative, the columns lie in reverse.
  std::int64_t leading = 0;
};

/// 0 for a type that is not supported.
std::size_t size_of(cudaDataType type);
double read_number(const void* host, cudaDataType type);
void write_number(void* host, cudaDataType type, double number);

/// One call's access to memory. After a bad access, reads give zeros and writes are dropped.
class LibraryMemory {
 public:
  explicit LibraryMemory(const RuntimeCall& call) : call_(call) {}

  Eigen::MatrixXd read(const DeviceMatrix& matrix);
  void write(const DeviceMatrix& matrix, const Eigen::MatrixXd& values);
  void read_bytes(const void* device, void* host, std::size_t bytes);
  void write_bytes(const void* device, const void* host, std::size_t bytes);

  cudaError_t status = cudaSuccess;

 private:
  void copy(const CopyCommand& command);

  const RuntimeCall& call_;
};

/// Runs `work` in a stream, as one command.
cudaError_t submit_library_call(const char* name, cudaStream_t stream, bool returns_to_host,
                                const std::function<void(LibraryMemory&)>& work);

}  // namespace warpdiff::detail::harness
