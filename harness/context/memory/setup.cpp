#include "harness/context/memory/setup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "harness/context/memory/element_types.hpp"
#include "harness/context/memory/reach.hpp"

namespace warpdiff::detail {
namespace {

/// A launch takes all of a harness's buffers, so that a pointer to one may be kept in any form.
/// Past this many it takes those that it reaches, or each launch would pay for all the rest.
constexpr std::size_t most_buffers_taken_unasked = 64;

Bytes without_padding(const Argument& argument, const Layout& layout) {
  const auto* first = static_cast<const std::uint8_t*>(argument.value);
  Bytes bytes(first, first + argument.size);
  const Bytes mask = value_mask(layout);
  for (std::size_t index = 0; index < std::min(bytes.size(), mask.size()); ++index) {
    bytes[index] &= mask[index];
  }
  return bytes;
}

/// A kernel may be given the host's own pointer to registered memory or to a managed variable.
void use_device_addresses(Bytes& argument, const Layout& layout) {
  for (const Field& field : layout.fields) {
    for (std::size_t index = 0; field.scalar == Scalar::pointer && index < field.count; ++index) {
      std::uint8_t* const pointer = &argument.at(field.offset + index * field.size);
      Address address = 0;
      std::memcpy(&address, pointer, sizeof address);
      address = device_address(address);
      std::memcpy(pointer, &address, sizeof address);
    }
  }
}

/// Gathers the memory of one launch.
class SetupBuilder {
 public:
  SetupBuilder(HarnessState& state, Snapshot& setup)
      : state_(state),
        setup_(setup),
        build_(*setup.job.build),
        own_(allocations_of(state.id, most_buffers_taken_unasked + 1)),
        reach_(build_, takes_all_own() ? std::nullopt : std::optional(state.id)) {}

  void add_argument(const Argument& argument, const Layout& layout) {
    Bytes& bytes = setup_.job.arguments.emplace_back(without_padding(argument, layout));
    use_device_addresses(bytes, layout);
    reach_.add_argument(bytes, layout);
  }

  void add_memory() {
    std::vector<Allocation*> buffers = takes_all_own() ? own_ : std::vector<Allocation*>();
    // Another harness's buffer is taken if an argument points into it.
    for (Allocation* buffer : reach_.buffers()) {
      if (!buffer->is_common() && buffer->owner != state_.id) {
        buffers.push_back(buffer);
      }
    }
    for (Allocation* buffer : buffers) {
      add_buffer(*buffer, choose_element(*buffer, {}, build_));
    }
    // The search reads every buffer that may hold pointers, so it is made only if it can matter.
    const bool searches = !takes_all_own() || has_common_allocations() ||
                          std::ranges::any_of(buffers, [&](const Allocation* buffer) {
                            return conflict_in(*buffer) != nullptr;
                          });
    for (const std::size_t index : setup_.job.kernel->variables) {
      add_variable(build_.variables.at(index), searches);
    }
    if (searches) {
      follow_pointers();
    }
  }

 private:
  [[nodiscard]] bool takes_all_own() const { return own_.size() <= most_buffers_taken_unasked; }

  [[nodiscard]] const LayoutConflict* conflict_in(const Allocation& buffer) const {
    const ElementDescription* element = describe_element(buffer.type, build_);
    return element != nullptr && element->conflict ? &*element->conflict : nullptr;
  }

  void borrow(Allocation& buffer) {
    if (buffer.view) {
      buffer.view->save(buffer.bytes, buffer.defined);
      setup_.loans.emplace_back(&buffer);
    }
  }

