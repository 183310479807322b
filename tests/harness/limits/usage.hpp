#pragma once

// What processes hold, as Linux counts it.

#include <sys/types.h>

#include <vector>

namespace usage {

struct Holdings {
  long megabytes = 0;
  long descriptors = 0;
  long threads = 0;
  long mappings = 0;
};

Holdings of(pid_t process);

/// Those of this process, the oldest first. One that has ended counts until it is reaped.
std::vector<pid_t> children();

/// How far this process's memory has risen since this was made. It is negative where the system
/// keeps no peak that can be reset.
class Peak {
 public:
  Peak();
  [[nodiscard]] long megabytes() const;

 private:
  bool is_kept_;
  long start_;
};

}  // namespace usage
