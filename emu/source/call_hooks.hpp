#pragma once

#include "core/model/address_space.hpp"

namespace warpdiff::detail {

/// From now on, a kernel that calls through a pointer into the program or library which holds
/// `host_code` is ended. Such a pointer was made on the host, and leads to code without hooks.
void forbid_calls_into(Address host_code);

}  // namespace warpdiff::detail
