#pragma once

#include <mutex>

namespace warpdiff::detail {

/// The address space, the signal handlers and the runtime API's state are the whole process's, so
/// threads take turns. Hold this to launch, to make or release memory, and to use an Observation.
inline std::unique_lock<std::recursive_mutex> device_turn() {
  static auto& mutex = *new std::recursive_mutex;
  return std::unique_lock(mutex);
}

}  // namespace warpdiff::detail
