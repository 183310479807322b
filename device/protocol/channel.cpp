#include "device/protocol/channel.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <string_view>

#include "core/model/serial.hpp"

namespace warpdiff::detail::device {
namespace {

constexpr std::string_view magic = "warpdiff";
constexpr std::size_t greeting_bytes = 2 * number_bytes;
constexpr std::size_t header_bytes = 6 * number_bytes;
/// A payload's storage grows by this much at a time, so a wrong length cannot exhaust memory.
constexpr std::size_t growth_bytes = std::size_t{256} << 10;
constexpr std::size_t most_reserved_bytes = std::size_t{256} << 20;

/// Polls briefly without sleeping, since a small launch ends sooner than a sleeping core wakes up.
void expect_soon(pollfd event) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (::poll(&event, 1, 0) == 0 && std::chrono::steady_clock::now() < end) {
  }
}

void await(pollfd event, Seconds patience) {
  const auto start = std::chrono::steady_clock::now();
  Seconds left = patience;
  // Poll once more after the time runs out, since a debugger may have stopped this process.
  for (bool is_last = false; !is_last;) {
    is_last = left <= Seconds::zero();
    const Seconds slice = std::clamp<Seconds>(left, Seconds::zero(), std::chrono::hours(1));
    if (::poll(&event, 1, static_cast<int>(std::ceil(slice.count() * 1000))) > 0) {
      return;
    }
    left = patience - (std::chrono::steady_clock::now() - start);
  }
  throw LinkError(fmt::format("it was silent for {:.3g} seconds", patience.count()));
}

/// How many bytes a read or write moved, given its return value. Throws if the link is closed.
std::size_t bytes_moved(ssize_t result) {
  if (result > 0) {
    return result;
  }
  if (result < 0 && (errno == EINTR || errno == EAGAIN)) {
    return 0;
  }
  throw LinkError("it hung up");
}

void check_greeting(ByteView greeting) {
  Reader reader(greeting);
  if (!std::ranges::equal(reader.raw(magic.size()), bytes_of(magic))) {
    throw LinkError("it sent something other than warpdiff's protocol");
  }
  if (const std::uint64_t version = reader.next(); version != protocol_version) {
    throw LinkError(fmt::format(
        "it speaks version {} of the protocol, not {}; use the same warpdiff at both ends", version,
        protocol_version));
  }
}

void check_sum(ByteView bytes, std::uint64_t expected) {
  if (checksum(bytes) != expected) {
    throw LinkError("a message from it was damaged on the way");
  }
}

}  // namespace

Bytes message_header(MessageKind kind, ByteView payload, std::uint64_t version) {
  Writer header;
  header.raw(bytes_of(magic));
  header(version, kind, payload.size(), checksum(payload));
  header(checksum(header.view()));
  return header.take();
}

void Channel::send(MessageKind kind, ByteView payload, Seconds patience) const {
  write_all(message_header(kind, payload), patience);
  write_all(payload, patience);
}

Bytes Channel::receive(MessageKind kind, Seconds patience) const {
  return receive_any({kind}, patience).payload;
}

Message Channel::receive_any(std::initializer_list<MessageKind> kinds, Seconds patience,
                             Bytes storage) const {
  std::array<std::uint8_t, header_bytes> header_storage{};
  const std::span header(header_storage);
  expect_soon({.fd = input_, .events = POLLIN});
  read_all(header.first(greeting_bytes), patience);
  check_greeting(header.first(greeting_bytes));
  read_all(header.subspan(greeting_bytes), patience);

  Reader fields(header.subspan(greeting_bytes));
  const std::uint64_t sent_kind = fields.next();
  const std::uint64_t length = fields.next();
  const std::uint64_t payload_sum = fields.next();
  check_sum(header.first(header_bytes - number_bytes), fields.next());
  const auto* const kind = std::ranges::find(
      kinds, sent_kind, [](MessageKind known) { return static_cast<std::uint64_t>(known); });
  if (kind == kinds.end()) {
    throw LinkError("it sent a message out of turn");
  }

  Bytes payload = std::move(storage);
  payload.clear();
  payload.reserve(std::min(length, most_reserved_bytes));
  while (payload.size() < length) {
    const std::size_t received = payload.size();
    payload.resize(received + std::min(growth_bytes, length - received));
    read_all(std::span(payload).subspan(received), patience);
  }
  check_sum(payload, payload_sum);
  return {*kind, std::move(payload)};
}

void Channel::write_all(ByteView bytes, Seconds patience) const {
  while (!bytes.empty()) {
    await({.fd = output_, .events = POLLOUT}, patience);
    // The client always has a socket, since send() can suppress SIGPIPE. A worker may have a pipe.
    ssize_t result = ::send(output_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (result < 0 && errno == ENOTSOCK) {
      result = ::write(output_, bytes.data(), bytes.size());
    }
    bytes = bytes.subspan(bytes_moved(result));
  }
}

void Channel::read_all(std::span<std::uint8_t> bytes, Seconds patience) const {
  while (!bytes.empty()) {
    await({.fd = input_, .events = POLLIN}, patience);
    bytes = bytes.subspan(bytes_moved(::read(input_, bytes.data(), bytes.size())));
  }
}

}  // namespace warpdiff::detail::device
