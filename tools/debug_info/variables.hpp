#pragma once

#include <vector>

#include "core/model/image.hpp"
#include "tools/debug_info/passes.hpp"

namespace warpdiff::detail {

/// The emulator image's data objects that the source names, in rising order of address.
std::vector<Variable> describe_variables(Passes& passes);

/// The host program's copy of a device variable, by whose address host code names the variable.
struct HostCopy {
  std::string symbol;
  bool is_local = false;
  std::size_t size = 0;
  /// As in Variable.
  std::string name;
  std::string gpu_symbol;
  bool holds_addresses = false;
  bool is_managed = false;
  bool is_const = false;
};

std::vector<HostCopy> find_host_copies(const std::filesystem::path& host_object,
                                       const std::string& ptx);

}  // namespace warpdiff::detail
