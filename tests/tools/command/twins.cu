// Pairs of programs that differ in one bug. `twins NAME 0` has the bug, and `twins NAME 1` has the
// cure that the report advises. A cured program exits with 0 only if its result is right.
// Not for clang-tidy: it holds <<<>>>.

#include <cooperative_groups.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

/// Zeroed device memory.
template <class T>
class Array {
 public:
  explicit Array(std::size_t count) : count_(count) {
    cudaMalloc(&data_, count * sizeof(T));
    cudaMemset(data_, 0, count * sizeof(T));
  }
  ~Array() { cudaFree(data_); }

  operator T*() const { return data_; }
  T at(std::size_t index) const {
    std::vector<T> all(count_);
    cudaMemcpy(all.data(), data_, count_ * sizeof(T), cudaMemcpyDeviceToHost);
    return all[index];
  }

 private:
  T* data_ = nullptr;
  std::size_t count_;
};

__global__ void number(int* out, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) {
    out[index] = index;
  }
}

bool short_grid(bool cured) {
  constexpr int count = 200;
  int* out = nullptr;
  cudaMalloc(&out, count * sizeof(int));
  number<<<(cured ? count + 63 : count) / 64, 64>>>(out, count);
  int host[count];
  cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
  cudaFree(out);
  return host[count - 1] == count - 1;
}

bool host_overrun(bool cured) {
  Array<int> out(64);
  number<<<1, 64>>>(out, 64);
  std::vector<int> host(cured ? 64 : 63);
  cudaMemcpy(host.data(), out, 64 * sizeof(int), cudaMemcpyDeviceToHost);
  return host[62] == 62;
}

bool in_child(bool cured) {
  if (fork() == 0) {
    {
      Array<int> out(8);
      number<<<1, 32>>>(out, cured ? 8 : 9);
      cudaDeviceSynchronize();
    }
    std::exit(0);
  }
  return wait(nullptr) > 0;
}

__global__ void count_threads(int* total, bool resets) {
  if (resets && blockIdx.x == 0 && threadIdx.x == 0) {
    atomicExch(total, 0);
  }
  __syncthreads();
  atomicAdd(total, 1);
}

bool reset(bool cured) {
  Array<int> total(1);
  count_threads<<<4, 32>>>(total, !cured);
  return total.at(0) == 128;
}

__global__ void drain(int* total, int* taken) {
  if (blockIdx.x == 0) {
    *taken = atomicExch(total, 0);
  } else {
    atomicAdd(total, 1);
  }
}

bool drained(bool cured) {
  Array<int> total(1);
  Array<int> taken(1);
  cured ? drain<<<4, 1>>>(total, taken) : count_threads<<<4, 1>>>(total, true);
  return total.at(0) + taken.at(0) == 3;
}

__global__ void sum_in_last_block(int* parts, unsigned* done, bool acquires) {
  parts[blockIdx.x] = 1;
  __threadfence();
  if (atomicAdd(done, 1) == gridDim.x - 1) {
    if (acquires) {
      __threadfence();
    }
    parts[3] = parts[0] + parts[1] + parts[2];
  }
}

bool no_acquire(bool cured) {
  Array<int> parts(4);
  Array<unsigned> done(1);
  sum_in_last_block<<<3, 1>>>(parts, done, cured);
  return parts.at(3) == 3;
}

__global__ void read_beside_lock(int* lock, int* value, int* out, bool reads_earlier_launch) {
  if (blockIdx.x == 0 && !reads_earlier_launch) {
    *value = 5;
  }
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  ++out[0];
  __threadfence();
  atomicExch(lock, 0);
  if (blockIdx.x == 1) {
    out[1] = *value;
  }
}

bool lucky_lock(bool cured) {
  Array<int> lock(1);
  Array<int> value(1);
  Array<int> out(2);
  read_beside_lock<<<2, 1>>>(lock, value, out, cured);
  return out.at(0) == 2;
}

__global__ void count_in_warp(int* out, bool waits) {
  __shared__ int count;
  if (threadIdx.x == 0) {
    count = 0;
  }
  __syncwarp();
  atomicAdd(&count, 1);
  if (waits) {
    __syncwarp();
  }
  out[threadIdx.x] = count;
}

