#include "emu/engine/device_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include "emu/engine/engine.hpp"
#include "emu/engine/parallel.hpp"

namespace warpdiff::detail::emu {
namespace {

/// It outlasts the runs, since it is too large to make for each.
constinit std::array<const MemoryObject*, address_space::slot_count> slot_table{};

/// Faults in all of a range's pages with one call. Linux before 5.14 refuses, which is harmless.
void populate(AddressRange range) {
  constexpr int populate_write = 23;
  madvise(pointer_at(range.begin), range.size, populate_write);
}

void fill_undefined(std::span<std::uint8_t> bytes, const std::uint8_t* defined, std::uint8_t fill) {
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    if (defined[index] == 0) {
      bytes[index] = fill;
    }
  }
}

constexpr std::uint64_t likely_bytes_per_thread = 16;

struct RegionChunk {
  std::size_t region;
  std::size_t index;
};

std::uint64_t thread_count(const Job& job) {
  return volume(job.shape.grid) * volume(job.shape.block);
}

/// Buffers are loaded before the run, smallest first, until they total this size. The rest are
/// loaded chunk by chunk on first access, so gdb and unhooked code see only zeros in them.
std::uint64_t eager_bytes(const Job& job) {
  constexpr std::uint64_t least = std::uint64_t{24} << 20;
  return std::clamp(thread_count(job) * likely_bytes_per_thread, least, 8 * least);
}

/// The slots of buffers that the arguments point to only as const. The race filter skips reads of
/// these buffers, and makes any write to one a race candidate.
std::set<std::size_t> input_slots(const Job& job) {
  std::set<std::size_t> inputs;
  std::set<std::size_t> outputs;
  for (std::size_t argument = 0; argument < job.arguments.size(); ++argument) {
    for (const Field& field : job.kernel->parameters[argument].layout.fields) {
      for (std::size_t index = 0; field.scalar == Scalar::pointer && index < field.count; ++index) {
        Address address = 0;
        std::memcpy(&address, &job.arguments[argument].at(field.offset + index * field.size),
                    sizeof address);
        if (address_space::contains(address)) {
          (field.to_const ? inputs : outputs).insert(address_space::slot_of(address));
        }
      }
    }
  }
  std::erase_if(inputs, [&](std::size_t slot) { return outputs.contains(slot); });
  return inputs;
}

}  // namespace

void RegionLoader::load(std::size_t offset, std::size_t size) {
  const std::size_t last = (offset + size - 1) / Contents::chunk_bytes;
  for (std::size_t chunk = offset / Contents::chunk_bytes; chunk <= last; ++chunk) {
    std::atomic<State>& state = states_[chunk];
    State seen = state.load();
    if (seen == State::absent && state.compare_exchange_strong(seen, State::loading)) {
      copy_in(chunk);
      state = State::loaded;
    }
    while (state != State::loaded) {
      std::this_thread::yield();
    }
  }
}

void RegionLoader::copy_in(std::size_t chunk) const {
  const std::size_t offset = chunk * Contents::chunk_bytes;
  const std::span bytes(pointer_at(object_.begin + offset), region_.bytes.chunk_size(chunk));
  if (object_.loader != nullptr) {
    populate({address_of(bytes.data()), bytes.size()});
  }
  region_.bytes.read(offset, bytes);
  if (clears_cells_) {
    const std::size_t cells = ((bytes.size() - 1) >> object_.granule_shift) + 1;
    std::memset(object_.cells + (offset >> object_.granule_shift), 0,
                cells * sizeof *object_.cells);
  }
  if (object_.defined != nullptr) {
    region_.defined.read(offset, {object_.defined + offset, bytes.size()});
    if (fill_ != poison_byte) {
      fill_undefined(bytes, object_.defined + offset, fill_);
    }
  }
}

RegionLoader::Chunk RegionLoader::collect(std::size_t chunk) const {
  const std::size_t offset = chunk * Contents::chunk_bytes;
  const std::span now(pointer_at(object_.begin + offset), region_.bytes.chunk_size(chunk));
  Chunk collected;
  if (object_.defined != nullptr) {
    collected.defined = region_.defined.chunk_for(chunk, {object_.defined + offset, now.size()});
    if (fill_ != poison_byte) {
      fill_undefined(now, object_.defined + offset, poison_byte);
    }
  }
  collected.bytes = region_.bytes.chunk_for(chunk, now);
  return collected;
}

