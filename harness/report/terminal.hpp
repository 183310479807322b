#pragma once

#include <cstdio>
#include <iosfwd>

namespace warpdiff::detail {

enum class Colour { off, on };

/// On for a terminal, unless NO_COLOR is set or TERM is "dumb".
Colour colour_for(std::FILE* stream);
/// Off for all but the standard streams, and for those once they are redirected.
Colour colour_for(const std::ostream& stream);

}  // namespace warpdiff::detail
