#pragma once

// The resources that processes hold, as Linux counts them.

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

/// This process's children, oldest first. A child that has ended counts until it is reaped.
std::vector<pid_t> children();

/// How far this process's memory has risen since the object was made. The result is negative if
/// the system cannot reset its record of the peak.
class Peak {
 public:
  Peak();
  [[nodiscard]] long megabytes() const;

 private:
  bool is_kept_;
  long start_;
};

}  // namespace usage
