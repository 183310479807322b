#include "device/protocol/messages.hpp"

#include <algorithm>
#include <bit>

#include "device/codec.hpp"
#include "device/protocol/baselines.hpp"
#include "device/wire.hpp"

namespace warpdiff::detail {
namespace {

void write_flag(Writer& writer, bool flag) {
  writer.number(flag ? 1 : 0);
}

bool read_flag(Reader& reader) {
  return reader.number_below(2) == 1;
}

Bytes read_bytes(Reader& reader) {
  const ByteView bytes = reader.bytes();
  return {bytes.begin(), bytes.end()};
}

void write_texts(Writer& writer, const std::vector<std::string>& texts) {
  writer.number(texts.size());
  for (const std::string& text : texts) {
    writer.text(text);
  }
}

std::vector<std::string> read_texts(Reader& reader) {
  std::vector<std::string> texts;
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    texts.push_back(reader.text());
  }
  return texts;
}

/// The index of the one that differs least from the contents.
std::size_t nearest(const Memory& baselines, const Contents& contents) {
  std::vector<std::size_t> distances;
  for (const Contents& baseline : baselines) {
    distances.push_back(contents.differing_chunks(baseline).size());
    if (distances.back() == 0) {
      break;
    }
  }
  return std::ranges::min_element(distances) - distances.begin();
}

void write_regions(Writer& writer, const Request& request, const Baselines& baselines) {
  writer.number(request.placements.size());
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    const Placement& placement = request.placements[region];
    const Contents& contents = request.memory.at(region);
    writer.text(placement.name);
    writer.number(placement.address);
    writer.text(placement.symbol);
    writer.number(contents.size());
    const Memory choices = baselines.of(placement, contents.size());
    const std::size_t choice = nearest(choices, contents);
    writer.number(choice);
    write_changes(writer, contents, choices[choice]);
  }
}

void read_regions(Reader& reader, Request& request, const Baselines& baselines) {
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    request.placements.push_back(
        {.name = reader.text(), .address = reader.number(), .symbol = reader.text()});
    const Memory choices =
        baselines.of(request.placements.back(), reader.number_below(address_space::size));
    request.memory.push_back(read_changes(reader, choices[reader.number_below(choices.size())]));
  }
}

}  // namespace

bool ends_worker(const GpuAnswer& answer) {
  return !answer.outcome || (answer.outcome->status != Status::completed &&
                             answer.outcome->status != Status::invalid_launch);
}

Bytes encode_hello(const GpuAvailability& hello) {
  Writer writer;
  write_flag(writer, hello.gpu.has_value());
  if (hello.gpu) {
    write_identity(writer, *hello.gpu);
  }
  writer.text(hello.absence);
  write_flag(writer, hello.broken);
  return writer.take();
}

GpuAvailability decode_hello(ByteView payload) {
  Reader reader(payload);
  GpuAvailability hello;
  if (read_flag(reader)) {
    hello.gpu = read_identity(reader);
  }
  hello.absence = reader.text();
  hello.broken = read_flag(reader);
  return hello;
}

Bytes encode_request(const Request& request, const Baselines& baselines) {
  Writer writer;
  writer.number(request.module);
  writer.bytes(request.code);
  writer.text(request.architectures);
  writer.text(request.kernel_symbol);
  write_shape(writer, request.shape);
  writer.number(request.arguments.size());
  for (const Bytes& argument : request.arguments) {
    writer.bytes(argument);
  }
  write_regions(writer, request, baselines);
  write_texts(writer, request.restored_symbols);
  writer.number(std::bit_cast<std::uint64_t>(request.settings.timeout));
  writer.number(request.settings.runs);
  writer.number(request.settings.stack_bytes);
  write_texts(writer, request.settings.upcoming);
  write_flag(writer, request.cooperative);
  return writer.take();
}

Request decode_request(ByteView payload, const Baselines& baselines) {
  Reader reader(payload);
  Request request;
  request.module = reader.number();
  request.code = read_bytes(reader);
  request.architectures = reader.text();
  request.kernel_symbol = reader.text();
  request.shape = read_shape(reader);
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    request.arguments.push_back(read_bytes(reader));
  }
  read_regions(reader, request, baselines);
  request.restored_symbols = read_texts(reader);
  request.settings.timeout = std::bit_cast<double>(reader.number());
  request.settings.runs = reader.natural();
  request.settings.stack_bytes = reader.number();
  request.settings.upcoming = read_texts(reader);
  request.cooperative = read_flag(reader);
  return request;
}

Bytes encode_answer(const GpuAnswer& answer, const Memory& likely) {
  Writer writer;
  write_flag(writer, answer.outcome.has_value());
  if (answer.outcome) {
    write_outcome(writer, *answer.outcome, likely);
  }
  writer.text(answer.reason);
  writer.text(answer.printed);
  return writer.take();
}

GpuAnswer decode_answer(ByteView payload, const Memory& likely) {
  Reader reader(payload);
  GpuAnswer answer{.state = GpuAnswer::State::failed};
  if (read_flag(reader)) {
    answer.state = GpuAnswer::State::answered;
    answer.outcome = read_outcome(reader, likely);
  }
  answer.reason = reader.text();
  answer.printed = reader.text();
  return answer;
}

}  // namespace warpdiff::detail
