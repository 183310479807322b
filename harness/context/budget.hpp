#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/findings/report_data.hpp"
#include "harness/context/call_site.hpp"
#include "harness/pipeline/pipeline.hpp"

namespace warpdiff::detail::harness {

/// Shares WARPDIFF_BUDGET among a program's launches, without knowing how many will come.
///
/// Launches are alike if they have one kernel, call site and shape. The first of its like is always
/// checked, if only in its edge blocks. Later ones use what is left above a reserve for new ones.
class Budget {
 public:
  explicit Budget(double seconds) : total_(seconds), left_(seconds) {}

  /// Decides how much of a launch is checked, and says so in the request. It needs an identity.
  void allot(LaunchRequest& request, const CallSite& site);
  /// Call when the launch that was last allotted has run.
  void settle(const LaunchResult& result, double seconds);

  /// Counts time that warpdiff has added to the program in another way than by checking.
  void charge(double seconds) { left_ -= seconds; }

  [[nodiscard]] std::vector<KernelCoverage> coverage() const;

 private:
  struct Alike {
    std::uint64_t launches = 0;
    /// How long the latest checked one took, and whether all its blocks were checked.
    double seconds = 0;
    bool was_whole = false;
    /// A GPU's result alone was enough for the program to go on with.
    bool runs_on_gpu = false;
    bool can_be_sampled = false;
    bool stores_pointers = false;
  };

  struct Tally {
    KernelCoverage counts;
    const Build* build = nullptr;
  };

  double total_;
  double left_;
  /// By a text that gives the kernel, the call site and the shape.
  std::map<std::string, Alike> alike_;
  Alike* latest_ = nullptr;
  std::map<const Kernel*, Tally> tallies_;
};

}  // namespace warpdiff::detail::harness
