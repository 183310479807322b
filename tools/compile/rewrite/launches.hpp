#pragma once

#include <string>

#include "tools/compile/rewrite/edits.hpp"
#include "tools/compile/rewrite/unit.hpp"

// These lead to what emu/source/cuda/launches.hpp declares.

namespace warpdiff::detail {

/// Makes each `<<<>>>` a configuration, followed by a plain call of the kernel.
void rewrite_launches(const Source& source, Edits& edits);

/// Puts the probe at the top of each kernel, and names the parameters that have no name.
void add_probes(const Unit& unit, const std::string& image_symbol, Edits& edits);

/// Marks the calls of the runtime API that are statements of their own, and so check no error.
void mark_dropped_results(const Unit& unit, Edits& edits);

}  // namespace warpdiff::detail
