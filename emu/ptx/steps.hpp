#pragma once

// The steps. Each runs one decoded instruction for the active lanes of a warp. A comment gives the
// instruction's operands as `results <- sources`, and the meaning of `immediate` and `detail`.

#include <cstdint>
#include <optional>
#include <string_view>

#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu::step {

// register_steps.cpp

/// `detail` is the Computation.
void compute(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- dividend, divisor. Reports an integer division that has no result.
void check_division(PtxWarp& warp, const PtxInstruction& instruction);
/// value <- nothing. `immediate` is from find_special_register.
void read_special(PtxWarp& warp, const PtxInstruction& instruction);
/// Takes a name such as "%tid.x".
std::optional<std::int64_t> find_special_register(std::string_view name);
/// address <- nothing. `detail` is the SharedDeclaration, and `immediate` an offset in it.
void shared_address(PtxWarp& warp, const PtxInstruction& instruction);
/// address <- nothing. `immediate` is an offset in the function's frame.
void frame_address(PtxWarp& warp, const PtxInstruction& instruction);
/// address <- nothing. `immediate` is an offset in the kernel's parameters.
void parameter_address(PtxWarp& warp, const PtxInstruction& instruction);
/// address <- nothing. Gives the generic address at which the block's shared addresses start.
void shared_window(PtxWarp& warp, const PtxInstruction& instruction);
/// predicate <- address. `immediate` is an AddressSpace.
void is_in_space(PtxWarp& warp, const PtxInstruction& instruction);
enum class AddressSpace : std::uint8_t { global, shared, cluster, local, constant, parameter };

// memory_steps.cpp. `immediate` is the address's offset.

/// elements <- address
void load(PtxWarp& warp, const PtxInstruction& instruction);
/// elements <- nothing. Loads from the kernel's parameters.
void load_parameter(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- address, elements
void store(PtxWarp& warp, const PtxInstruction& instruction);
/// old elements <- address, elements, and the new value for a compare-and-swap
void update_atomically(PtxWarp& warp, const PtxInstruction& instruction);
/// `immediate` is the Scope.
void fence(PtxWarp& warp, const PtxInstruction& instruction);

// matrix_steps.cpp. A step that computes a matrix leaves it in the warp, for take_matrix.

/// For any instruction but a wgmma.
inline constexpr std::size_t most_matrix_registers = 8;

/// Waits for all lanes. `immediate` is the WarpOperation that stands for the wait.
void gather_warp(PtxWarp& warp, const PtxInstruction& instruction);
void require_whole_warp(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- the registers of A, B and C. `detail` is the MatrixProduct.
void multiply_matrices(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- registers. `immediate` is the MatrixMove.
void move_matrices(PtxWarp& warp, const PtxInstruction& instruction);
/// Matrices of 8 by 8 halves. They lie either in rows, four registers of one lane to each, or as
/// fragments, one register of all lanes to each matrix.
struct MatrixMove {
  std::uint32_t count = 1;
  bool is_from_rows = false;
  bool is_to_rows = false;
  bool transposes = false;
};
/// registers <- nothing
void take_matrix(PtxWarp& warp, const PtxInstruction& instruction);

// control_steps.cpp

void jump(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- value. The lanes whose value equals `immediate` go to the target.
void branch(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- function address. `detail` is the Signature of the caller's .param variables.
void call(PtxWarp& warp, const PtxInstruction& instruction);
void return_to_caller(PtxWarp& warp, const PtxInstruction& instruction);
void exit(PtxWarp& warp, const PtxInstruction& instruction);
void trap(PtxWarp& warp, const PtxInstruction& instruction);
void wait_for_dependency(PtxWarp& warp, const PtxInstruction& instruction);
void sleep(PtxWarp& warp, const PtxInstruction& instruction);
/// `detail` is a std::string that names what cannot be run.
void unsupported(PtxWarp& warp, const PtxInstruction& instruction);

// system_calls.cpp

/// Runs a call of a function that the driver supplies, such as vprintf, for one lane.
void call_system(PtxWarp& warp, const PtxInstruction& call, unsigned lane, std::string_view name);

// sync_steps.cpp. An instruction that waits is two steps: one arrives, and the next takes the
// result.

/// nothing <- predicate. A barrier for the whole block. `detail` is the instruction that stands for
/// it in findings. `immediate` is 1 if the barrier is aligned.
void barrier(PtxWarp& warp, const PtxInstruction& instruction);
/// result <- nothing. `immediate` is a BarrierReduction.
void take_barrier_result(PtxWarp& warp, const PtxInstruction& instruction);
void take_named_barrier_result(PtxWarp& warp, const PtxInstruction& instruction);
enum class BarrierReduction : std::uint8_t { count, all, any };
/// nothing <- mask, lane, segment, value. `immediate` is the WarpOperation.
void shuffle(PtxWarp& warp, const PtxInstruction& instruction);
/// value, predicate <- nothing
void take_shuffle_result(PtxWarp& warp, const PtxInstruction& instruction);
/// nothing <- mask, value. `immediate` is the WarpOperation.
void collective(PtxWarp& warp, const PtxInstruction& instruction);
/// result, whether it is not 0 <- nothing
void take_collective_result(PtxWarp& warp, const PtxInstruction& instruction);
/// mask <- nothing
void active_mask(PtxWarp& warp, const PtxInstruction& instruction);

}  // namespace warpdiff::detail::emu::step
