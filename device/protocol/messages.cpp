#include "device/protocol/messages.hpp"

#include <algorithm>

#include "core/model/serial.hpp"
#include "device/encoding.hpp"

namespace warpdiff::detail::device {

WARPDIFF_FIELDS(GpuAvailability, gpu, absence, broken)
WARPDIFF_FIELDS(Residence, resident, staying, only_fetches)
WARPDIFF_FIELDS(GpuSettings, timeout, runs, stack_bytes, upcoming, residence)
WARPDIFF_FIELDS(Placement, name, address, symbol)

namespace {

/// The index of the baseline that differs least from the contents.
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

/// Each region is sent as changes from whichever of its baselines is nearest.
void region_fields(Writer& writer, const Request& request, const Baselines& baselines) {
  writer(request.placements.size());
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    const Contents& contents = request.memory.at(region);
    const Memory choices = baselines.of(request.placements[region], contents.size());
    const std::size_t choice = nearest(choices, contents);
    writer(request.placements[region], contents.size(), choice);
    writer.changes(contents, choices[choice]);
  }
}

void region_fields(Reader& reader, Request& request, const Baselines& baselines) {
  reader.list(request.placements, [&](Placement& placement) {
    reader(placement);
    const Memory choices =
        baselines.of(placement, require_below(reader.next(), address_space::size));
    const std::size_t choice = require_below(reader.next(), choices.size());
    reader.changes(request.memory.emplace_back(), choices[choice]);
  });
}

void request_fields(auto& io, Is<Request> auto& request, const Baselines& baselines) {
  io(request.module, request.code, request.architectures, request.kernel_symbol);
  shape_fields(io, request.shape);
  io(request.arguments);
  region_fields(io, request, baselines);
  io(request.restored_symbols, request.settings, request.cooperative, request.may_have_tensor_maps);
  auto& cluster = request.shape.cluster;
  io(cluster.x, cluster.y, cluster.z, request.shape.allows_large_clusters);
}

}  // namespace

Baselines::Baselines(const Request& request, const GpuAnswer& answer) {
  for (std::size_t region = 0; region < request.placements.size(); ++region) {
    const Placement& placement = request.placements[region];
    Memory& known = known_[{placement.address, placement.symbol}];
    known = {request.memory[region]};
    if (answer.outcome && !answer.outcome->results.empty()) {
      known.push_back(answer.outcome->results.front()[region]);
    }
  }
}

Memory Baselines::of(const Placement& placement, std::size_t size) const {
  Memory baselines{Contents(size, poison_byte)};
  const auto found = known_.find({placement.address, placement.symbol});
  if (found != known_.end() && found->second.front().size() == size) {
    baselines.insert(baselines.end(), found->second.begin(), found->second.end());
  }
  return baselines;
}

Memory Baselines::likely_result(const Request& request) const {
  Memory likely = request.memory;
  for (std::size_t region = 0; region < likely.size(); ++region) {
    const Placement& placement = request.placements[region];
    const auto found = known_.find({placement.address, placement.symbol});
    if (found != known_.end() && found->second.front() == likely[region]) {
      likely[region] = found->second.back();
    }
  }
  return likely;
}

bool ends_worker(const GpuAnswer& answer) {
  return !answer.outcome || (answer.outcome->status != Status::completed &&
                             answer.outcome->status != Status::invalid_launch);
}

Bytes encode_hello(const GpuAvailability& hello) {
  return serialise(hello);
}

GpuAvailability decode_hello(ByteView payload) {
  return Reader(payload).next<GpuAvailability>();
}

Bytes encode_request(const Request& request, const Baselines& baselines) {
  Writer writer;
  request_fields(writer, request, baselines);
  return writer.take();
}

Request decode_request(ByteView payload, const Baselines& baselines) {
  Reader reader(payload);
  Request request;
  request_fields(reader, request, baselines);
  return request;
}

Bytes encode_answer(const GpuAnswer& answer, const Memory& likely) {
  Writer writer;
  writer(answer.outcome.has_value());
  if (answer.outcome) {
    write_outcome(writer, *answer.outcome, likely);
  }
  writer(answer.reason, answer.printed);
  return writer.take();
}

GpuAnswer decode_answer(ByteView payload, const Memory& likely) {
  Reader reader(payload);
  GpuAnswer answer{.state = GpuAnswer::State::failed};
  if (reader.next<bool>()) {
    answer = {.state = GpuAnswer::State::answered, .outcome = read_outcome(reader, likely)};
  }
  reader(answer.reason, answer.printed);
  return answer;
}

}  // namespace warpdiff::detail::device
