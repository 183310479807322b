#include "device/codec.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "device/testimony_codec.hpp"

namespace warpdiff::detail {
namespace {

/// A status is stored as its place here, so that the enumeration is free to change.
constexpr std::array stored_statuses = {
    Status::completed,           Status::invalid_launch,
    Status::illegal_address,     Status::misaligned_address,
    Status::illegal_instruction, Status::aborted,
    Status::timed_out,           Status::other,
};

Bytes chunk_of(const Contents& contents, std::size_t index) {
  Bytes chunk(contents.chunk_size(index));
  contents.read(index * Contents::chunk_bytes, chunk);
  return chunk;
}

/// By words, since every byte that goes to the GPU or comes back passes through here twice.
Bytes exclusive_or(Bytes left, ByteView right) {
  std::uint8_t* const bytes = left.data();
  const std::size_t size = left.size();
  std::size_t at = 0;
  for (; at + number_bytes <= size; at += number_bytes) {
    std::uint64_t word = 0;
    std::uint64_t other = 0;
    std::memcpy(&word, bytes + at, number_bytes);
    std::memcpy(&other, &right[at], number_bytes);
    word ^= other;
    std::memcpy(bytes + at, &word, number_bytes);
  }
  for (; at < size; ++at) {
    bytes[at] ^= right[at];
  }
  return left;
}

void write_results(Writer& writer, const std::vector<Memory>& results, const Memory& before) {
  writer.number(results.size());
  for (const Memory& result : results) {
    writer.block([&] {
      for (std::size_t region = 0; region < before.size(); ++region) {
        write_changes(writer, result.at(region), before[region]);
      }
    });
  }
}

std::vector<Memory> read_results(Reader& reader, const Memory& before) {
  std::vector<Memory> results(reader.number_below(max_results + 1));
  for (Memory& result : results) {
    Reader regions = reader.block();
    for (const Contents& contents : before) {
      result.push_back(read_changes(regions, contents));
    }
  }
  return results;
}

void write_damage(Writer& writer, const std::vector<GuardDamage>& all_damage) {
  writer.number(all_damage.size());
  for (const GuardDamage& damage : all_damage) {
    writer.block([&] {
      writer.number(damage.region);
      writer.number(damage.offset);
      writer.number(damage.changed_bytes);
    });
  }
}

std::vector<GuardDamage> read_damage(Reader& reader, std::size_t region_count) {
  std::vector<GuardDamage> all_damage;
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    Reader fields = reader.block();
    all_damage.push_back({.region = fields.number_below(region_count),
                          .offset = fields.signed_number(),
                          .changed_bytes = fields.number()});
  }
  return all_damage;
}

}  // namespace

Memory initial_memory(const Job& job) {
  Memory memory;
  for (const Region& region : job.regions) {
    memory.push_back(region.bytes);
  }
  return memory;
}

void add_result(GpuOutcome& outcome, Memory result) {
  if (outcome.results.size() < max_results &&
      std::ranges::find(outcome.results, result) == outcome.results.end()) {
    outcome.results.push_back(std::move(result));
  }
}

void write_shape(Writer& writer, const Launch& shape) {
  for (const dim3& extent : {shape.grid, shape.block}) {
    writer.number(extent.x);
    writer.number(extent.y);
    writer.number(extent.z);
  }
  writer.number(shape.shared_bytes);
  writer.number(shape.max_shared_bytes);
}

Launch read_shape(Reader& reader) {
  Launch shape;
  for (dim3* extent : {&shape.grid, &shape.block}) {
    extent->x = static_cast<unsigned>(reader.number());
    extent->y = static_cast<unsigned>(reader.number());
    extent->z = static_cast<unsigned>(reader.number());
  }
  shape.shared_bytes = reader.number();
  shape.max_shared_bytes = reader.number();
  return shape;
}

void write_changes(Writer& writer, const Contents& after, const Contents& before) {
  const std::vector<std::size_t> changed = after.differing_chunks(before);
  writer.number(changed.size());
  writer.expect(std::min(after.size(), changed.size() * Contents::chunk_bytes) +
                changed.size() * number_bytes);
  for (const std::size_t index : changed) {
    writer.number(index);
    writer.raw(exclusive_or(chunk_of(after, index), chunk_of(before, index)));
  }
}

Contents read_changes(Reader& reader, const Contents& before) {
  Contents after = before;
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    const std::size_t index = reader.number_below(before.chunk_count());
    const ByteView change = reader.raw(before.chunk_size(index));
    after.set_chunk(index, exclusive_or(chunk_of(before, index), change));
  }
  return after;
}

void write_identity(Writer& writer, const GpuIdentity& gpu) {
  writer.block([&] {
    writer.text(gpu.driver);
    writer.text(gpu.target.name);
    writer.number(gpu.target.architecture);
    writer.number(gpu.target.multiprocessors);
    writer.number(gpu.target.threads_per_multiprocessor);
    writer.number(gpu.target.blocks_per_multiprocessor);
    writer.number(gpu.target.registers_per_block);
    writer.number(gpu.target.max_shared_bytes);
    writer.number(gpu.target.shared_bytes_per_multiprocessor);
  });
}

GpuIdentity read_identity(Reader& reader) {
  Reader fields = reader.block();
  GpuIdentity gpu;
  gpu.driver = fields.text();
  gpu.target.name = fields.text();
  gpu.target.architecture = fields.natural();
  gpu.target.multiprocessors = fields.natural();
  gpu.target.threads_per_multiprocessor = fields.natural();
  gpu.target.blocks_per_multiprocessor = fields.natural();
  gpu.target.registers_per_block = fields.natural();
  gpu.target.max_shared_bytes = fields.number();
  gpu.target.shared_bytes_per_multiprocessor = fields.number();
  return gpu;
}

void write_outcome(Writer& writer, const GpuOutcome& outcome, const Memory& before) {
  writer.block([&] {
    write_identity(writer, outcome.gpu);
    writer.number(std::ranges::find(stored_statuses, outcome.status) - stored_statuses.begin());
    writer.number(outcome.error_code);
    writer.text(outcome.error_name);
    writer.number(outcome.completed_runs);
    write_results(writer, outcome.results, before);
    write_damage(writer, outcome.guard_damage);
    write_testimony(writer, outcome.instrumented);
  });
}

GpuOutcome read_outcome(Reader& reader, const Memory& before) {
  Reader fields = reader.block();
  GpuOutcome outcome;
  outcome.gpu = read_identity(fields);
  outcome.status = stored_statuses.at(fields.number_below(stored_statuses.size()));
  outcome.error_code = fields.natural();
  outcome.error_name = fields.text();
  outcome.completed_runs = fields.natural();
  outcome.results = read_results(fields, before);
  outcome.guard_damage = read_damage(fields, before.size());
  if (!fields.at_end()) {
    outcome.instrumented = read_testimony(fields, before.size());
  }
  if (outcome.status == Status::completed && outcome.results.empty()) {
    throw Malformed("it holds no result for a launch that completed");
  }
  return outcome;
}

}  // namespace warpdiff::detail
