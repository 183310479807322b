#pragma once

// The calls by which device code, compiled by the host compiler, reaches the emulator. The CUDA
// vocabulary and the compile step's rewrites are built on these. Each call takes its place in the
// source from its return address.

#include <vector_types.h>

#include <cstddef>
#include <cstdint>

#include "../../engine/operations.hpp"

namespace warpdiff::detail {

/// Where the running block keeps a __shared__ variable.
__attribute__((const)) void* shared_address(const SharedDeclaration* declaration) noexcept;

/// A block barrier. Gives how many threads came, in the high half, and how many of them with a
/// true predicate, in the low half.
std::uint64_t block_barrier(bool predicate) noexcept;

/// Waits for the live lanes in `mask`. `value` holds the operand's bits, zero-extended; `lane`
/// (a source lane, delta or lane mask) and `width` matter to shuffles only.
std::uint64_t warp_collective(WarpOperation operation, unsigned mask, std::uint64_t value, int lane,
                              int width) noexcept;

/// The new bits of an atomic word, given its old bits and the operation's two operands. The
/// emulator calls it with hooks live, so it must touch no memory.
using AtomicUpdate = std::uint64_t (*)(std::uint64_t old, std::uint64_t first,
                                       std::uint64_t second);

/// Replaces the word at `address` with update(old, first, second), and gives the old bits. For
/// compare_exchange, `first` is the expected value. For a load, `update` is not called. Works on
/// host memory too, when called outside a kernel.
std::uint64_t atomic_operation(const volatile void* address, AtomicForm form, AtomicUpdate update,
                               std::uint64_t first, std::uint64_t second) noexcept;

/// Starts an asynchronous copy to shared memory, of 4, 8 or 16 `bytes`. Those past `source_bytes`
/// are zeros. The destination has no value until the copy is finished.
void start_copy(void* destination, const void* source, std::size_t bytes,
                std::size_t source_bytes) noexcept;
/// Makes a group of the copies that the running thread has started since its last group.
void commit_copies() noexcept;
/// Finishes all of its groups but the latest `most_pending`.
void finish_copies(unsigned most_pending) noexcept;

/// Global memory for the barrier of a whole grid, zero at first. Null unless the launch is
/// cooperative.
void* grid_workspace() noexcept;

/// Whether an address lies in the running block's shared memory, or on the running thread's stack.
bool is_shared_address(const volatile void* address) noexcept;
bool is_local_address(const volatile void* address) noexcept;

/// How far the running launch wants this result of an approximate function to be off, as a
/// fraction from -1 to 1 of its documented error. It is 0 but in an experiment.
double nudge_of(double result) noexcept;
/// The result, moved by that fraction of an error of `ulps`.
float off_by_ulps(float result, int ulps) noexcept;
double off_by_ulps(double result, int ulps) noexcept;

void memory_fence(Scope scope) noexcept;
/// Lets other threads run, as __nanosleep does.
void yield_thread() noexcept;
/// A count that rises with every call, and marks the launch as one that depends on time.
std::uint64_t read_clock() noexcept;
/// Ends the running thread, as __trap() does.
[[noreturn]] void trap_thread(const char* reason = "") noexcept;
/// Stops the emulation, which cannot go on: `what` is a noun phrase such as "inline PTX".
[[noreturn]] void reach_unsupported(const char* what) noexcept;

/// The compile step puts this at the top of each __device__-only function of the host program
/// that depends on __CUDA_ARCH__. Its host branch is one that nvcc never compiles, so a run of
/// the host branches that gets here is dropped. Outside such a run it does nothing.
void reach_device_only_code() noexcept;

}  // namespace warpdiff::detail

// The emulator sets these whenever it switches threads. They are const here, which keeps the
// compiler from hooking reads of them, and are named by their assembler labels. gdb takes those
// for the names that a user would type, and no symbol that a program exports can be spelt so.
#define WARPDIFF_DETAIL_BUILT_IN(label) __asm__(label) __attribute__((tls_model("initial-exec")))
#ifndef WARPDIFF_DETAIL_ENGINE
extern __thread const uint3 threadIdx WARPDIFF_DETAIL_BUILT_IN("_ZL9threadIdx");
extern __thread const uint3 blockIdx WARPDIFF_DETAIL_BUILT_IN("_ZL8blockIdx");
extern __thread const dim3 blockDim WARPDIFF_DETAIL_BUILT_IN("_ZL8blockDim");
extern __thread const dim3 gridDim WARPDIFF_DETAIL_BUILT_IN("_ZL7gridDim");
#endif