DeviceMemory::DeviceMemory(const Job& job, const Executor& executor, const UndefinedFill& fill,
                           Use use, std::size_t workers)
    : job_(job), use_(use), sees_accesses_(use != Use::child), workers_(workers) {
  for (const Variable& variable : job.build->variables) {
    add_variable(variable, executor);
  }
  const std::vector<bool> is_eager = choose_eager_regions();
  const std::set<std::size_t> inputs = input_slots(job);
  std::vector<RegionChunk> chunks;
  for (const Region& region : job.regions) {
    const bool eager = is_eager[regions_.size()];
    Backing& backing =
        region.variable == nullptr
            ? add_buffer(region, eager, inputs.contains(address_space::slot_of(region.address)))
            : *variables_.at(region.variable - job.build->variables.data());
    for (std::size_t index = 0; eager && index < region.bytes.chunk_count(); ++index) {
      chunks.push_back({regions_.size(), index});
    }
    regions_.push_back(&backing);
    backing.loader = std::make_unique<RegionLoader>(
        region, backing.object, fill.byte_for(region.name), backing.has_dense_cells);
    backing.object.loader = eager ? nullptr : backing.loader.get();
  }
  for_each_chunk(chunks.size(), workers_, [&](std::size_t position) {
    const auto [region, index] = chunks[position];
    regions_[region]->loader->load(index * Contents::chunk_bytes, 1);
  });
}

const MemoryObject* const* DeviceMemory::buffers_by_slot() {
  return slot_table.data();
}

std::vector<bool> DeviceMemory::choose_eager_regions() const {
  std::vector<bool> is_eager(job_.regions.size(), true);
  if (!sees_accesses_) {
    return is_eager;
  }
  const auto size_of = [&](std::size_t region) { return job_.regions[region].bytes.size(); };
  std::vector<std::size_t> by_size(is_eager.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, {}, size_of);
  const std::uint64_t budget = eager_bytes(job_);
  std::uint64_t total = 0;
  for (const std::size_t region : by_size) {
    total += size_of(region);
    // A locals build has no hook for an access that names a variable.
    is_eager[region] = total <= budget || job_.regions[region].variable != nullptr;
  }
  return is_eager;
}

DeviceMemory::Backing& DeviceMemory::add_backing(Space space, std::string_view name,
                                                 AddressRange range, const Layout& element) {
  Backing& backing = backings_.emplace_back();
  backing.value_mask = value_mask(element);
  const std::size_t element_bytes = std::max<std::size_t>(element.size, 1);
  const int granule_shift = granule_shift_for(element_bytes);
  backing.object = {.begin = range.begin,
                    .size = range.size,
                    .fast_path_words = granule_shift == word_shift ? range.size / word_size : 0,
                    .granule_shift = granule_shift,
                    .space = space,
                    .identity = range.begin,
                    .name = name,
                    .element_bytes = element_bytes,
                    .value_mask = backing.value_mask.data(),
                    .layout = &element,
                    .is_declared = is_declared(element),
                    .is_typed = std::ranges::any_of(element.fields, [](const Field& field) {
                      return field.scalar != Scalar::opaque;
                    })};
  return backing;
}

void DeviceMemory::add_cells(Backing& backing, FilterMode filter_mode, bool is_dense) const {
  if (has_race_filter()) {
    const std::size_t bytes = backing.object.cell_count() * sizeof(std::uint64_t);
    backing.cells = is_dense ? Mapping::dense(bytes) : Mapping(bytes);
    backing.object.cells = pointer_at<std::uint64_t>(backing.cells.range().begin);
    backing.object.filter_mode = filter_mode;
    backing.has_dense_cells = is_dense;
  }
}

bool DeviceMemory::add_byte_filter(Backing& backing) const {
  constexpr std::size_t least_bytes = std::size_t{4} << 20;
  MemoryObject& object = backing.object;
  const std::uint64_t blocks = volume(job_.shape.grid);
  const std::uint64_t block_threads = volume(job_.shape.block);
  if (!has_race_filter() || object.granule_shift != 0 || object.size < least_bytes ||
      !ByteFilter::fits(blocks, block_threads)) {
    return false;
  }
  object.byte_filter = &backing.byte_filter.emplace(object.size, blocks, block_threads);
  object.filter_mode = FilterMode::by_bytes;
  return true;
}

