// Random programs of streams, events, copies, kernels and host accesses. An oracle builds each
// program's graph from CUDA's rules, and compares every two commands byte by byte.

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <random>
#include <vector>

#include "support.hpp"

namespace order {
namespace {

constexpr int buffer_bytes = 48;
/// The last buffer is pinned, and the others are on the device.
constexpr std::size_t buffer_count = 3;
constexpr std::size_t pinned = buffer_count - 1;
/// The legacy default stream, two blocking streams, and two that do not block.
constexpr std::size_t stream_count = 5;
constexpr std::size_t event_count = 2;
constexpr std::size_t most_steps = 40;

enum class Call {
  kernel_reads,
  kernel_writes,
  set,
  copy,
  blocking_copy,
  host_reads,
  host_writes,
  record,
  stream_waits,
  wait_for_stream,
  wait_for_event,
  wait_for_device,
};

struct Range {
  std::size_t buffer = 0;
  int begin = 0;
};

struct Step {
  Call call{};
  std::size_t stream = 0;
  std::size_t event = 0;
  Range read;
  Range written;
  int bytes = 0;

  [[nodiscard]] bool reads() const {
    return call == Call::kernel_reads || call == Call::host_reads || is_copy();
  }
  [[nodiscard]] bool writes() const {
    return call == Call::kernel_writes || call == Call::host_writes || call == Call::set ||
           is_copy();
  }
  [[nodiscard]] bool is_copy() const { return call == Call::copy || call == Call::blocking_copy; }
  [[nodiscard]] bool is_on_host() const {
    return call == Call::host_reads || call == Call::host_writes || call >= Call::wait_for_stream;
  }
  [[nodiscard]] bool holds_up_host() const {
    return is_on_host() ||
           (call == Call::blocking_copy && (read.buffer == pinned || written.buffer == pinned));
  }
};

bool overlap(Range first, int first_bytes, Range second, int second_bytes) {
  return first.buffer == second.buffer && first.begin < second.begin + second_bytes &&
         second.begin < first.begin + first_bytes;
}

bool spoils(const Step& writer, const Step& other) {
  return writer.writes() &&
         ((other.reads() && overlap(writer.written, writer.bytes, other.read, other.bytes)) ||
          (other.writes() && overlap(writer.written, writer.bytes, other.written, other.bytes)));
}

/// Whether CUDA makes the last step wait directly for an earlier one.
bool waits_for(const std::vector<Step>& steps, std::size_t index) {
  const Step& later = steps.back();
  const Step& earlier = steps[index];
  if (earlier.holds_up_host() || later.call == Call::wait_for_device) {
    return true;
  }
  const auto records = [&](const Step& step) {
    return step.call == Call::record && step.event == later.event;
  };
  if ((later.call == Call::stream_waits || later.call == Call::wait_for_event) &&
      records(earlier) && std::none_of(&earlier + 1, &later, records)) {
    return true;
  }
  const auto blocks = [](std::size_t stream) { return stream <= 2; };
  return (!later.is_on_host() || later.call == Call::wait_for_stream) &&
         (later.stream == earlier.stream || (later.stream == 0 && blocks(earlier.stream)) ||
          (earlier.stream == 0 && blocks(later.stream)));
}

/// A program in which only the last step may race.
class RandomProgram {
 public:
  RandomProgram(unsigned seed, bool should_race) : random_(seed) {
    std::vector<std::bitset<most_steps>> ancestors;
    for (int tries = 0; tries < 400 && steps.size() < most_steps && !races; ++tries) {
      steps.push_back(draw());
      std::bitset<most_steps> own;
      for (std::size_t earlier = 0; earlier + 1 < steps.size(); ++earlier) {
        if (waits_for(steps, earlier)) {
          own |= ancestors[earlier];
          own.set(earlier);
        }
      }
      for (std::size_t earlier = 0; earlier + 1 < steps.size(); ++earlier) {
        races |= !own.test(earlier) &&
                 (spoils(steps[earlier], steps.back()) || spoils(steps.back(), steps[earlier]));
      }
      if (races && (!should_race || steps.size() < seed % most_steps)) {
        races = false;
        steps.pop_back();
      } else {
        ancestors.push_back(own);
      }
    }
  }

