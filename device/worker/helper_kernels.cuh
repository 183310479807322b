#pragma once

// The worker's helper kernels. The compile step adds them to every GPU image, so that they are
// compiled for the same architectures as the user's kernels.

/// Fills the block's dynamic shared memory, so that the next kernel finds no earlier result there.
extern "C" __global__ void warpdiff_poison_shared(unsigned pattern, unsigned words) {
  extern __shared__ unsigned warpdiff_shared_words[];
  volatile unsigned* shared = warpdiff_shared_words;
  for (unsigned word = threadIdx.x; word < words; word += blockDim.x) {
    shared[word] = pattern;
  }
}

/// Sets `*found` if any of the bytes is not `poison`, which spares copying guard space to the host.
extern "C" __global__ void warpdiff_find_writes(const unsigned char* bytes, unsigned count,
                                                unsigned poison, unsigned* found) {
  unsigned difference = 0;
  for (unsigned at = blockIdx.x * blockDim.x + threadIdx.x; at < count;
       at += gridDim.x * blockDim.x) {
    difference |= bytes[at] ^ poison;
  }
  if (difference != 0) {
    *found = 1;
  }
}
