#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <stdexcept>

#include "core/model/contents.hpp"

// A message is a header of six numbers and then its payload. The numbers are the magic, the
// version, the kind, the payload's length, the payload's checksum, and the checksum of those five.
// The first two keep their place in every version.

namespace warpdiff::detail {

using Seconds = std::chrono::duration<double>;

inline constexpr std::uint64_t protocol_version = 3;

inline constexpr Seconds for_ever(std::numeric_limits<double>::infinity());

/// The worker opens with a hello. It meets each request with `working`, repeats that every
/// pulse_interval, and ends with an answer.
enum class MessageKind : std::uint8_t { hello, request, working, answer };

inline constexpr Seconds heartbeat_interval(0.25);

struct Message {
  MessageKind kind;
  Bytes payload;
};

/// The other end is gone, silent or out of step. The message is a phrase about it: "it hung up".
class LinkError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

Bytes message_header(MessageKind kind, ByteView payload, std::uint64_t version = protocol_version);

/// Messages over descriptors that the caller owns: a socket, or two pipes. Calls throw LinkError.
/// `patience` is the longest that they wait with no byte moving, and may be infinite.
class Channel {
 public:
  Channel(int input, int output) : input_(input), output_(output) {}

  void send(MessageKind kind, ByteView payload, Seconds patience) const;
  Bytes receive(MessageKind kind, Seconds patience) const;
  Message receive_any(std::initializer_list<MessageKind> kinds, Seconds patience) const;

 private:
  void write_all(ByteView bytes, Seconds patience) const;
  void read_all(std::span<std::uint8_t> bytes, Seconds patience) const;

  int input_;
  int output_;
};

}  // namespace warpdiff::detail
