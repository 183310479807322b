#include "harness/context/memory/device_variables.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "emu/emulator.hpp"
#include "emu/source/identify.hpp"
#include "harness/context/context.hpp"
#include "harness/context/nvcc_modules.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Records are registered by static constructors, which may run inside dlopen. Those must not wait
/// for the ContextLock, whose owner may itself be waiting to call dlopen.
std::mutex unread_records_mutex;

using RecordQueue = std::vector<std::pair<const VariableRecord*, const Image*>>;

RecordQueue& unread_records() {
  static auto& records = *new RecordQueue;
  return records;
}

/// The build that runs when no GPU does, as for a launch that is given an address from a variable.
const Build& default_build(const Image& image) {
  const Build* build = select_build(image, Target().architecture);
  return build != nullptr ? *build : image.builds.front();
}

/// Null if the build does not describe the variable.
const Variable* find_variable(const Build& build, const VariableRecord& record) {
  const auto found = std::ranges::find(build.variables, record.gpu_symbol, &Variable::gpu_symbol);
  return found == build.variables.end() || found->size != record.size ? nullptr : &*found;
}

Contents initial_value(const Build& build, const VariableRecord& record) {
  if (!has_source_build(build) || record.holds_addresses) {
    const Variable* variable = find_variable(build, record);
    return variable != nullptr ? emu::initial_bytes(build, *variable) : Contents(record.size, 0);
  }
  Contents value(record.size, poison_byte);
  value.write(0, {static_cast<const std::uint8_t*>(record.host_copy), record.size});
  return value;
}

}  // namespace

void add_variable_record(const VariableRecord& record, const Image* image) {
  const std::scoped_lock lock(unread_records_mutex);
  unread_records().emplace_back(&record, image);
}

extern "C" void warpdiff_register_variable(const VariableRecord* record) {
  add_variable_record(*record, nullptr);
}

void DeviceVariables::read_records() {
  std::unique_lock lock(unread_records_mutex);
  const RecordQueue records = std::exchange(unread_records(), {});
  lock.unlock();
  for (const auto& [record, given_image] : records) {
    const Image& image = given_image != nullptr ? *given_image : emu::image_at(record->image);
    DeviceVariable& variable = of(image, record->gpu_symbol);
    variable.image_ = &image;
    variable.record_ = record;
    by_place_[variable.place().memory] = &variable;
    by_host_copy_[record->host_copy] = &variable;
    if (record->is_managed) {
      Allocation& buffer = variable.open(nullptr);
      buffer.bytes.read(0, {static_cast<std::uint8_t*>(record->host_copy), record->size});
      allocations_.set_view(buffer, {address_of(record->host_copy), record->size},
                            /*has_own_pages=*/true);
      variable.share();
    }
  }
}

void DeviceVariables::reset(HarnessState* state) {
  for (auto& [symbol, variable] : by_symbol_) {
    if (!variable.initial_) {
      continue;
    }
    if (state != nullptr) {
      variable.switch_to(*state);
    }
    variable.value() = *variable.initial_;
    variable.note_write(state);
  }
}

DeviceVariable& DeviceVariables::of(const Image& image, const std::string& gpu_symbol) {
  return by_symbol_.try_emplace({&image, gpu_symbol}, allocations_).first->second;
}

Allocation* DeviceVariables::memory_at(MemoryId place) const {
  const auto found = by_place_.find(place);
  return found != by_place_.end() ? found->second->memory() : nullptr;
}

DeviceVariable* DeviceVariables::named_by(const void* symbol) {
  load_module_of_variable(symbol);
  read_records();
  const auto found = by_host_copy_.find(symbol);
  if (found == by_host_copy_.end()) {
    return nullptr;
  }
  addresses_are_known |= found->second->record()->holds_addresses;
  return found->second;
}

void DeviceVariable::switch_to(HarnessState& state) {
  if (user_ && *user_ != state.id && !is_shared_) {
    const auto own = state.variables.find(this);
    value() = own != state.variables.end() ? own->second : start_;
  }
  user_ = state.id;
  state.variables[this] = value();
}

const Contents& DeviceVariable::value_for(HarnessState& state, const Build& build,
                                          const Variable& variable) {
  if (!initial_) {
    initial_ = start_ = value_ = emu::initial_bytes(build, variable);
  }
  switch_to(state);
  return value();
}

bool DeviceVariable::is_initial_for(HarnessState& state) {
  if (initial_) {
    switch_to(state);
  }
  return !initial_ || value() == *initial_;
}

void DeviceVariable::store(HarnessState& state, const Contents& result) {
  state.variables[this] = value() = result;
}

Allocation& DeviceVariable::open(HarnessState* state) {
  if (!initial_) {
    initial_ = start_ = value_ = initial_value(default_build(*image_), *record_);
  }
  if (!memory_) {
    auto buffer =
        std::make_unique<Allocation>(variables_owner, record_->name, record_->size, raw_bytes);
    allocations_.add(*buffer);
    memory_ = std::move(buffer);
    memory_->place = place();
    if (const Variable* variable = find_variable(image_->builds.front(), *record_)) {
      memory_->seen_as = variable->element;
    }
    memory_->bytes = std::exchange(value_, {});
    memory_->defined = Contents(record_->size, 1);
    memory_->partial = true;
  }
  if (state != nullptr) {
    switch_to(*state);
  }
  return *memory_;
}

void DeviceVariable::note_write(HarnessState* state) {
  if (state != nullptr) {
    state->variables[this] = value();
  } else {
    start_ = value();
    user_.reset();
  }
}

}  // namespace warpdiff::detail::harness