void DeviceMemory::add_variable(const Variable& variable, const Executor& executor) {
  const AddressRange range{executor.address_of(variable), variable.size};
  if (range.begin == 0) {
    variables_.push_back(nullptr);
    return;
  }
  variable_margin_ = executor.variable_margin();
  const Space space = variable.writable ? Space::variable : Space::constant;
  variables_.push_back(&add_backing(space, variable.name, range, variable.element));
  if (variable.writable) {
    add_cells(*variables_.back(), FilterMode::all, false);
    executor.initial_bytes(variable).read(0, {pointer_at(range.begin), range.size});
  }
}

DeviceMemory::Backing& DeviceMemory::add_buffer(const Region& region, bool is_eager,
                                                bool is_input) {
  const std::size_t size = region.bytes.size();
  Backing& backing =
      add_backing(Space::buffer, region.name, {region.address, size}, region.element);
  const bool is_mostly_touched = size / likely_bytes_per_thread <= thread_count(job_);
  backing.is_input = is_input;
  if (is_input) {
    add_cells(backing, FilterMode::writes, false);
  } else if (!add_byte_filter(backing)) {
    add_cells(backing, FilterMode::all, is_eager && is_mostly_touched);
  }
  if (use_ == Use::child) {
    backing.data = Mapping(region.address, size, Mapping::Sharing::with_children);
  } else {
    backing.data = is_eager ? Mapping::dense(region.address, size)
                            : Mapping(region.address, size, Mapping::Sharing::none);
  }
  if (sees_accesses_ && !region.defined.is_all(1)) {
    backing.defined = is_eager ? Mapping::dense(size) : Mapping(size);
    backing.object.defined = backing.defined.data();
  }
  backing.slot.reset(&slot_table[address_space::slot_of(region.address)]);
  *backing.slot = &backing.object;
  return backing;
}

const MemoryObject* DeviceMemory::variable_near(Address address) const {
  const MemoryObject* beside = nullptr;
  for (const Backing* backing : variables_) {
    if (backing == nullptr) {
      continue;
    }
    const MemoryObject& object = backing->object;
    if (AddressRange{object.begin, object.size}.contains(address)) {
      return &object;
    }
    if (AddressRange{object.begin - variable_margin_, object.size + 2 * variable_margin_}.contains(
            address)) {
      beside = &object;
    }
  }
  return beside;
}

std::vector<LoadedRange> DeviceMemory::large_ranges() const {
  std::vector<LoadedRange> ranges;
  for (const Backing* backing : regions_) {
    for (const Mapping* mapping : {&backing->data, &backing->defined, &backing->cells}) {
      if (mapping->has_huge_pages()) {
        ranges.push_back({mapping->range(), backing->is_input});
      }
    }
  }
  return ranges;
}

MemoryResult DeviceMemory::collect() const {
  MemoryResult result;
  std::vector<RegionChunk> chunks;
  for (std::size_t region = 0; region < regions_.size(); ++region) {
    result.bytes.push_back(job_.regions[region].bytes);
    result.defined.push_back(job_.regions[region].defined);
    for (std::size_t index = 0; index < result.bytes.back().chunk_count(); ++index) {
      if (regions_[region]->loader->has(index * Contents::chunk_bytes)) {
        chunks.push_back({region, index});
      }
    }
  }
  std::vector<RegionLoader::Chunk> collected(chunks.size());
  for_each_chunk(chunks.size(), workers_, [&](std::size_t position) {
    collected[position] =
        regions_[chunks[position].region]->loader->collect(chunks[position].index);
  });
  for (std::size_t position = 0; position < chunks.size(); ++position) {
    const auto [region, index] = chunks[position];
    result.bytes[region].put_chunk(index, std::move(collected[position].bytes));
    if (regions_[region]->object.defined != nullptr) {
      result.defined[region].put_chunk(index, std::move(collected[position].defined));
    }
  }
  for (std::size_t region = 0; region < regions_.size(); ++region) {
    Contents& defined = result.defined[region];
    // If accesses are not reported, it is unknown which bytes of a changed buffer were written.
    if (defined.is_all(1) ||
        (!sees_accesses_ && result.bytes[region] != job_.regions[region].bytes)) {
      defined = Contents(defined.size(), 1);
    }
  }
  return result;
}

}  // namespace warpdiff::detail::emu