bool atomic_and_plain(bool cured) {
  Array<int> out(32);
  count_in_warp<<<1, 32>>>(out, cured);
  return out.at(0) == 32;
}

#define SCAN_STEP(distance)                    \
  sum += cells[32 + threadIdx.x - (distance)]; \
  waits ? __syncwarp() : void();               \
  cells[32 + threadIdx.x] = sum;               \
  waits ? __syncwarp() : void()

__global__ void scan_in_warp(int* out, bool waits) {
  __shared__ volatile int cells[64];
  int sum = 1;
  cells[threadIdx.x] = 0;
  cells[32 + threadIdx.x] = sum;
  __syncwarp();
  SCAN_STEP(1);
  SCAN_STEP(2);
  SCAN_STEP(4);
  SCAN_STEP(8);
  SCAN_STEP(16);
  out[threadIdx.x] = sum;
}

bool lock_step(bool cured) {
  Array<int> out(32);
  scan_in_warp<<<1, 32>>>(out, cured);
  return out.at(31) == 32;
}

struct Particle {
  float position;
  float speed;
};

__global__ void push(Particle* particles, bool own) {
  particles[own ? threadIdx.x : 1].speed = threadIdx.x;
}

bool member(bool cured) {
  Array<Particle> particles(2);
  push<<<1, 2>>>(particles, cured);
  return particles.at(1).speed == 1;
}

__global__ void shift(const int* in, int* out, bool tests_first) {
  if (!tests_first || threadIdx.x > 0) {
    out[threadIdx.x] = in[threadIdx.x - 1] + 1;
  }
}

bool wrapped_index(bool cured) {
  Array<int> in(4);
  Array<int> out(4);
  shift<<<1, 4>>>(in, out, cured);
  return out.at(3) == 1;
}

__device__ __noinline__ void add_one(int* word, bool atomically) {
  atomically ? atomicAdd(word, 1) : ++*word;
}

__global__ void count_locally(int* out, bool atomically) {
  int count = 0;
  add_one(&count, atomically);
  *out = count;
}

bool local_atomic(bool cured) {
  Array<int> out(1);
  count_locally<<<1, 1>>>(out, !cured);
  return out.at(0) == 1;
}

__device__ int sign_of(int value) {
  if (value > 0) {
    return 1;
  }
  if (value < 0) {
    return -1;
  }
}

__global__ void take_sign(int* out, int value) {
  *out = sign_of(value);
}

bool missing_return(bool cured) {
  Array<int> out(1);
  take_sign<<<1, 1>>>(out, cured ? 7 : 0);
  return out.at(0) == 1;
}

struct Window {
  int size;
  int taps[3];
};

__device__ void clear_taps(Window& window) {
  for (int index = 0; index < window.size; ++index) {
    window.taps[index] = 0;
  }
}

__global__ void use_window(int* out, int size) {
  Window window{size, {1, 1, 1}};
  clear_taps(window);
  *out = window.taps[2] + 1;
}

bool last_member(bool cured) {
  Array<int> out(1);
  use_window<<<1, 1>>>(out, cured ? 3 : 4);
  return out.at(0) == 1;
}

template <bool Sets>
__global__ void add_up(int* out, int count) {
  int sum;
  if (Sets) {
    sum = 0;
  }
  for (int term = 0; term < count; ++term) {
    sum += out[1 + term];
  }
  *out = sum;
}

bool unset_local(bool cured) {
  Array<int> out(3);
  cured ? add_up<true><<<1, 1>>>(out, 2) : add_up<false><<<1, 1>>>(out, 2);
  return out.at(0) == 0;
}

__global__ void match(const int* keys, int* out) {
  if (*keys == 123456) {
    *out = 1;
  }
}

bool unset_branch(bool cured) {
  Array<int> out(1);
  int* keys = nullptr;
  cudaMalloc(&keys, sizeof(int));
  if (cured) {
    cudaMemset(keys, 0, sizeof(int));
  }
  match<<<1, 1>>>(keys, out);
  cudaFree(keys);
  return out.at(0) == 0;
}

