#include "core/model/targets.hpp"

#include <fmt/format.h>

#include <array>
#include <string_view>

#include <warpdiff/error.hpp>

#include "core/model/options.hpp"

/// The architecture of a program from warpdiff_add_test. Other programs lack the symbol.
extern "C" [[gnu::weak, gnu::visibility("default")]] const char warpdiff_target[];

namespace warpdiff::detail::inline core {
namespace {

/// The limits are those of the compute capability, from CUDA's programming guide. The number of
/// multiprocessors is that of the named GPU.
struct Row {
  std::string_view name;
  int architecture;
  int multiprocessors;
  int threads;
  int blocks;
  std::size_t block_shared_kib;
  std::size_t shared_kib;
};

constexpr auto rows = std::to_array<Row>({
    {"T4", 75, 40, 1024, 16, 64, 64},
    {"A100", 80, 108, 2048, 32, 163, 164},
    {"A40", 86, 84, 1536, 16, 99, 100},
    {"Jetson AGX Orin", 87, 16, 1536, 16, 163, 164},
    {"L40", 89, 142, 1536, 24, 99, 100},
    {"H100", 90, 132, 2048, 32, 227, 228},
    {"B200", 100, 148, 2048, 32, 227, 228},
    {"B300", 103, 148, 2048, 32, 227, 228},
    {"Jetson Thor", 110, 20, 1536, 24, 227, 228},
    {"RTX 5090", 120, 170, 1536, 24, 99, 100},
    {"GB10", 121, 48, 1536, 24, 99, 100},
});

}  // namespace

Target default_target() {
  const std::string asked = environment("WARPDIFF_TARGET");
  const std::string built_for =
      warpdiff_target != nullptr ? warpdiff_target : environment("WARPDIFF_PROGRAM_TARGET");
  const std::string name = asked.empty() ? built_for : asked;
  std::string known;
  for (const Row& row : rows) {
    const std::string plain = fmt::format("sm_{}", row.architecture);
    if (name == plain || name == plain + 'a' || name == plain + 'f') {
      return {.name = fmt::format("NVIDIA {} ({})", row.name, plain),
              .architecture = row.architecture,
              .multiprocessors = row.multiprocessors,
              .threads_per_multiprocessor = row.threads,
              .blocks_per_multiprocessor = row.blocks,
              .max_shared_bytes = row.block_shared_kib << 10,
              .shared_bytes_per_multiprocessor = row.shared_kib << 10};
    }
    known += (known.empty() ? "" : ", ") + plain;
  }
  if (!asked.empty()) {
    throw Error(
        fmt::format("warpdiff: WARPDIFF_TARGET is \"{}\", but must be one of {}", asked, known));
  }
  return {};
}

}  // namespace warpdiff::detail::inline core
