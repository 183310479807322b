#pragma once

#include <mutex>

#include "device/protocol/channel.hpp"

namespace warpdiff::detail {

/// Sends `working` for as long as a request is being worked on, so that the client can tell a long
/// launch from a link that has gone dead. Its thread never ends, so it must never be destroyed.
class Heartbeat {
 public:
  explicit Heartbeat(Channel channel);

  /// Sends the first. Throws LinkError.
  void start();
  /// Once it has returned, the channel is the caller's again.
  void stop();

 private:
  [[noreturn]] void beat();

  Channel channel_;
  std::mutex mutex_;
  bool is_working_ = false;
};

}  // namespace warpdiff::detail
