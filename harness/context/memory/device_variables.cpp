#include "harness/context/memory/device_variables.hpp"

#include <mutex>
#include <utility>
#include <vector>

#include "emu/emulator.hpp"
#include "emu/source/identify.hpp"
#include "harness/context/context.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Records are registered by static constructors, which may run inside dlopen. Those must not wait
/// for the ContextLock, whose owner may itself be waiting to call dlopen.
std::mutex unread_records_mutex;

std::vector<const VariableRecord*>& unread_records() {
  static auto& records = *new std::vector<const VariableRecord*>;
  return records;
}

/// The variable's element type. Absent if no kernel uses the variable.
std::optional<Layout> variable_element(const VariableRecord& record) {
  for (const Variable& variable : emu::image_at(record.image).builds.front().variables) {
    if (variable.gpu_symbol == record.gpu_symbol) {
      return variable.element;
    }
  }
  return std::nullopt;
}

}  // namespace

extern "C" void warpdiff_register_variable(const VariableRecord* record) {
  const std::scoped_lock lock(unread_records_mutex);
  unread_records().push_back(record);
}

void DeviceVariables::read_records() {
  std::unique_lock lock(unread_records_mutex);
  const std::vector<const VariableRecord*> records = std::exchange(unread_records(), {});
  lock.unlock();
  for (const VariableRecord* record : records) {
    DeviceVariable& variable = of(emu::image_at(record->image), record->gpu_symbol);
    variable.record_ = record;
    by_host_copy_[record->host_copy] = &variable;
    if (record->is_managed) {
      allocations_.set_view(variable.open(nullptr), {address_of(record->host_copy), record->size});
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

DeviceVariable* DeviceVariables::named_by(const void* symbol) {
  read_records();
  const auto found = by_host_copy_.find(symbol);
  return found == by_host_copy_.end() ? nullptr : found->second;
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

void DeviceVariable::store(HarnessState& state, const Contents& result) {
  state.variables[this] = value() = result;
}

Allocation& DeviceVariable::open(HarnessState* state) {
  if (!initial_) {
    value_ = Contents(record_->size, poison_byte);
    value_.write(0, {static_cast<const std::uint8_t*>(record_->host_copy), record_->size});
    initial_ = start_ = value_;
  }
  if (!memory_) {
    auto buffer =
        std::make_unique<Allocation>(variables_owner, record_->name, record_->size, raw_bytes);
    allocations_.add(*buffer);
    memory_ = std::move(buffer);
    memory_->seen_as = variable_element(*record_);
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
