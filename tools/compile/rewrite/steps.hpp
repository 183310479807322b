#pragma once

// The rewriter's larger steps, which rewrite.cpp runs.

#include <set>
#include <string>

#include "tools/compile/rewrite/outline.hpp"

namespace warpdiff::detail::tools {

/// Turns `kernel<<<shape>>>(arguments)` into a LaunchConfiguration of the shape, followed by a
/// plain call of the kernel. emu/source/cuda/launches.hpp declares what the new code calls.
void rewrite_launches(const Source& source, Edits& edits);
/// Puts a probe at the top of the host program's copy of each kernel. The probe is a call that
/// hands the kernel's identity and arguments to warpdiff, after which the kernel returns.
void add_probes(const TranslationUnit& unit, const std::string& image_symbol, Edits& edits);
/// Marks each runtime API call that is a statement of its own, and so ignores the returned error.
void mark_dropped_results(const TranslationUnit& unit, Edits& edits);
/// Wraps the first argument of cudaMalloc and the like in note_allocated_type(), inside any cast to
/// void**, so that the runtime learns the buffer's element type.
void note_allocated_types(const TranslationUnit& unit, Edits& edits);

/// Moves every __shared__ variable to the running block's storage. The declaration becomes a
/// typedef, whose syntax is the same in all its forms, so
///
///     __shared__ float tile[16][16];
///
/// turns into
///
///     typedef float WarpdiffShared_tile[16][16];
///     static constexpr SharedVariable<WarpdiffShared_tile> warpdiff_shared_tile{"tile"};
///     auto& tile = warpdiff_shared_tile.get();
///
/// Where that reference cannot serve (at namespace scope, in a nested lambda, past a label that
/// can be jumped to), each use becomes `warpdiff_shared_tile.get()` instead.
///
/// Returns the tokens that use a __shared__ variable. Throws Error for a form it cannot rewrite.
std::set<TokenIndex> rewrite_shared_variables(const TranslationUnit& unit, Edits& edits);

/// Replaces each asm statement that holds PTX. A statement in a system header is translated to C++
/// if possible. Any other statement becomes a call that stops the emulation. An asm statement that
/// exists only in the host branch of a __host__ __device__ function is host assembly, and stays.
void rewrite_inline_ptx(const TranslationUnit& unit, const std::set<std::string>& ptx_places,
                        Edits& edits);

}  // namespace warpdiff::detail::tools
