#pragma once

// Launchers for the tests of the order between commands.

#include <cuda_runtime.h>

#include <cstdint>

namespace order {

/// `to[i] = from[i] + amount`, for each i below the count.
void add(const int* from, int* to, int count, int amount, cudaStream_t stream);
/// The kernel behind add(), for a graph's node. It takes from, to and amount.
void* add_kernel();
/// Adds `count` to the total, by atomics.
void count_up(int* total, int count, cudaStream_t stream);
/// Reads each byte of a range, and counts in `sink` those that are 0xff.
void read_bytes(const std::uint8_t* first, int count, int* sink, cudaStream_t stream);
void write_bytes(std::uint8_t* first, int count, int value, cudaStream_t stream);
/// Like add(), as a programmatic dependent launch. It may leave out its wait.
void add_dependent(const int* from, int* to, int count, bool waits, cudaStream_t stream);
/// Polls the flag until it is set, and then copies one value.
void copy_once_set(const int* flag, const int* from, int* to, cudaStream_t stream);
/// Writes one value, and then sets the flag.
void write_then_set(int* flag, int* to, int value, cudaStream_t stream);

}  // namespace order
