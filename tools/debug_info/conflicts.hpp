#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/model/image.hpp"
#include "tools/debug_info/type.hpp"

namespace warpdiff::detail {

/// Compares the host's types with the device's, and all that their pointers lead to. A type is
/// reported once, however many ways lead to it.
class ConflictFinder {
 public:
  /// `subject` is what a report calls a value of the type: "parameter `n`".
  void compare(const Type& host, const Type& device, const std::string& subject);

  [[nodiscard]] const std::vector<LayoutConflict>& conflicts() const { return conflicts_; }

 private:
  void compare_members(const Type& host, const Type& device, const std::string& subject);

  std::set<std::pair<const Type*, const Type*>> compared_;
  std::vector<LayoutConflict> conflicts_;
};

}  // namespace warpdiff::detail
