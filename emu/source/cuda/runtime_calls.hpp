#pragma once

// The functions through which device code, as g++ compiles it, calls the emulator. The intrinsics
// and the compile step's rewrites use them. Each finds its source line by its return address.

#include <vector_types.h>

#include <cstddef>
#include <cstdint>

#include "../../engine/operations.hpp"

namespace warpdiff::detail {

/// Where the running block keeps a __shared__ variable.
__attribute__((const)) void* shared_address(const SharedDeclaration* declaration) noexcept;

/// Waits at a block barrier. The high half of the result is how many threads arrived, and the low
/// half is how many of them had a true predicate.
std::uint64_t block_barrier(bool predicate) noexcept;

/// Waits for the live lanes in `mask`. `value` holds the operand's bits, zero-extended; `lane`
/// (a source lane, delta or lane mask) and `width` matter to shuffles only.
std::uint64_t warp_collective(WarpOperation operation, unsigned mask, std::uint64_t value, int lane,
                              int width) noexcept;

/// Computes the new bits of an atomic word from its old bits and the two operands. The function is
/// compiled with hooks and called from inside the emulator, so it must not touch memory.
using AtomicUpdate = std::uint64_t (*)(std::uint64_t old, std::uint64_t first,
                                       std::uint64_t second);

/// Replaces the word at `address` with update(old, first, second), and gives the old bits. For
/// compare_exchange, `first` is the expected value. For a load, `update` is not called. Works on
/// host memory too, when called outside a kernel. Pass `form` as a temporary: a named one is a
/// local in memory, and its kernel would then need the run that checks locals.
std::uint64_t atomic_operation(const volatile void* address, AtomicForm form, AtomicUpdate update,
                               std::uint64_t first, std::uint64_t second) noexcept;

/// Starts an asynchronous copy to shared memory, of 4, 8 or 16 `bytes`. Those past `source_bytes`
/// are zeros. The destination has no value until the copy is finished.
void start_copy(void* destination, const void* source, std::size_t bytes,
                std::size_t source_bytes) noexcept;
/// Makes a group of the copies that the running thread has started since its last group.
void commit_copies() noexcept;
/// Finishes all of the running thread's groups of copies, except the latest `most_pending`.
void finish_copies(unsigned most_pending) noexcept;

/// Global memory for the barrier of a whole grid, zero at first. Null unless the launch is
/// cooperative.
void* grid_workspace() noexcept;

/// Whether an address lies in the running block's shared memory, or on the running thread's stack.
bool is_shared_address(const volatile void* address) noexcept;
bool is_local_address(const volatile void* address) noexcept;

/// The error to inject into this result of an approximate function, as a fraction from -1 to 1 of
/// the function's documented error. It is 0 unless the harness is rerunning the launch.
double nudge_of(double result) noexcept;
/// Adds that fraction of `ulps` units in the last place to a result.
float off_by_ulps(float result, int ulps) noexcept;
double off_by_ulps(double result, int ulps) noexcept;

void memory_fence(Scope scope) noexcept;
/// Lets other threads run, as __nanosleep does.
void yield_thread() noexcept;
/// Gives a count that rises with every call, and marks the launch as depending on time.
std::uint64_t read_clock() noexcept;
/// Ends the running thread, as __trap() does.
[[noreturn]] void trap_thread(const char* reason = "") noexcept;
/// Stops the emulation, which cannot go on: `what` is a noun phrase such as "inline PTX".
[[noreturn]] void reach_unsupported(const char* what) noexcept;

/// The compile step calls this at the top of each __device__-only function in the host program that
/// depends on __CUDA_ARCH__. nvcc never compiles the host branch of such a function, so a run of
/// the host branches that gets here is abandoned. At any other time the call does nothing.
void reach_device_only_code() noexcept;

}  // namespace warpdiff::detail

// The emulator sets these whenever it switches threads. They are const here, so that the compiler
// adds no hooks to reads of them. Their assembler labels are mangled as static variables: gdb then
// shows the names that a user would type, and no symbol that a program exports can clash with them.
#define WARPDIFF_DETAIL_BUILT_IN(label) __asm__(label) __attribute__((tls_model("initial-exec")))
#ifndef WARPDIFF_DETAIL_ENGINE
extern __thread const uint3 threadIdx WARPDIFF_DETAIL_BUILT_IN("_ZL9threadIdx");
extern __thread const uint3 blockIdx WARPDIFF_DETAIL_BUILT_IN("_ZL8blockIdx");
extern __thread const dim3 blockDim WARPDIFF_DETAIL_BUILT_IN("_ZL8blockDim");
extern __thread const dim3 gridDim WARPDIFF_DETAIL_BUILT_IN("_ZL7gridDim");
#endif
