#pragma once

#include <warpdiff/finding.hpp>

namespace warpdiff::detail {

/// What every finding of the kind means, as a sentence.
const char* summary_of(Kind kind);

}  // namespace warpdiff::detail
