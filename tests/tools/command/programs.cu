// Not for clang-tidy: it holds <<<>>>.
// Ordinary CUDA programs, of which the first argument chooses one. The second is a size, at which
// each is either wrong or right.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define CHECK(call)                                                \
  if (const cudaError_t error = (call); error != cudaSuccess) {    \
    std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error)); \
    std::exit(EXIT_FAILURE);                                       \
  }

__global__ void fill(float* data, float value) {
  data[threadIdx.x] = value;
}

int fill_without_checks(int allocated) {
  float* data = nullptr;
  if (allocated != 0) {
    cudaMalloc(&data, allocated * sizeof(float));
  }
  fill<<<1, 32>>>(data, 1);
  cudaDeviceSynchronize();
  cudaFree(data);
  return 0;
}

__global__ void laplace_step(const float* in, const int* mask, float* out, int side) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int is_inner = mask[index];
  if (index >= side * side) {
    return;
  }
  out[index] = is_inner != 0
                   ? (in[index - 1] + in[index + 1] + in[index - side] + in[index + side]) / 4
                   : in[index];
}

int laplace(int side) {
  const int cells = side * side;
  std::vector<int> is_inner(cells);
  is_inner[side + 1] = 1;
  float* in = nullptr;
  int* mask = nullptr;
  float* out = nullptr;
  CHECK(cudaMalloc(&in, cells * sizeof(float)));
  CHECK(cudaMalloc(&mask, cells * sizeof(int)));
  CHECK(cudaMalloc(&out, cells * sizeof(float)));
  CHECK(cudaMemset(in, 0, cells * sizeof(float)));
  CHECK(cudaMemcpy(mask, is_inner.data(), cells * sizeof(int), cudaMemcpyHostToDevice));
  laplace_step<<<(cells + 255) / 256, 256>>>(in, mask, out, side);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaFree(in));
  CHECK(cudaFree(mask));
  CHECK(cudaFree(out));
  return 0;
}

__global__ void number_cells(int* cells) {
  const int index = (blockIdx.y * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  cells[index] = index;
}

int number(dim3 grid, dim3 block) {
  int* cells = nullptr;
  CHECK(cudaMalloc(&cells, grid.y * block.y * block.x * sizeof(int)));
  number_cells<<<grid, block>>>(cells);
  CHECK(cudaGetLastError());
  CHECK(cudaFree(cells));
  return 0;
}

constexpr int kept = 4;

__global__ void flush_results(int* out, int stride) {
  int results[kept];
  for (int index = 0; index < kept; ++index) {
    results[index] = threadIdx.x * 10 + index;
  }
  for (int index = 0; index < kept; ++index) {
    out[threadIdx.x * stride + index] = results[index];
  }
}

int flush(int stride) {
  constexpr int threads = 64;
  int* out = nullptr;
  CHECK(cudaMalloc(&out, ((threads - 1) * stride + kept) * sizeof(int)));
  flush_results<<<1, threads>>>(out, stride);
  int last = 0;
  CHECK(cudaMemcpy(&last, out + (threads - 1) * stride + kept - 1, sizeof(int),
                   cudaMemcpyDeviceToHost));
  CHECK(cudaFree(out));
  std::printf("the last result is %d\n", last);
  return 0;
}

__global__ void count_up(int* cells, int first_excluded) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < first_excluded) {
    cells[index] += 1;
  } else {
    cells[0] = -1;  // Excluded.
  }
}

/// The buffer lacks `missing` cells at its end.
int count_often(int launches, int blocks, int missing) {
  const int count = blocks * 32;
  int* cells = nullptr;
  CHECK(cudaMallocManaged(&cells, (count - missing) * sizeof(int)));
  CHECK(cudaMemset(cells, 0, (count - missing) * sizeof(int)));
  for (int launch = 0; launch < launches; ++launch) {
    count_up<<<blocks, 32>>>(cells, count);
  }
  CHECK(cudaDeviceSynchronize());
  long sum = 0;
  for (int index = 0; index < count - missing; ++index) {
    sum += cells[index];
  }
  std::printf("the sum is %ld\n", sum);
  CHECK(cudaFree(cells));
  return 0;
}

