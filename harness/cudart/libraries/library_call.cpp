#include "harness/cudart/libraries/library_call.hpp"

#include <cstdlib>
#include <cstring>

namespace warpdiff::detail::harness {
namespace {

/// Calls `visit` with a value of the type. Does nothing for a type that is not supported.
void with_type(cudaDataType type, auto visit) {
  switch (type) {
    case CUDA_R_16F:
      return visit(Eigen::half());
    case CUDA_R_16BF:
      return visit(Eigen::bfloat16());
    case CUDA_R_32F:
      return visit(float{});
    case CUDA_R_64F:
      return visit(double{});
    case CUDA_R_8I:
      return visit(std::int8_t{});
    case CUDA_R_32I:
      return visit(std::int32_t{});
    default:
      return;
  }
}

/// The copy between a matrix and its packed columns in host memory.
CopyCommand copy_of(const DeviceMatrix& matrix, Bytes& packed, bool is_write) {
  const std::size_t size = size_of(matrix.type);
  const std::size_t width = matrix.rows * size;
  // With an increment of 0, every element of a vector is the first.
  const std::size_t columns = matrix.leading != 0 ? matrix.columns : 1;
  packed.resize(width * columns);
  const PitchedPointer device{matrix.start, std::abs(matrix.leading) * size};
  const PitchedPointer host{packed.data(), width};
  return {is_write ? device : host,
          is_write ? host : device,
          {width, columns, 1},
          is_write ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost};
}

std::size_t offset_of(const DeviceMatrix& matrix, std::int64_t row, std::int64_t column) {
  const std::int64_t stored = matrix.leading < 0 ? matrix.columns - 1 - column : column;
  return ((matrix.leading != 0 ? stored : 0) * matrix.rows + row) * size_of(matrix.type);
}

}  // namespace

std::size_t size_of(cudaDataType type) {
  std::size_t bytes = 0;
  with_type(type, [&](auto value) { bytes = sizeof value; });
  return bytes;
}

double read_number(const void* host, cudaDataType type) {
  double number = 0;
  with_type(type, [&](auto value) {
    std::memcpy(static_cast<void*>(&value), host, sizeof value);
    number = static_cast<double>(value);  // NOLINT(bugprone-signed-char-misuse,cert-str34-c)
  });
  return number;
}

void write_number(void* host, cudaDataType type, double number) {
  with_type(type, [&]<class T>(T /*type*/) {
    const auto value = static_cast<T>(number);
    std::memcpy(host, &value, sizeof value);
  });
}

void LibraryMemory::copy(const CopyCommand& command) {
  CopyCommand own = command;
  own.is_in_library = true;
  status = status == cudaSuccess ? perform(call_, own) : status;
}

void LibraryMemory::read_bytes(const void* device, void* host, std::size_t bytes) {
  copy({{host}, {device}, {bytes, 1, 1}, cudaMemcpyDeviceToHost});
}

void LibraryMemory::write_bytes(const void* device, const void* host, std::size_t bytes) {
  copy({{device}, {host}, {bytes, 1, 1}, cudaMemcpyHostToDevice});
}

Eigen::MatrixXd LibraryMemory::read(const DeviceMatrix& matrix) {
  Bytes packed;
  copy(copy_of(matrix, packed, /*is_write=*/false));
  Eigen::MatrixXd values(matrix.rows, matrix.columns);
  for (std::int64_t column = 0; column < matrix.columns; ++column) {
    for (std::int64_t row = 0; row < matrix.rows; ++row) {
      values(row, column) = read_number(&packed[offset_of(matrix, row, column)], matrix.type);
    }
  }
  return values;
}

void LibraryMemory::write(const DeviceMatrix& matrix, const Eigen::MatrixXd& values) {
  Bytes packed;
  const CopyCommand command = copy_of(matrix, packed, /*is_write=*/true);
  for (std::int64_t column = 0; column < matrix.columns; ++column) {
    for (std::int64_t row = 0; row < matrix.rows; ++row) {
      write_number(&packed[offset_of(matrix, row, column)], matrix.type, values(row, column));
    }
  }
  copy(command);
}

cudaError_t submit_library_call(const char* name, cudaStream_t stream, bool returns_to_host,
                                const std::function<void(LibraryMemory&)>& work) {
  const auto run = [work](const RuntimeCall& call) {
    LibraryMemory memory(call);
    work(memory);
    call.sink.count_library_call();
    return memory.status;
  };
  const RuntimeCall call(name);
  const cudaError_t sticky = call.sink.errors.meet_sticky();
  return sticky != cudaSuccess
             ? call.deliver(sticky)
             : call.context.execute(call, LibraryCommand{run, returns_to_host}, stream);
}

}  // namespace warpdiff::detail::harness