__global__ void use_shared(int* out) {
  extern __shared__ int cells[];
  cells[0] = 1;
  *out = cells[0];
}

bool shared_limit(bool cured) {
  const int bytes = (cured ? 98 : 100) << 10;
  Array<int> out(1);
  cudaFuncSetAttribute(use_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  use_shared<<<1, 1, bytes>>>(out);
  return out.at(0) == 1;
}

__global__ void __cluster_dims__(4) in_fours(int* out) {
  out[blockIdx.x] = 1;
}

bool cluster_size(bool cured) {
  Array<int> out(8);
  in_fours<<<cured ? 8 : 6, 1>>>(out);
  return out.at(7) == 1;
}

__global__ void meet_from_two_places(int* out, bool as_group) {
  const auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x < 32) {
    out[threadIdx.x] = 1;
    as_group ? block.sync() : __syncthreads();
  } else {
    as_group ? block.sync() : __syncthreads();
    out[threadIdx.x] = out[threadIdx.x - 32];
  }
}

bool two_arms(bool cured) {
  Array<int> out(64);
  meet_from_two_places<<<1, 64>>>(out, cured);
  return out.at(63) == 1;
}

__global__ void store_by_tagged(std::uint64_t tagged, int index) {
  reinterpret_cast<int*>(tagged << 8 >> 8)[index] = 1;
}

bool tagged_pointer(bool cured) {
  Array<int> out(2);
  const auto address = reinterpret_cast<std::uint64_t>(static_cast<int*>(out));
  store_by_tagged<<<1, 1>>>(address | std::uint64_t{3} << 60, cured ? 1 : 2);
  return out.at(1) == 1;
}

bool after_reset(bool cured) {
  int* out = nullptr;
  cured ? cudaMallocAsync(&out, sizeof(int), nullptr) : cudaMalloc(&out, sizeof(int));
  cudaDeviceReset();
  number<<<1, 1>>>(out, 1);
  return cudaFreeAsync(out, nullptr) == cudaSuccess;
}

// The rest are correct programs that resemble the bugs above.

__global__ void reset_then_add(float* total) {
  const auto grid = cooperative_groups::this_grid();
  if (grid.thread_rank() == 0) {
    atomicExch(total, 0.0F);
  }
  grid.sync();
  const float terms[] = {1e8F, -1e8F, 1.0F};
  atomicAdd(total, terms[blockIdx.x]);
}

bool ordered_reset(bool /*cured*/) {
  Array<float> total(1);
  float* pointer = total;
  void* arguments[] = {&pointer};
  return cudaLaunchCooperativeKernel(reinterpret_cast<void*>(reset_then_add), 3, 1, arguments) ==
         cudaSuccess;
}

struct Rows {
  int count;
  int cells[1][2];
};

__global__ void fill_rows(Rows* rows) {
  rows->cells[threadIdx.x][1] = 1;
}

bool flexible_array(bool /*cured*/) {
  Array<Rows> rows(2);
  fill_rows<<<1, 2>>>(rows);
  return rows.at(0).cells[0][1] == 1;
}

__global__ void sine_of_tile(float* values, int count) {
  __shared__ float tile[32];
  __shared__ float sines[32];
  if (threadIdx.x < count) {
    tile[threadIdx.x] = values[threadIdx.x];
  }
  __syncthreads();
  sines[threadIdx.x] = sinf(tile[threadIdx.x]);
  __syncthreads();
  if (threadIdx.x < count) {
    values[threadIdx.x] = sines[count - 1 - threadIdx.x];
  }
}

bool padding_lanes(bool /*cured*/) {
  Array<float> values(20);
  sine_of_tile<<<1, 32>>>(values, 20);
  return values.at(0) == 0;
}

__global__ void walk(int* out, int steps) {
  int first[4] = {};
  int second[4] = {};
  for (int* next = first; steps-- > 0;) {
    *next++ = 1;
  }
  second[threadIdx.x] = 2;
  *out = first[threadIdx.x] + second[3 - threadIdx.x];
}

bool walking_pointer(bool cured) {
  Array<int> out(1);
  walk<<<1, 1>>>(out, cured ? 4 : 5);
  return out.at(0) == 1;
}

