#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <vector>

#include "core/os/loaded_file.hpp"
#include "harness/cudart/foreign_code.hpp"

namespace warpdiff::detail {

/// While it lives, it reports what host code does that goes round the runtime API: touching device
/// memory, and entering a shared library that has a CUDA runtime of its own. Both fault, and the
/// handler then lets the code go on. One that is made while another lives does nothing.
class HostWatch {
 public:
  HostWatch();
  HostWatch(const HostWatch&) = delete;
  HostWatch& operator=(const HostWatch&) = delete;
  ~HostWatch();

  /// Takes back the pages that stood in for device memory. Hold device_turn().
  static void withdraw_pages();

 private:
  static void handle_fault(int signal, siginfo_t* info, void* context);
  void stand_in(Address address);
  /// False if the instruction is in none of the closed libraries.
  bool open_library(Address instruction);

  std::optional<ForeignCallCapture> capture_;
  struct sigaction replaced_ {};
  /// Their code cannot be run.
  std::vector<LoadedFile> closed_;
  std::map<Address, Mapping> pages_;
};

}  // namespace warpdiff::detail
