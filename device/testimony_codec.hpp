#pragma once

#include <cstddef>

#include "device/instrument/results.hpp"
#include "device/wire.hpp"

namespace warpdiff::detail {

void write_testimony(Writer& writer, const InstrumentedResult& instrumented);
/// Throws Malformed.
InstrumentedResult read_testimony(Reader& reader, std::size_t region_count);

}  // namespace warpdiff::detail