/// Launches on device memory, with a memset among them. The last starts `shift` cells into it.
int count_on_device(int shift) {
  constexpr int blocks = 100;
  constexpr int count = blocks * 32;
  int* cells = nullptr;
  CHECK(cudaMalloc(&cells, count * sizeof(int)));
  CHECK(cudaMemset(cells, 0, count * sizeof(int)));
  std::array<int, 2> ends{};
  for (int launch = 1; launch <= 30; ++launch) {
    count_up<<<blocks, 32>>>(cells + (launch == 30 ? shift : 0), count);
    if (launch == 10) {
      CHECK(cudaMemset(cells, 0, sizeof(int)));
    }
  }
  CHECK(cudaMemcpy(ends.data(), cells, sizeof ends, cudaMemcpyDeviceToHost));
  std::printf("the counts are %d and %d\n", ends[0], ends[1]);
  CHECK(cudaFree(cells));
  return 0;
}

__global__ void note_address(unsigned long long* place, const int* cell) {
  *place = reinterpret_cast<unsigned long long>(cell);
}

__global__ void store_through(const unsigned long long* place, int value) {
  *reinterpret_cast<int*>(*place) = value;
}

/// Each round's second kernel reaches its buffer only by an address that the first has stored.
int hand_pointers_on(int rounds) {
  int sum = 0;
  for (int round = 1; round <= rounds; ++round) {
    int* cell = nullptr;
    unsigned long long* place = nullptr;
    CHECK(cudaMalloc(&cell, sizeof *cell));
    CHECK(cudaMalloc(&place, sizeof *place));
    note_address<<<1, 1>>>(place, cell);
    CHECK(cudaMemset(cell, 0, sizeof *cell));
    store_through<<<1, 1>>>(place, round);
    int value = 0;
    CHECK(cudaMemcpy(&value, cell, sizeof value, cudaMemcpyDeviceToHost));
    sum += value;
    CHECK(cudaFree(cell));
    CHECK(cudaFree(place));
  }
  std::printf("the sum is %d\n", sum);
  return 0;
}

__global__ void overrun_and_spin(volatile int* cells) {
  if (threadIdx.x == 0) {
    cells[32] = 1;
  }
  __syncwarp();
  while (true) {
    cells[threadIdx.x] = cells[threadIdx.x] + 1;
  }
}

int race_and_then_spin() {
  int* cells = nullptr;
  CHECK(cudaMalloc(&cells, 32 * sizeof(int)));
  CHECK(cudaMemset(cells, 0, 32 * sizeof(int)));
  flush(3);
  overrun_and_spin<<<1, 32>>>(cells);
  return 0;
}

__global__ void count_in_chain(volatile int* counts) {
  int before = 0;
  while (blockIdx.x != 0 && (before = counts[blockIdx.x - 1]) == 0) {
  }
  counts[blockIdx.x] = before + 1;
}

int chain(int blocks, bool waits) {
  int* counts = nullptr;
  CHECK(cudaMallocManaged(&counts, blocks * 32 * sizeof(int)));
  std::fill_n(counts, blocks * 32, 0);
  if (waits) {
    count_in_chain<<<blocks, 1>>>(counts);
    CHECK(cudaDeviceSynchronize());
  } else {
    count_up<<<blocks, 32>>>(counts, blocks * 32);
  }
  std::printf("the count is %d\n", counts[waits ? blocks - 1 : blocks * 32 - 1]);
  CHECK(cudaFree(counts));
  return 0;
}

int allocate_many(int count) {
  float* data = nullptr;
  for (int index = 0; index < count; ++index) {
    CHECK(cudaMalloc(&data, 31 * sizeof(float)));
  }
  fill<<<1, 32>>>(data, 1);
  return 0;
}

int main(int count, char** arguments) {
  const std::string name = count == 3 ? arguments[1] : "";
  const int size = count == 3 ? std::atoi(arguments[2]) : 0;
  if (name == "fill") {
    return fill_without_checks(size);
  }
  if (name == "laplace") {
    return laplace(size);
  }
  if (name == "square_block") {
    return number(1, dim3(size, size));
  }
  if (name == "rows") {
    return number(dim3(1, size), 1);
  }
  if (name == "flush") {
    return flush(size);
  }
  if (name == "race_between_fills") {
    return fill_without_checks(32) + flush(size) + fill_without_checks(32);
  }
  if (name == "launches") {
    return count_often(size, 1, 0) + flush(3);
  }
  if (name == "blocks") {
    return count_often(3, 1000, size);
  }
  if (name == "chain" || name == "no_wait") {
    return chain(size, name == "chain");
  }
  if (name == "on_device") {
    return count_on_device(size);
  }
  if (name == "pointers") {
    return hand_pointers_on(size);
  }
  if (name == "spin") {
    return race_and_then_spin();
  }
  if (name == "allocations") {
    return allocate_many(size);
  }
  if (name == "exit_with") {
    return fill_without_checks(32) + size;
  }
  if (name == "abort") {
    fill_without_checks(32);
    std::abort();
  }
  return size;
}
