// Not for clang-tidy: it holds <<<>>>.
// An ordinary program, which knows nothing of warpdiff. Build it as always, and check it with exec:
//
//   nvcc --extended-lambda -cudart shared -lineinfo -g already_built.cu -o already_built
//   warpdiff exec -- ./already_built         # clean
//   warpdiff exec -- ./already_built 1000    # the last block runs past the end

#include <cstdio>
#include <cstdlib>

template <class Body>
__global__ void each(Body body) {
  body(blockIdx.x * blockDim.x + threadIdx.x);
}

int main(int argc, char** argv) {
  const int count = argc > 1 ? std::atoi(argv[1]) : 1024;
  int* doubled = nullptr;
  cudaMalloc(&doubled, count * sizeof(int));
  each<<<(count + 255) / 256, 256>>>([=] __device__(int index) { doubled[index] = 2 * index; });

  int last = 0;
  if (cudaMemcpy(&last, doubled + count - 1, sizeof last, cudaMemcpyDeviceToHost) != cudaSuccess) {
    return EXIT_FAILURE;
  }
  std::printf("the last value is %d\n", last);
  cudaFree(doubled);
}
