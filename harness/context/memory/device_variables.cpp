#include "harness/context/memory/device_variables.hpp"

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "emu/emulator.hpp"
#include "emu/source/identify.hpp"
#include "harness/context/harness_state.hpp"

namespace warpdiff::detail {
namespace {

struct VariableIndex {
  static VariableIndex& instance() {
    static auto& index = *new VariableIndex;
    return index;
  }

  std::recursive_mutex mutex;
  /// Their images are decoded only when a variable is first needed.
  std::vector<const VariableRecord*> unread;
  std::map<std::pair<const Image*, std::string>, DeviceVariable> by_symbol;
  std::map<const void*, DeviceVariable*> by_host_copy;
};

/// By the description that the emulator has, if any kernel uses the variable.
std::optional<Layout> variable_element(const VariableRecord& record) {
  for (const Variable& variable : image_at(record.image).builds.front().variables) {
    if (variable.gpu_symbol == record.gpu_symbol) {
      return variable.element;
    }
  }
  return std::nullopt;
}

}  // namespace

extern "C" void warpdiff_register_variable(const VariableRecord* record) {
  VariableIndex& index = VariableIndex::instance();
  const std::scoped_lock lock(index.mutex);
  index.unread.push_back(record);
}

void DeviceVariable::read_records() {
  VariableIndex& index = VariableIndex::instance();
  const std::scoped_lock lock(index.mutex);
  for (const VariableRecord* record : std::exchange(index.unread, {})) {
    DeviceVariable& variable = of(image_at(record->image), record->gpu_symbol);
    variable.record_ = record;
    index.by_host_copy[record->host_copy] = &variable;
    if (record->is_managed) {
      variable.open(nullptr).show_at({address_of(record->host_copy), record->size});
      variable.share();
    }
  }
}

void DeviceVariable::reset_all(HarnessState* state) {
  VariableIndex& index = VariableIndex::instance();
  const std::scoped_lock lock(index.mutex);
  for (auto& [symbol, variable] : index.by_symbol) {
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

DeviceVariable& DeviceVariable::of(const Image& image, const std::string& gpu_symbol) {
  VariableIndex& index = VariableIndex::instance();
  const std::scoped_lock lock(index.mutex);
  return index.by_symbol[{&image, gpu_symbol}];
}

DeviceVariable* DeviceVariable::named_by(const void* symbol) {
  read_records();
  VariableIndex& index = VariableIndex::instance();
  const std::scoped_lock lock(index.mutex);
  const auto found = index.by_host_copy.find(symbol);
  return found == index.by_host_copy.end() ? nullptr : found->second;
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
    initial_ = start_ = value_ = initial_bytes(build, variable);
  }
  switch_to(state);
  return value();
}

void DeviceVariable::keep(HarnessState& state, const Contents& result) {
  state.variables[this] = value() = result;
}

Allocation& DeviceVariable::open(HarnessState* state) {
  if (!initial_) {
    value_ = Contents(record_->size, poison_byte);
    value_.write(0, {static_cast<const std::uint8_t*>(record_->host_copy), record_->size});
    initial_ = start_ = value_;
  }
  if (!memory_) {
    memory_ =
        std::make_unique<Allocation>(variables_owner, record_->name, record_->size, raw_bytes);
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

}  // namespace warpdiff::detail
