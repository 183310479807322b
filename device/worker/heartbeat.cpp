#include "device/worker/heartbeat.hpp"

#include <cstdlib>
#include <thread>

namespace warpdiff::detail {

Heartbeat::Heartbeat(Channel channel) : channel_(channel) {
  std::thread([this] { beat(); }).detach();
}

void Heartbeat::start() {
  const std::scoped_lock lock(mutex_);
  channel_.send(MessageKind::working, {}, for_ever);
  is_working_ = true;
}

void Heartbeat::stop() {
  const std::scoped_lock lock(mutex_);
  is_working_ = false;
}

void Heartbeat::beat() {
  try {
    while (true) {
      std::this_thread::sleep_for(heartbeat_interval);
      const std::scoped_lock lock(mutex_);
      if (is_working_) {
        channel_.send(MessageKind::working, {}, for_ever);
      }
    }
  } catch (const LinkError&) {
    std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace warpdiff::detail
