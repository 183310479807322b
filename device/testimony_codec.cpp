#include "device/testimony_codec.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace warpdiff::detail {
namespace {

/// An anchor is stored as its place here.
constexpr std::array stored_anchors = {Stop::Anchor::none, Stop::Anchor::null, Stop::Anchor::buffer,
                                       Stop::Anchor::variable};

template <class Item, class WriteItem>
void write_list(Writer& writer, const std::vector<Item>& items, WriteItem write_item) {
  writer.number(items.size());
  for (const Item& item : items) {
    write_item(writer, item);
  }
}

template <class ReadItem>
auto read_list(Reader& reader, ReadItem read_item) {
  std::vector<decltype(read_item(reader))> items;
  for (std::uint64_t left = reader.number(); left > 0; --left) {
    items.push_back(read_item(reader));
  }
  return items;
}

bool read_flag(Reader& reader) {
  return reader.number_below(2) == 1;
}

template <class Item, class WriteItem>
void write_optional(Writer& writer, const std::optional<Item>& item, WriteItem write_item) {
  writer.number(item ? 1 : 0);
  if (item) {
    write_item(writer, *item);
  }
}

template <class ReadItem>
auto read_optional(Reader& reader, ReadItem read_item) {
  return read_flag(reader) ? std::optional(read_item(reader)) : std::nullopt;
}

void write_count(Writer& writer, std::uint64_t count) {
  writer.number(count);
}

std::uint64_t read_count(Reader& reader) {
  return reader.number();
}

void write_thread(Writer& writer, const GpuThread& thread) {
  writer.number(thread.block);
  writer.number(thread.thread);
}

GpuThread read_thread(Reader& reader) {
  return {.block = reader.number(), .thread = reader.number()};
}

void write_stop(Writer& writer, const Stop& stop) {
  writer.block([&] {
    writer.number(stop.site);
    writer.number(stop.threads);
    write_thread(writer, stop.lowest);
    writer.number(std::ranges::find(stored_anchors, stop.anchor) - stored_anchors.begin());
    writer.number(stop.index);
    writer.number(stop.offset);
    writer.number(stop.misaligned ? 1 : 0);
  });
}

Stop read_stop(Reader& reader) {
  Reader fields = reader.block();
  return {.site = fields.number(),
          .threads = fields.number(),
          .lowest = read_thread(fields),
          .anchor = stored_anchors.at(fields.number_below(stored_anchors.size())),
          .index = fields.number(),
          .offset = fields.signed_number(),
          .misaligned = read_flag(fields)};
}

void write_shaking(Writer& writer, const Shaking& shaking) {
  writer.block([&] {
    writer.number(shaking.runs);
    writer.number(shaking.deviant_runs);
    writer.number(shaking.region);
    writer.text(shaking.difference);
  });
}

Shaking read_shaking(Reader& reader, std::size_t region_count) {
  Reader fields = reader.block();
  Shaking shaking{.runs = fields.natural(),
                  .deviant_runs = fields.natural(),
                  .region = fields.number(),
                  .difference = fields.text()};
  if (!shaking.difference.empty() && shaking.region >= region_count) {
    throw Malformed("it tells of a buffer that the launch does not have");
  }
  return shaking;
}

void write_site_writes(Writer& writer, const SiteWrites& writes) {
  writer.number(writes.site);
  writer.number(writes.count);
  write_thread(writer, writes.lowest);
  write_thread(writer, writes.highest);
}

SiteWrites read_site_writes(Reader& reader) {
  return {.site = reader.number(),
          .count = reader.number(),
          .lowest = read_thread(reader),
          .highest = read_thread(reader)};
}

void write_scalar_write(Writer& writer, const ScalarWrite& write) {
  write_thread(writer, write.thread);
  writer.number(write.site);
  writer.number(write.memory.is_shared ? 1 : 0);
  writer.number(write.memory.index);
  writer.number(write.offset);
  writer.number(write.lane_bytes);
}

ScalarWrite read_scalar_write(Reader& reader) {
  return {.thread = read_thread(reader),
          .site = reader.number(),
          .memory = {.is_shared = read_flag(reader), .index = reader.number()},
          .offset = reader.number(),
          .lane_bytes = reader.number()};
}

void write_clash(Writer& writer, const WriteConflict& conflict) {
  writer.number(conflict.elements);
  write_scalar_write(writer, conflict.first);
  write_scalar_write(writer, conflict.second);
}

WriteConflict read_clash(Reader& reader) {
  return {.elements = reader.number(),
          .first = read_scalar_write(reader),
          .second = read_scalar_write(reader)};
}

void write_lone_writes(Writer& writer, const OneSidedWrites& writes) {
  writer.number(writes.elements);
  write_scalar_write(writer, writes.first);
}

OneSidedWrites read_lone_writes(Reader& reader) {
  return {.elements = reader.number(), .first = read_scalar_write(reader)};
}

void write_parting(Writer& writer, const DivergentWrite& divergence) {
  write_scalar_write(writer, divergence.write);
  writer.number(divergence.is_atomic ? 1 : 0);
  writer.number(divergence.made_on_gpu ? 1 : 0);
  write_optional(writer, divergence.emulated_ordinal, write_count);
  writer.text(divergence.gpu_value);
  writer.text(divergence.emulated_value);
}

DivergentWrite read_parting(Reader& reader) {
  return {.write = read_scalar_write(reader),
          .is_atomic = read_flag(reader),
          .made_on_gpu = read_flag(reader),
          .emulated_ordinal = read_optional(reader, read_count),
          .gpu_value = reader.text(),
          .emulated_value = reader.text()};
}

void write_log(Writer& writer, const WriteComparison& log) {
  writer.block([&] {
    writer.number(log.byte.region);
    writer.number(log.byte.offset);
    write_list(writer, log.sites, write_site_writes);
    write_optional(writer, log.covered_elements, write_count);
    write_optional(writer, log.only_on_gpu, write_lone_writes);
    write_optional(writer, log.only_emulated, write_lone_writes);
    write_optional(writer, log.conflict, write_clash);
    write_optional(writer, log.divergence, write_parting);
  });
}

WriteComparison read_log(Reader& reader) {
  Reader fields = reader.block();
  WriteComparison log{.byte = {.region = fields.number(), .offset = fields.number()},
                      .sites = read_list(fields, read_site_writes)};
  if (!fields.at_end()) {
    log.covered_elements = read_optional(fields, read_count);
    log.only_on_gpu = read_optional(fields, read_lone_writes);
    log.only_emulated = read_optional(fields, read_lone_writes);
    log.conflict = read_optional(fields, read_clash);
    log.divergence = read_optional(fields, read_parting);
  }
  return log;
}

void write_sum(Writer& writer, const ExactSum& sum) {
  writer.number(sum.scalar.region);
  writer.number(sum.scalar.offset);
  writer.number(sum.terms);
  writer.number(std::bit_cast<std::uint64_t>(sum.sum));
  writer.number(std::bit_cast<std::uint64_t>(sum.tolerance));
}

ExactSum read_sum(Reader& reader) {
  return {.scalar = {.region = reader.number(), .offset = reader.number()},
          .terms = reader.number(),
          .sum = std::bit_cast<double>(reader.number()),
          .tolerance = std::bit_cast<double>(reader.number())};
}

}  // namespace

void write_testimony(Writer& writer, const InstrumentedResult& instrumented) {
  writer.block([&] {
    writer.text(instrumented.failure);
    write_list(writer, instrumented.stops, write_stop);
    write_shaking(writer, instrumented.shaking);
    write_list(writer, instrumented.write_comparisons, write_log);
    write_list(writer, instrumented.conflicts, write_clash);
    write_list(writer, instrumented.sums, write_sum);
    write_list(writer, instrumented.changed_regions, write_count);
  });
}

InstrumentedResult read_testimony(Reader& reader, std::size_t region_count) {
  Reader fields = reader.block();
  InstrumentedResult instrumented{.failure = fields.text(),
                                  .stops = read_list(fields, read_stop),
                                  .shaking = read_shaking(fields, region_count),
                                  .write_comparisons = read_list(fields, read_log)};
  if (!fields.at_end()) {
    instrumented.conflicts = read_list(fields, read_clash);
    instrumented.sums = read_list(fields, read_sum);
    instrumented.changed_regions =
        read_list(fields, [&](Reader& item) { return item.number_below(region_count); });
  }
  return instrumented;
}

}  // namespace warpdiff::detail
