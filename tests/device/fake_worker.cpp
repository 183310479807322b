// A worker that misbehaves in the way that its argument names.

#include <unistd.h>

#include <string_view>

#include "core/model/serial.hpp"
#include "device/protocol/channel.hpp"
#include "device/protocol/messages.hpp"

namespace warpdiff::detail::device {
namespace {

constexpr Seconds patience(600);

void emit(ByteView bytes) {
  if (::write(STDOUT_FILENO, bytes.data(), bytes.size()) < 0) {
    ::_exit(1);
  }
}

void misbehave_in_launch(std::string_view fault, const Channel& channel) {
  channel.receive(MessageKind::request, patience);
  channel.send(MessageKind::working, {}, patience);
  if (fault == "hangs_in_launch") {
    ::pause();
  } else if (fault == "works_for_ever") {
    while (true) {
      channel.send(MessageKind::working, {}, patience);
    }
  } else if (fault == "damages_answer") {
    emit(message_header(MessageKind::answer, bytes_of("this")));
    emit(bytes_of("that"));
  } else if (fault == "answers_nonsense") {
    channel.send(MessageKind::answer, bytes_of("this"), patience);
  } else if (fault == "greets_twice") {
    channel.send(MessageKind::hello, {}, patience);
  }
}

void misbehave(std::string_view fault) {
  const Channel channel(STDIN_FILENO, STDOUT_FILENO);
  if (fault == "is_silent") {
    ::pause();
  } else if (fault == "prints_banner") {
    emit(bytes_of("Welcome to the GPU host! Last login: never\n"));
  } else if (fault == "is_newer") {
    emit(message_header(MessageKind::hello, {}, protocol_version + 1));
  } else if (fault != "exits") {
    channel.send(MessageKind::hello, encode_hello({.gpu = GpuIdentity{}}), patience);
    if (fault != "exits_after_hello") {
      misbehave_in_launch(fault, channel);
    }
  }
}

}  // namespace
}  // namespace warpdiff::detail::device

int main(int /*count*/, char** arguments) {
  warpdiff::detail::device::misbehave(arguments[1]);
  return 3;
}
