#pragma once

#include "device/gpu.hpp"
#include "tests/device/test_job.hpp"

namespace warpdiff::detail::device {

struct Node {
  Address next = 0;
  std::uint8_t flag = 0;
  /// The low three bits are a bit-field; the rest, and all of `padding`, are padding.
  std::uint8_t bits = 0;
  std::uint16_t padding = 0;
  int value = 0;
};

inline Layout node_layout() {
  return {"Node",
          sizeof(Node),
          {{.scalar = Scalar::pointer, .offset = offsetof(Node, next), .size = 8},
           {.scalar = Scalar::unsigned_integer, .offset = offsetof(Node, flag)},
           {.offset = offsetof(Node, bits), .bits = 0x07},
           {.scalar = Scalar::signed_integer, .offset = offsetof(Node, value), .size = 4}}};
}

/// A launch with every kind of padding and pointer, and the outcome that a GPU would give it.
/// Samples with different `noise` are the same launch in different runs of a test.
struct Sample : TestJob {
  explicit Sample(std::uint8_t noise)
      : TestJob("ns::Link<int>", noise),
        host(0x7ffd00000000 + Address{noise} * 4096),
        released(address_space::buffer_address(noise + 50)),
        nodes(add_buffer("nodes", 5 * sizeof(Node), node_layout())),
        arena(add_buffer("arena", 32, opaque_layout("char", 1))),
        noise_(noise) {
    job.shape = {2, 64};
    add_int_variable("counter", 5);
    add_argument(node(nodes, 1), node_layout());
    add_argument(host);
    put(memory(0), 0, node(nodes + sizeof(Node), 10));
    put(memory(0), 16, node(host + 8, 11));
    put(memory(0), 32, node(released, 12));
    put(memory(0), 48, node(0, 13));
    put(memory(1), 8, arena + 32);
  }

  [[nodiscard]] Node node(Address next, int value) const {
    return {next, 1, static_cast<std::uint8_t>((noise_ << 3) | 5), noise_, value};
  }

  [[nodiscard]] GpuOutcome outcome() const {
    Memory result = initial_memory(job);
    put(result[0], 0, Address{0});
    put(result[0], 28, 99);
    put(result[0], 32, arena - 4);
    put(result[0], 48, host);
    put(result[0], 64, released);
    put(result[1], 16, nodes + 16);
    Memory other = result;
    put(other[2], 0, 6);
    return {.gpu = {.target = {.name = "Test GPU", .architecture = 86}, .driver = "580.1"},
            .status = Status::illegal_address,
            .error_code = 700,
            .error_name = "cudaErrorIllegalAddress",
            .completed_runs = 2,
            .results = {result, other},
            .guard_damage = {{1, -4, 8}}};
  }

  Address host;
  Address released;
  Address nodes;
  Address arena;

 private:
  std::uint8_t noise_;
};

}  // namespace warpdiff::detail::device