template <int Count>
__global__ void load_in_fours(const float4* in, float* out) {
  __align__(16) float row[Count];
  for (int part = 0; part < 2; ++part) {
    reinterpret_cast<float4*>(row)[part] = in[part];
  }
  *out = row[5] + 1;
}

bool wide_store(bool cured) {
  Array<float4> in(2);
  Array<float> out(1);
  (cured ? load_in_fours<8> : load_in_fours<6>)<<<1, 1>>>(in, out);
  return out.at(0) == 1;
}

__global__ void keep_pointer(int* out, bool is_outer) {
  int outer[2] = {3, 3};
  const int* chosen = outer;
  if (!is_outer) {
    int inner[2] = {*out, *out};
    chosen = inner;
  }
  *out = chosen[threadIdx.x];
}

bool ended_scope(bool cured) {
  Array<int> out(1);
  keep_pointer<<<1, 1>>>(out, cured);
  return out.at(0) == 3;
}

/// Both of g++'s fill values happen to give the right result.
template <bool IsSet>
__global__ void find_largest(float* values, int count) {
  float largest;
  if (IsSet) {
    largest = values[0];
  }
  for (int index = 0; index < count; ++index) {
    largest = fmaxf(largest, values[index]);
  }
  values[0] = largest + 1;
}

bool unset_maximum(bool cured) {
  Array<float> values(5);
  (cured ? find_largest<true> : find_largest<false>)<<<1, 1>>>(values, 5);
  return values.at(0) == 1;
}

/// nvcc drops the unset value, so its code is right.
template <bool IsSet>
__global__ void add_first(const float* in, float* total) {
  float term;
  if (IsSet) {
    term = 0;
  }
  if (threadIdx.x == 0) {
    term = *in + 1;
  }
  atomicAdd(total, term);
}

bool unset_term(bool cured) {
  Array<float> in(1), total(1);
  (cured ? add_first<true> : add_first<false>)<<<1, 2>>>(in, total);
  return total.at(0) == 1;
}

#if CUDART_VERSION < 13000
#define __block_size__(...)
#endif

__global__ void __block_size__((64, 1, 1)) of_fixed_size(int* out) {
  out[threadIdx.x] = 1;
}

bool block_size(bool cured) {
  Array<int> out(64);
  of_fixed_size<<<1, cured ? 64 : 32>>>(out);
  return cudaGetLastError() == cudaSuccess && out.at(63) == 1;
}

template <int Count>
__global__ void use_scratch(int* out, int index) {
  volatile int scratch[Count];
  scratch[index] = 1;
  *out = scratch[index];
}

bool local_limit(bool cured) {
  Array<int> out(1);
  (cured ? use_scratch<1024> : use_scratch<140000>)<<<1, 1>>>(out, 7);
  return cudaGetLastError() == cudaSuccess && out.at(0) == 1;
}

__global__ void leave_loop(int* out, bool leaves_first) {
  __shared__ int ring[64];
  for (int round = 0;; ++round) {
    const bool is_done = round == 1 + static_cast<int>(threadIdx.x / 32);
    if (leaves_first && is_done) {
      break;
    }
    ring[threadIdx.x] = round;
    __syncthreads();
    if (is_done) {
      break;
    }
  }
  if (leaves_first) {
    __syncthreads();
  }
  out[threadIdx.x] = ring[threadIdx.x];
}

bool loop_exit(bool cured) {
  Array<int> out(64);
  leave_loop<<<1, 64>>>(out, !cured);
  return out.at(63) == 2;
}

__shared__ int cells[2];

struct Base {
  int cells[4];
};

struct Derived : Base {
  __device__ int last() const { return cells[3]; }
};

__global__ void read_inherited(int* out, bool reads_shared) {
  cells[threadIdx.x] = 1;
  *out = reads_shared ? cells[3 * *out + 2] : Derived{{{1, 2, 3, 4}}}.last();
}

bool inherited(bool cured) {
  Array<int> out(1);
  read_inherited<<<1, 1>>>(out, !cured);
  return out.at(0) == 4;
}

__global__ void add_under_lock(int* lock, volatile int* total, bool fences) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  if (fences) {
    __threadfence();
  }
  *total = *total + 1;
  __threadfence();
  atomicExch(lock, 0);
}