  std::vector<Step> steps;
  bool races = false;

 private:
  int below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  Step draw() {
    // Waits for the whole device are rare, since each one starts the program afresh.
    Step step{static_cast<Call>(below(8) == 0 ? below(12) : below(11))};
    step.stream = step.call == Call::blocking_copy ? 0 : below(stream_count);
    step.event = below(event_count);
    step.bytes = 1 + below(buffer_bytes / 2);
    for (Range* range : {&step.read, &step.written}) {
      range->buffer = step.is_on_host() ? pinned : below(buffer_count);
      range->begin = below(buffer_bytes - step.bytes + 1);
    }
    if (step.is_copy() && step.read.buffer == step.written.buffer) {
      step.written.buffer = (step.read.buffer + 1) % buffer_count;
    }
    return step;
  }

  std::mt19937 random_;
};

class Machine {
 public:
  void run(const Step& step, int value) {
    cudaStream_t stream = streams_.at(step.stream);
    cudaEvent_t event = events_.at(step.event);
    const std::uint8_t* from = buffers_.at(step.read.buffer) + step.read.begin;
    std::uint8_t* to = buffers_.at(step.written.buffer) + step.written.begin;
    switch (step.call) {
      case Call::kernel_reads:
        return read_bytes(from, step.bytes, sink_, stream);
      case Call::kernel_writes:
        return write_bytes(to, step.bytes, value, stream);
      case Call::set:
        return check(cudaMemsetAsync(to, value, step.bytes, stream));
      case Call::copy:
        return copy(to, from, step.bytes, stream);
      case Call::blocking_copy:
        return check(cudaMemcpy(to, from, step.bytes, cudaMemcpyDefault));
      case Call::host_reads:
      case Call::host_writes:
        return touch(step.writes() ? to : buffers_.at(pinned) + step.read.begin, step, value);
      case Call::record:
        return check(cudaEventRecord(event, stream));
      case Call::stream_waits:
        return check(cudaStreamWaitEvent(stream, event));
      case Call::wait_for_stream:
        return check(cudaStreamSynchronize(stream));
      case Call::wait_for_event:
        return check(cudaEventSynchronize(event));
      case Call::wait_for_device:
        return check(cudaDeviceSynchronize());
    }
  }

 private:
  static void check(cudaError_t status) { EXPECT_CUDA(status); }

  static void touch(volatile std::uint8_t* first, const Step& step, int value) {
    for (int byte = 0; byte < step.bytes; ++byte) {
      if (step.writes()) {
        first[byte] = static_cast<std::uint8_t>(value);
      } else {
        EXPECT_LE(std::size_t{first[byte]}, most_steps);
      }
    }
  }

  Resources make_;
  std::array<std::uint8_t*, buffer_count> buffers_{Resources::device<std::uint8_t>(buffer_bytes),
                                                   Resources::device<std::uint8_t>(buffer_bytes),
                                                   Resources::pinned<std::uint8_t>(buffer_bytes)};
  int* sink_ = Resources::device(1);
  std::array<cudaStream_t, stream_count> streams_{nullptr, Resources::stream(cudaStreamDefault),
                                                  Resources::stream(cudaStreamDefault),
                                                  Resources::stream(), Resources::stream()};
  std::array<cudaEvent_t, event_count> events_{Resources::event(), Resources::event()};
};

TEST(RandomPrograms, RaceExactlyWhenTheOracleSaysSo) {
  constexpr unsigned programs = 400;
  unsigned racy = 0;
  for (unsigned seed = 0; seed < programs; ++seed) {
    const RandomProgram program(seed / 2, seed % 2 == 1);
    const warpdiff::Report report = runtime::emulator_alone().observe([&] {
      Machine machine;
      int value = 0;
      for (const Step& step : program.steps) {
        machine.run(step, ++value);
      }
    });
    racy += program.races ? 1 : 0;
    ASSERT_EQ(!runtime::all_of(report, warpdiff::Kind::data_race).empty(), program.races)
        << "seed " << seed << "\n"
        << report.text();
  }
  EXPECT_GT(racy, programs / 4);
}

}  // namespace
}  // namespace order
