#include "device/client/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "device/codec.hpp"
#include "device/wire.hpp"

namespace warpdiff::detail {
namespace {

/// Far below what any bus carries, so that only a worker that is stuck runs out of time.
constexpr double slowest_bytes_per_second = 100e6;

/// A worker that has greeted and then says nothing for so long is behind a link that is dead.
constexpr Seconds longest_silence(20);

std::string architectures_of(const Build& build) {
  std::string cubins;
  for (const Cubin& cubin : build.cubins) {
    cubins += fmt::format("sm_{}, ", cubin.architecture);
  }
  return fmt::format("{}PTX for compute_{}", cubins, build.architecture);
}

Placement placement_of(const Region& region) {
  if (region.variable != nullptr) {
    return {.name = region.name, .symbol = region.variable->gpu_symbol};
  }
  return {.name = region.name, .address = region.address};
}

std::vector<std::string> restored_symbols(const Job& job) {
  std::vector<std::string> symbols;
  for (const std::size_t index : job.kernel->variables) {
    const Variable& variable = job.build->variables.at(index);
    if (variable.writable && variable.holds_addresses && !variable.gpu_symbol.empty()) {
      symbols.push_back(variable.gpu_symbol);
    }
  }
  return symbols;
}

GpuSettings with_defaults(const GpuSettings& settings) {
  return {
      .timeout = settings.timeout > 0 ? settings.timeout : std::numeric_limits<double>::infinity(),
      .runs = std::max(settings.runs, 1),
      .stack_bytes = settings.stack_bytes};
}

ByteView code_for(const Job& job, int gpu_architecture) {
  const Cubin* cubin = select_cubin(*job.build, gpu_architecture);
  return cubin != nullptr ? ByteView(cubin->code) : bytes_of(job.build->ptx);
}

Request request_without_code(const Job& job, const GpuSettings& settings, ByteView code) {
  Request request{.module = checksum(code),
                  .architectures = architectures_of(*job.build),
                  .kernel_symbol = job.kernel->gpu_symbol,
                  .shape = job.shape,
                  .arguments = job.arguments,
                  .memory = initial_memory(job),
                  .restored_symbols = restored_symbols(job),
                  .settings = with_defaults(settings),
                  .cooperative = job.cooperative};
  for (const Region& region : job.regions) {
    request.placements.push_back(placement_of(region));
  }
  return request;
}

/// The longest that a healthy worker spends on a request's kernels and copies.
Seconds working_time(const Request& request) {
  double bytes = 0;
  for (const Contents& contents : request.memory) {
    bytes += static_cast<double>(contents.size());
  }
  const Seconds one_run(request.settings.timeout + bytes / slowest_bytes_per_second);
  return one_run * request.settings.runs;
}

/// The time allowed is counted in the worker's heartbeats, which go on while this process is
/// stopped.
Bytes await_answer(const Channel& channel, Seconds silence, Seconds allowed) {
  for (Seconds worked(0); worked < allowed; worked += heartbeat_interval) {
    Message message = channel.receive_any({MessageKind::working, MessageKind::answer}, silence);
    if (message.kind == MessageKind::answer) {
      return std::move(message.payload);
    }
  }
  throw LinkError(fmt::format("it was still at work after {:.3g} seconds", allowed.count()));
}

}  // namespace

Bytes lone_request(const Job& job, int gpu_architecture) {
  const ByteView code = code_for(job, gpu_architecture);
  Request request = request_without_code(job, {.timeout = 0, .runs = 1}, code);
  request.code.assign(code.begin(), code.end());
  const Bytes payload = encode_request(request, {});
  Bytes message = message_header(MessageKind::request, payload);
  message.insert(message.end(), payload.begin(), payload.end());
  return message;
}

const GpuAvailability& Session::greet() {
  try {
    hello_ = decode_hello(process_.channel().receive(MessageKind::hello, patience_));
    return hello_;
  } catch (const std::runtime_error& error) {
    fail(error);
  }
}

GpuAnswer Session::run(const Job& job, const GpuSettings& settings) {
  const Request request = make_request(job, settings);
  const Channel channel = process_.channel();
  const Seconds silence = std::min(patience_, longest_silence);
  try {
    if (!process_.is_running()) {
      throw LinkError("it is gone");
    }
    channel.send(MessageKind::request, encode_request(request, baselines_), silence);
    const Memory likely = std::exchange(baselines_, {}).likely_result(request);
    channel.receive(MessageKind::working, silence);
    busy_ = true;
    const Bytes payload = await_answer(channel, silence, patience_ + working_time(request));
    GpuAnswer answer = decode_answer(payload, likely);
    baselines_ = Baselines(request, answer);
    busy_ = false;
    return answer;
  } catch (const std::runtime_error& error) {
    fail(error);
  }
}

Request Session::make_request(const Job& job, const GpuSettings& settings) {
  const ByteView code = code_for(job, hello_.gpu.value().target.architecture);
  Request request = request_without_code(job, settings, code);
  if (modules_.insert(request.module).second) {
    request.code.assign(code.begin(), code.end());
  }
  for (const std::string& ptx : settings.upcoming) {
    if (modules_.insert(checksum(bytes_of(ptx))).second) {
      request.settings.upcoming.push_back(ptx);
    }
  }
  return request;
}

void Session::fail(const std::exception& error) {
  const std::optional<std::string> ending = process_.ending();
  throw LinkError(ending ? fmt::format("{} (it {})", error.what(), *ending) : error.what());
}

}  // namespace warpdiff::detail
