#include "emu/sample.hpp"

#include <cstring>
#include <numeric>
#include <set>

#include "emu/engine/random.hpp"

namespace warpdiff::detail::emu {
namespace {

/// The blocks whose coordinates are each first, middle or last: corners, then edges, then faces.
std::vector<std::uint64_t> outermost_blocks(dim3 grid) {
  std::vector<std::uint64_t> blocks{0, volume(grid) - 1};
  for (unsigned middles = 0; middles < 3; ++middles) {
    for (unsigned choice = 0; choice < 27; ++choice) {
      const uint3 which = index_at(choice, {3, 3, 3});
      const auto at = [](unsigned size, unsigned place) {
        return std::uint64_t{size - 1} * place / 2;
      };
      if (which.x % 2 + which.y % 2 + which.z % 2 == middles) {
        blocks.push_back((at(grid.z, which.z) * grid.y + at(grid.y, which.y)) * grid.x +
                         at(grid.x, which.x));
      }
    }
  }
  return blocks;
}

/// The largest unit that divides a chunk and never spans two of an element's scalars.
std::size_t scalar_bytes(const Layout& element) {
  std::size_t bytes = std::gcd(element.size, sizeof(double));
  for (const Field& field : element.fields) {
    bytes = std::gcd(bytes, std::gcd(field.offset, field.size));
  }
  return bytes;
}

Bytes chunk_of(const Contents& contents, std::size_t chunk) {
  Bytes bytes(contents.chunk_size(chunk));
  contents.read(chunk * Contents::chunk_bytes, bytes);
  return bytes;
}

}  // namespace

std::vector<std::uint64_t> choose_blocks(const Job& job, std::uint64_t count, std::uint64_t seed) {
  const std::uint64_t all = volume(job.shape.grid);
  if (count == 0 || count >= all || job.cooperative) {
    return {};
  }
  std::set<std::uint64_t> chosen;
  for (const std::uint64_t block : outermost_blocks(job.shape.grid)) {
    if (chosen.size() < count) {
      chosen.insert(block);
    }
  }
  Random random(mix(seed));
  while (chosen.size() < count) {
    chosen.insert(random.below(all));
  }
  return {chosen.begin(), chosen.end()};
}

void report_sample(const Job& job, std::uint64_t count, CheckedEmulation& emulation) {
  Emulation& run = emulation.run;
  run.is_sample = true;
  const bool may_communicate = run.behaviour.blocks_may_communicate;
  const bool is_stuck = may_communicate && !run.finished;
  if (is_stuck) {
    std::erase_if(emulation.findings,
                  [](const Diagnostic& finding) { return finding.kind == Kind::deadlock; });
  }
  emulation.findings.push_back(
      {.kind = Kind::not_checked,
       .severity = is_stuck ? Severity::warning : Severity::note,
       .fact = fact::SampledLaunch{count, volume(job.shape.grid), may_communicate, is_stuck}});

  // A later launch must not be blamed for reading what the other blocks would have written.
  for (Contents& defined : run.memory.defined) {
    defined = Contents(defined.size(), 1);
  }
}

Memory sampled_part(const Job& job, const Memory& sampled, const Memory& on_gpu) {
  Memory part;
  for (std::size_t index = 0; index < job.regions.size(); ++index) {
    const Region& region = job.regions[index];
    const std::size_t step = scalar_bytes(region.element);
    Contents& contents = part.emplace_back(region.bytes);
    for (const std::size_t chunk : sampled[index].differing_chunks(region.bytes)) {
      Bytes bytes = chunk_of(region.bytes, chunk);
      const Bytes own = chunk_of(sampled[index], chunk);
      const Bytes theirs = chunk_of(on_gpu[index], chunk);
      for (std::size_t offset = 0; offset + step <= bytes.size(); offset += step) {
        if (std::memcmp(&own[offset], &bytes[offset], step) != 0) {
          std::memcpy(&bytes[offset], &theirs[offset], step);
        }
      }
      contents.set_chunk(chunk, bytes);
    }
  }
  return part;
}

}  // namespace warpdiff::detail::emu
