#pragma once

// Stands for a library's header, which its folder makes it look like.

namespace library {

template <class T>
__global__ void fill_kernel(T* values) {
  values[threadIdx.x] = 1;
}

template <class T>
void fill(T* values, int count) {
  fill_kernel<<<1, count>>>(values);
}

}  // namespace library
