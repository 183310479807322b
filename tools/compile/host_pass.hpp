#pragma once

#include "core/model/image.hpp"
#include "tools/compile/rewrite/rewrite.hpp"
#include "tools/compile/rewrite/unit.hpp"
#include "tools/compile/task.hpp"

// The two objects that are linked into the user's program.

namespace warpdiff::detail {

/// Makes output::host_object. `host` is from preprocess_for_host().
void compile_for_host(const Task& task, const Unit& host, const HostRewrite& rewrite);

/// Makes output::image_object, which defines the task's image symbol.
void embed_image(const Task& task, const Image& image);

}  // namespace warpdiff::detail
