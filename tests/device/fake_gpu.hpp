#pragma once

// The real worker, on the fake driver.

#include <string>
#include <vector>

#include "device/gpu.hpp"

namespace warpdiff::detail::device {

inline const GpuSettings three_runs{.timeout = 60, .runs = 3};

inline std::vector<std::string> worker_command(const std::string& driver_mode = "") {
  return {"env", "LD_LIBRARY_PATH=" FAKE_DRIVER_FOLDER, "FAKE_DRIVER=" + driver_mode, WORKER};
}

}  // namespace warpdiff::detail::device
