#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <stdexcept>

#include "core/model/contents.hpp"

// The link between the client and the GPU worker. A message is a header of six numbers and then its
// payload. The numbers are the magic, the version, the kind, the payload's length, the payload's
// checksum, and the checksum of those five. Every version starts with the first two.

namespace warpdiff::detail::device {

using Seconds = std::chrono::duration<double>;

inline constexpr std::uint64_t protocol_version = 5;

inline constexpr Seconds for_ever(std::numeric_limits<double>::infinity());

/// The worker starts by sending `hello`. For each `request` it sends `working` at once and then
/// every heartbeat_interval, and finally sends `answer`.
enum class MessageKind : std::uint8_t { hello, request, working, answer };

inline constexpr Seconds heartbeat_interval(0.25);

struct Message {
  MessageKind kind;
  Bytes payload;
};

/// The other end is gone, is silent, or sent something unexpected. The message is a phrase about
/// the other end, such as "it hung up".
class LinkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

Bytes message_header(MessageKind kind, ByteView payload, std::uint64_t version = protocol_version);

/// Sends and receives messages over descriptors that the caller owns. Calls throw LinkError.
/// `patience` is the longest that a call waits while no byte moves, and may be infinite.
class Channel {
 public:
  Channel(int input, int output) : input_(input), output_(output) {}

  void send(MessageKind kind, ByteView payload, Seconds patience) const;
  Bytes receive(MessageKind kind, Seconds patience) const;
  /// The payload reuses the memory of `storage`, since new pages cost more than filling them does.
  Message receive_any(std::initializer_list<MessageKind> kinds, Seconds patience,
                      Bytes storage = {}) const;

 private:
  void write_all(ByteView bytes, Seconds patience) const;
  void read_all(std::span<std::uint8_t> bytes, Seconds patience) const;

  int input_;
  int output_;
};

}  // namespace warpdiff::detail::device