  void add_buffer(Allocation& buffer, const Layout& element) {
    borrow(buffer);
    const bool is_retyped = element.size != buffer.type.size;
    setup_.job.regions.push_back(
        {.name = buffer.name,
         .address = buffer.address,
         .element = element,
         .bytes = buffer.bytes,
         .defined = buffer.defined,
         .shape = is_retyped ? std::vector{buffer.bytes.size() / element.size} : buffer.shape});
    const bool is_for_writing = reach_.is_passed_for_writing(buffer);
    setup_.uses.push_back({buffer.rule, is_for_writing, buffer.partial,
                           buffer.reference ? &buffer.reference : nullptr});
    setup_.owners.push_back({&buffer, is_for_writing});
  }

  void add_variable(const Variable& variable, bool searches) {
    DeviceVariable& stored = DeviceVariable::of(*setup_.job.image, variable.gpu_symbol);
    Allocation* const memory = stored.memory();
    const bool may_change = variable.writable || (memory != nullptr && !stored.record()->is_const);
    if (!may_change || variable.holds_addresses) {
      return;
    }
    if (memory != nullptr) {
      borrow(*memory);
    }
    const Contents& bytes = stored.value_for(state_, build_, variable);
    setup_.job.regions.push_back({.name = variable.name,
                                  .variable = &variable,
                                  .element = variable.element,
                                  .bytes = bytes,
                                  .defined = Contents(variable.size, 1)});
    setup_.uses.emplace_back();
    setup_.owners.push_back({.variable = &stored});
    if (searches) {
      reach_.add_contents(bytes, variable.element);
    }
  }

  /// Adds the buffers that are sought, and the layout conflicts, that any chain of pointers leads
  /// to.
  void follow_pointers() {
    for (std::size_t next = 0; next < reach_.buffers().size(); ++next) {
      Allocation& buffer = *reach_.buffers()[next];
      if (const LayoutConflict* conflict = conflict_in(buffer)) {
        setup_.layout_conflicts.push_back(*conflict);
        continue;
      }
      const Layout element = choose_element(buffer, reach_.references_to(buffer), build_);
      if (is_used_by_name(buffer)) {
        // Its two addresses would be two memories.
        setup_.problem = fmt::format(
            "the kernel reaches `{}` both by its name and through a pointer from the host",
            buffer.name);
      } else if (reach_.is_sought(buffer)) {
        add_buffer(buffer, element);
      }
      reach_.add_contents(buffer.bytes, element);
    }
  }

  [[nodiscard]] bool is_used_by_name(const Allocation& buffer) const {
    return buffer.owner == variables_owner &&
           std::ranges::any_of(setup_.owners, [&](const RegionOwner& use) {
             return use.variable != nullptr && use.variable->memory() == &buffer;
           });
  }

  HarnessState& state_;
  Snapshot& setup_;
  const Build& build_;
  /// The harness's buffers, or enough of them to show that they are too many.
  std::vector<Allocation*> own_;
  Reach reach_;
};

}  // namespace

void RestoreView::operator()(Allocation* allocation) const {
  allocation->view->restore(allocation->bytes, allocation->defined);
}

Snapshot set_up(HarnessState& state, const Image& image, const Build& build, const Kernel& kernel,
                const Launch& shape, const KernelCall& call) {
  DeviceVariable::read_records();
  Snapshot setup{
      {.job = {&image, &build, &kernel, shape}, .layout_conflicts = kernel.layout_conflicts}};
  SetupBuilder builder(state, setup);
  for (std::size_t index = 0; index < call.argument_count; ++index) {
    builder.add_argument(call.arguments[index], kernel.parameters.at(index).layout);
  }
  builder.add_memory();
  return setup;
}

void keep_result(HarnessState& state, const Snapshot& setup, const MemoryResult& result) {
  for (std::size_t index = 0; index < setup.owners.size(); ++index) {
    const RegionOwner& use = setup.owners[index];
    if (use.allocation != nullptr) {
      use.allocation->bytes = result.bytes.at(index);
      use.allocation->defined = result.defined.at(index);
    } else {
      use.variable->keep(state, result.bytes.at(index));
    }
  }
}

}  // namespace warpdiff::detail
