#pragma once

#include <driver_types.h>

// All work is done at once, in the order in which the host asks for it. That is one of the orders
// that streams and events allow, so they are only handles. Hold device_turn().

namespace warpdiff::detail {

/// A default stream, or one that was made and is not destroyed.
bool is_live_stream(cudaStream_t stream);

}  // namespace warpdiff::detail