bool unfenced_lock(bool cured) {
  Array<int> lock(1), total(1);
  add_under_lock<<<3, 1>>>(lock, total, cured);
  return total.at(0) == 3;
}

struct Reader {
  const int* next;

  __device__ int take() { return *next++; }
};

__global__ void store_pair(int* out, bool is_ordered) {
  const int words[] = {1, 1000};
  Reader reader{words};
  int2 pair{};
  if (is_ordered) {
    pair = {reader.take(), reader.take()};
  } else {
    pair = make_int2(reader.take(), reader.take());
  }
  out[pair.x] = pair.y;
}

bool argument_order(bool cured) {
  Array<int> out(2);
  store_pair<<<1, 1>>>(out, cured);
  return out.at(1) == 1000;
}

bool beside_open_order(bool cured) {
  Array<int> out(cured ? 2 : 1);
  store_pair<<<1, 1>>>(out, cured);
  return out.at(0) == 0;
}

/// A lane past the end adds its unset term and subtracts it again, as CUB's exclusive sum does.
__global__ void sum_before(unsigned* values, unsigned count) {
  unsigned own;
  if (threadIdx.x < count) {
    own = values[threadIdx.x] + 1;
  }
  unsigned sum = own;
  for (unsigned step = 1; step < 32; step *= 2) {
    const unsigned lower = __shfl_up_sync(~0U, sum, step);
    sum += threadIdx.x >= step ? lower : 0;
  }
  if (threadIdx.x <= count) {
    values[threadIdx.x] = sum - __shfl_sync(~0U >> (31 - count), own, threadIdx.x);
  }
}

bool cancelled_term(bool /*cured*/) {
  Array<unsigned> values(21);
  sum_before<<<1, 32>>>(values, 20);
  return values.at(20) == 20;
}

int* allocate(int count) {
  int* memory = nullptr;
  cudaMalloc(reinterpret_cast<void**>(&memory), count * sizeof(int));
  return memory;
}

/// Overruns the allocation whose name is given.
bool names(const std::string& chosen) {
  struct {
    int* cells;
  } grid{};
  int* d_sums = nullptr;
  cudaMalloc((void**)&grid.cells, 3 * sizeof(int)), cudaMalloc(&d_sums, 3 * sizeof(int));
  int* energy = allocate(3);
  Array<int> left(3), right(3);
  const std::map<std::string, int*> all{{"grid.cells", grid.cells},
                                        {"d_sums", d_sums},
                                        {"energy", energy},
                                        {"right", right},
                                        {"out", allocate(3)}};
  number<<<1, 4>>>(all.at(chosen), 4);
  return true;
}

#define TWINS(name) \
  { #name, name }

int main(int /*count*/, char** words) {
  const std::map<std::string, bool (*)(bool)> programs{
      TWINS(short_grid),       TWINS(host_overrun),
      TWINS(in_child),         TWINS(reset),
      TWINS(no_acquire),       TWINS(lucky_lock),
      TWINS(atomic_and_plain), TWINS(lock_step),
      TWINS(member),           TWINS(wrapped_index),
      TWINS(local_atomic),     TWINS(missing_return),
      TWINS(last_member),      TWINS(unset_local),
      TWINS(unset_branch),     TWINS(shared_limit),
      TWINS(cluster_size),     TWINS(two_arms),
      TWINS(tagged_pointer),   TWINS(after_reset),
      TWINS(drained),          TWINS(ordered_reset),
      TWINS(flexible_array),   TWINS(padding_lanes),
      TWINS(cancelled_term),   TWINS(walking_pointer),
      TWINS(wide_store),       TWINS(ended_scope),
      TWINS(unset_maximum),    TWINS(unset_term),
      TWINS(block_size),       TWINS(local_limit),
      TWINS(loop_exit),        TWINS(inherited),
      TWINS(unfenced_lock),    TWINS(argument_order),
      TWINS(beside_open_order)};
  if (words[1] == std::string("names")) {
    return names(words[2]) ? 0 : 1;
  }
  return programs.at(words[1])(words[2][0] == '1') ? 0 : 1;
}
