#include "tests/emu/ptx/conformance/modules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include <warpdiff/error.hpp>

#include "device/client/live_gpu.hpp"

namespace warpdiff::detail::conformance {
namespace {

constexpr int architecture = 90;

/// The worker launches two kernels of its own from each module. These cases need neither.
constexpr std::string_view module_start = R"(.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 16 .b8 dynamic_shared[];
.visible .entry warpdiff_poison_shared(.param .u32 pattern, .param .u32 words) { ret; }
.visible .entry warpdiff_find_writes(.param .u64 bytes, .param .u32 count, .param .u32 poison,
                                     .param .u64 found) { ret; }
)";

void add_buffer(Job& job, const char* name, const Words& words) {
  const ByteView bytes = bytes_in(words);
  const Address address = address_space::buffer_address(job.regions.size());
  job.regions.push_back({.name = name,
                         .address = address,
                         .element = scalar_layout("unsigned", Scalar::unsigned_integer, 4),
                         .bytes = Contents(bytes.size(), poison_byte),
                         .defined = Contents(bytes.size(), 1)});
  job.regions.back().bytes.write(0, bytes);
  const auto argument = std::bit_cast<std::array<std::uint8_t, sizeof address>>(address);
  job.arguments.emplace_back(argument.begin(), argument.end());
}

void run_module(device::LiveGpu& gpu, std::span<const Case> cases, std::span<Words> outputs) {
  const CaseModule module(cases);
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const device::GpuAnswer answer = gpu.run(module.job(index, cases[index]), {.timeout = 20});
    if (!answer.outcome || answer.outcome->status != Status::completed) {
      throw Error(fmt::format("the GPU did not complete {}: {}", cases[index].name,
                              answer.outcome ? answer.outcome->error_name : answer.reason));
    }
    outputs[index] = output_in(answer.outcome->results.front());
  }
}

}  // namespace

CaseModule::CaseModule(std::span<const Case> cases) {
  Build& build = image_.builds.emplace_back();
  build.architecture = architecture;
  build.ptx = fmt::format("{}{}", module_start, device_functions);
  const Layout pointer = scalar_layout("void*", Scalar::pointer, sizeof(Address));
  for (const Case& each : cases) {
    const std::string symbol = fmt::format("kernel{}", build.kernels.size());
    build.ptx += fmt::format(".visible .entry {}(.param .u64 input, .param .u64 output) {{{}}}\n",
                             symbol, each.body);
    build.kernels.push_back({.name = symbol,
                             .display_name = each.name,
                             .parameters = {{"input", pointer}, {"output", pointer}},
                             .gpu_symbol = symbol,
                             .syncs_warps = true,
                             .is_asynchronous = each.is_asynchronous,
                             .uses_async_proxy = each.is_asynchronous});
  }
}

Job CaseModule::job(std::size_t index, const Case& subject) const {
  const Build& build = image_.builds.front();
  Job job{
      .image = &image_, .build = &build, .kernel = &build.kernels[index], .shape = subject.shape};
  add_buffer(job, "input", subject.input);
  add_buffer(job, "output", Words(subject.output_words));
  return job;
}

Words output_in(const Memory& memory) {
  Words words(memory[1].size() / sizeof(Words::value_type));
  memory[1].read(0, {reinterpret_cast<std::uint8_t*>(words.data()), memory[1].size()});
  return words;
}

emu::Emulator emulator_for(const Job& job, Schedule schedule) {
  static emu::StackPools stacks;
  Options options;
  options.executor = ExecutorKind::ptx;
  options.schedule = schedule;
  options.workers = 1;
  return {job, nullptr, options, {}, [](Address) { return std::nullopt; }, stacks};
}

std::vector<Words> run_on_gpu(std::span<const Case> cases) {
  // Most of the time goes on compiling, so each core gets a worker of its own.
  constexpr std::size_t cases_per_module = 64;
  std::vector<Words> outputs(cases.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    device::LiveGpu gpu;
    for (std::size_t first = 0; (first = next.fetch_add(cases_per_module)) < cases.size();) {
      const std::size_t count = std::min(cases_per_module, cases.size() - first);
      run_module(gpu, cases.subspan(first, count), std::span(outputs).subspan(first, count));
    }
  };
  std::vector<std::future<void>> workers(std::clamp(std::thread::hardware_concurrency(), 1U, 16U));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, work);
  }
  for (std::future<void>& worker : workers) {
    worker.get();
  }
  return outputs;
}

}  // namespace warpdiff::detail::conformance
