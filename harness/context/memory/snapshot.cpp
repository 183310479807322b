#include "harness/context/memory/snapshot.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>

#include "core/model/names.hpp"
#include "core/ptx/inferred_types.hpp"
#include "emu/ptx/ptx_executor.hpp"
#include "harness/context/context.hpp"
#include "harness/context/memory/address_scan.hpp"
#include "harness/context/memory/element_choice.hpp"

namespace warpdiff::detail::harness {
namespace {

/// A launch takes all of its harness's buffers, so a kernel may keep a pointer to one in any form.
/// With more buffers than this, a launch takes only those that its pointers lead to, to stay fast.
constexpr std::size_t most_buffers_always_taken = 64;
constexpr std::size_t address_bytes = sizeof(Address);

bool may_hold_pointer(const Field& field) {
  return !is_float(field.scalar) && (field.size == 1 || field.size == address_bytes);
}

bool is_packed(const Layout& element) {
  return std::ranges::any_of(element.fields, [&](const Field& field) {
    return field.scalar == Scalar::pointer && (field.offset | element.size) % address_bytes != 0;
  });
}

/// The field at an offset into an array of `element`, or null if no pointer can start there.
const Field* pointer_field(const Layout& element, std::size_t offset) {
  const std::size_t within = offset % element.size;
  const auto above = std::ranges::upper_bound(element.fields, within, {}, &Field::offset);
  if (above == element.fields.begin()) {
    return nullptr;
  }
  const Field& field = *std::prev(above);
  const std::size_t distance = within - field.offset;
  const bool is_aligned =
      (field.scalar == Scalar::pointer ? distance : offset) % address_bytes == 0;
  return may_hold_pointer(field) && distance < field.size * field.count && is_aligned ? &field
                                                                                      : nullptr;
}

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
void use_device_addresses(Bytes& argument, const Layout& layout,
                          const AllocationTable& allocations) {
  for (const Field& field : layout.fields) {
    for (std::size_t index = 0; field.scalar == Scalar::pointer && index < field.count; ++index) {
      std::uint8_t* const pointer = &argument.at(field.offset + index * field.size);
      Address address = 0;
      std::memcpy(&address, pointer, sizeof address);
      address = allocations.device_address(address);
      std::memcpy(pointer, &address, sizeof address);
    }
  }
}

/// Finds the buffers that a launch's pointers lead to. A 64-bit integer or 8 aligned bytes also
/// count as a pointer, if they point into an optional buffer (see is_optional).
class PointerSearch {
 public:
  /// `owner` is the harness whose buffers are optional, if there is one.
  PointerSearch(const AllocationTable& allocations, const Build& build,
                std::optional<HarnessId> owner)
      : allocations_(allocations), build_(build), owner_(owner) {}

  /// Whether a launch takes the buffer only if one of the launch's pointers leads to it.
  [[nodiscard]] bool is_optional(const Allocation& buffer) const {
    return buffer.belongs_to_process() || buffer.owner == owner_;
  }

  void add_argument(ByteView argument, const Layout& layout) {
    search(argument, 0, layout);
    for (const auto& [buffer, pointers] : pointers_) {
      if (!std::ranges::all_of(pointers, &TypedPointer::to_const)) {
        passed_for_writing_.insert(buffer);
      }
    }
  }

  void add_contents(const Contents& contents, const Layout& element) {
    search_contents(contents, element);
    // A type that was inferred from PTX may miss a pointer.
    if (!has_source_build(build_) && element.size != 1) {
      search_contents(contents, opaque_layout("", 1));
    }
  }

  void add_heap(const KernelHeap& heap) {
    const Layout bytes = opaque_layout("", 1);
    for (const auto& [offset, block] : heap.blocks) {
      search(block.bytes, 0, bytes);
    }
  }

  /// The buffers in the order in which they were found, which does not depend on their addresses.
  [[nodiscard]] const std::vector<Allocation*>& buffers() const { return buffers_; }
  /// One pointer of each type that was found to lead to the buffer.
  [[nodiscard]] std::span<const TypedPointer> pointers_to(const Allocation& buffer) const {
    return pointers_.at(&buffer);
  }
  [[nodiscard]] bool is_passed_for_writing(const Allocation& buffer) const {
    return passed_for_writing_.contains(&buffer);
  }
  [[nodiscard]] std::size_t pointer_count() const { return pointer_count_; }
  [[nodiscard]] bool has_found_ptx_address() const { return has_found_ptx_address_; }

 private:
  void search_contents(const Contents& contents, const Layout& element) {
    if (std::ranges::none_of(element.fields, may_hold_pointer)) {
      return;
    }
    Bytes window;
    for (const auto& [index, chunk] : contents.chunks()) {
      if (!is_packed(element) && !may_hold_addresses(chunk)) {
        continue;
      }
      // A packed struct's pointer may lie across two chunks.
      const std::size_t start = index * Contents::chunk_bytes;
      window.resize(std::min(Contents::chunk_bytes + address_bytes - 1, contents.size() - start));
      contents.read(start, window);
      search(window, start, element);
    }
  }

  /// `bytes` are the part of an array of `element` that begins at the offset `start`.
  void search(ByteView bytes, std::size_t start, const Layout& element) {
    const std::size_t step = is_packed(element) ? 1 : address_bytes;
    for (std::size_t at = 0; at + address_bytes <= bytes.size(); at += step) {
      Address word = 0;
      std::memcpy(&word, &bytes[at], address_bytes);
      if (address_space::contains(word)) {
        if (const Field* field = pointer_field(element, start + at)) {
          add_word(word, element, *field);
        }
      } else if (emu::is_ptx_address(word)) {
        has_found_ptx_address_ = true;
      }
    }
  }

  void add_word(Address word, const Layout& holder, const Field& field) {
    Allocation* const buffer = allocations_.in_slot_of(word);
    const bool is_typed = field.scalar == Scalar::pointer;
    if (buffer == nullptr ||
        (!is_typed && (!is_optional(*buffer) || word - buffer->address > buffer->bytes.size()))) {
      return;
    }
    const ElementDescription* pointee =
        is_typed ? find_element(build_, pointee_name(holder, field)) : nullptr;
    const TypedPointer pointer{word, field.to_const,
                               pointee != nullptr ? &pointee->layout : nullptr};
    ++pointer_count_;
    std::vector<TypedPointer>& known = pointers_[buffer];
    if (known.empty()) {
      buffers_.push_back(buffer);
    }
    if (std::ranges::none_of(known, [&](const TypedPointer& other) {
          return other.pointee == pointer.pointee && other.to_const == pointer.to_const;
        })) {
      known.push_back(pointer);
    }
  }

  const AllocationTable& allocations_;
  const Build& build_;
  std::optional<HarnessId> owner_;
  std::vector<Allocation*> buffers_;
  std::map<const Allocation*, std::vector<TypedPointer>> pointers_;
  std::set<const Allocation*> passed_for_writing_;
  std::size_t pointer_count_ = 0;
  bool has_found_ptx_address_ = false;
};

}  // namespace

/// Adds a launch's arguments and memory to a Setup.
class Snapshot::Builder {
 public:
  Builder(Snapshot& snapshot, Setup& setup)
      : snapshot_(snapshot),
        allocations_(snapshot.context_.allocations),
        state_(snapshot.harness_),
        setup_(setup),
        build_(*setup.job.build),
        own_(allocations_.owned_by(state_.id, most_buffers_always_taken + 1)),
        search_(allocations_, build_, takes_all_own() ? std::nullopt : std::optional(state_.id)) {}

  void add_argument(const Argument& argument, const Layout& layout) {
    Bytes& bytes = setup_.job.arguments.emplace_back(without_padding(argument, layout));
    if (!has_source_build(build_)) {
      // The host's copy of an extended lambda ends with a pointer that the kernel does not get.
      bytes.resize(layout.size);
    }
    use_device_addresses(bytes, layout, allocations_);
    search_.add_argument(bytes, layout);
  }

  void add_hidden_pointer(Address pointer) {
    search_.add_argument(std::bit_cast<std::array<std::uint8_t, sizeof pointer>>(pointer),
                         opaque_layout("", 1));
  }

  void add_memory() {
    std::vector<Allocation*> buffers = takes_all_own() ? own_ : std::vector<Allocation*>();
    // Another harness's buffer is taken if an argument points into it.
    for (Allocation* buffer : search_.buffers()) {
      if (!buffer->belongs_to_process() && buffer->owner != state_.id) {
        buffers.push_back(buffer);
      }
    }
    for (Allocation* buffer : buffers) {
      add_buffer(*buffer, choose_element(*buffer, {}, build_));
    }
    // The search reads every buffer that may hold pointers, so it is made only if it can matter.
    const bool searches = !takes_all_own() || allocations_.has_process_memory() ||
                          snapshot_.context_.variables.addresses_are_known ||
                          std::ranges::any_of(buffers, [&](const Allocation* buffer) {
                            return conflict_in(*buffer) != nullptr;
                          });
    for (const std::size_t index : setup_.job.kernel->variables) {
      add_variable(build_.variables.at(index), searches);
    }
    if (searches) {
      follow_pointers();
    }
    setup_.holds_ptx_addresses = search_.has_found_ptx_address();
    if (setup_.holds_ptx_addresses) {
      add_remaining_variables();
      if (setup_.job.heap) {
        search_.add_heap(*setup_.job.heap);
      }
      follow_pointers();
    }
  }

 private:
  [[nodiscard]] bool takes_all_own() const { return own_.size() <= most_buffers_always_taken; }

  [[nodiscard]] const LayoutConflict* conflict_in(const Allocation& buffer) const {
    const ElementDescription* element = describe_element(buffer.type, build_);
    return element != nullptr && element->conflict ? &*element->conflict : nullptr;
  }

  void copy_from_view(Allocation& buffer) {
    if (buffer.view) {
      buffer.view->save(buffer.bytes, buffer.defined);
      snapshot_.viewed_.push_back(&buffer);
    }
  }

  /// A buffer whose pointer has no name on the host takes that of the kernel's parameter.
  [[nodiscard]] std::string name_of(const Allocation& buffer) const {
    const Job& job = setup_.job;
    const bool has_names = buffer.name == buffer.line && has_source_build(build_);
    for (std::size_t index = 0; has_names && index < job.arguments.size(); ++index) {
      const Parameter& parameter = job.kernel->parameters[index];
      for (const Field& field : parameter.layout.fields) {
        Address pointer = 0;
        if (field.scalar == Scalar::pointer && field.count == 1 && !parameter.name.empty()) {
          std::memcpy(&pointer, &job.arguments[index].at(field.offset), sizeof pointer);
        }
        // Elements are counted from the buffer's start, so the parameter must point there.
        if (std::string name = parameter.name + field.path;
            pointer == buffer.address && !is_taken(name)) {
          return name;
        }
      }
    }
    return buffer.name;
  }

  [[nodiscard]] bool is_taken(const std::string& name) const {
    return std::ranges::count(setup_.job.regions, name, &Region::name) != 0 ||
           std::ranges::count(search_.buffers(), name, &Allocation::name) != 0;
  }

  void add_buffer(Allocation& buffer, const Layout& element) {
    copy_from_view(buffer);
    const bool is_retyped = element.size != buffer.type.size;
    setup_.job.regions.push_back(
        {.name = name_of(buffer),
         .address = buffer.address,
         .element = element,
         .bytes = buffer.bytes,
         .defined = buffer.defined,
         .shape = is_retyped ? std::vector{buffer.bytes.size() / element.size} : buffer.shape});
    const bool is_for_writing = search_.is_passed_for_writing(buffer);
    setup_.uses.push_back({buffer.rule, is_for_writing, buffer.partial,
                           buffer.reference ? &buffer.reference : nullptr,
                           !buffer.belongs_to_process(), buffer.line});
    snapshot_.owners_.push_back({&buffer});
    snapshot_.buffers_.push_back(
        {&buffer, element, is_for_writing, setup_.job.regions.back().name});
  }

  void add_variable(const Variable& variable, bool searches) {
    DeviceVariable& stored =
        snapshot_.context_.variables.of(*setup_.job.image, variable.gpu_symbol);
    Allocation* const memory = stored.memory();
    const bool may_change = variable.writable || (memory != nullptr && !stored.record()->is_const);
    // Each executor and the GPU have their own addresses in an initial value, and start from those.
    if (!may_change ||
        (variable.holds_addresses && variable.writable && stored.is_initial_for(state_))) {
      return;
    }
    if (memory != nullptr) {
      copy_from_view(*memory);
    }
    const Contents& bytes = stored.value_for(state_, build_, variable);
    setup_.job.regions.push_back({.name = variable.name,
                                  .variable = &variable,
                                  .element = variable.element,
                                  .bytes = bytes,
                                  .defined = Contents(variable.size, 1)});
    setup_.uses.emplace_back();
    snapshot_.owners_.push_back({.variable = &stored});
    if (searches) {
      const ElementDescription* view =
          find_element(build_, ptx::view_name(setup_.job.kernel->gpu_symbol, variable));
      search_.add_contents(bytes, view != nullptr ? view->layout : variable.element);
    }
  }

  /// An address may lead to any variable, or to a function that uses any.
  void add_remaining_variables() {
    for (std::size_t index = 0; index < build_.variables.size(); ++index) {
      const Variable& variable = build_.variables[index];
      if (!variable.gpu_symbol.empty() &&
          std::ranges::count(setup_.job.kernel->variables, index) == 0) {
        add_variable(variable, /*searches=*/true);
      }
    }
    for (const Allocation* buffer : search_.buffers()) {
      refuse_if_used_by_name(*buffer);
    }
  }

  /// Follows every chain of pointers, adds the optional buffers that it reaches to the job, and
  /// records layout conflicts.
  void follow_pointers() {
    while (followed_ < search_.buffers().size()) {
      Allocation& buffer = *search_.buffers()[followed_++];
      if (const LayoutConflict* conflict = conflict_in(buffer)) {
        setup_.layout_conflicts.push_back(*conflict);
        continue;
      }
      const Layout element = choose_element(buffer, search_.pointers_to(buffer), build_);
      const bool is_added = !refuse_if_used_by_name(buffer) && search_.is_optional(buffer);
      if (is_added) {
        add_buffer(buffer, element);
      }
      const std::size_t known = search_.pointer_count();
      search_.add_contents(buffer.bytes, element);
      // A build that has only PTX knows what lies behind the pointers of its own types alone.
      const Layout* inferred = search_.pointers_to(buffer).front().pointee;
      if (!has_source_build(build_) && inferred != nullptr && *inferred != element &&
          inferred->size == element.size) {
        search_.add_contents(buffer.bytes, *inferred);
      }
      if (is_added) {
        snapshot_.buffers_.back().holds_pointers =
            search_.pointer_count() != known ||
            std::ranges::count(element.fields, Scalar::pointer, &Field::scalar) != 0;
      }
    }
  }

  /// A variable and its buffer would be two separate regions of the job.
  bool refuse_if_used_by_name(const Allocation& buffer) {
    const bool is_used = buffer.owner == variables_owner &&
                         std::ranges::any_of(snapshot_.owners_, [&](const RegionOwner& owner) {
                           return owner.variable != nullptr && owner.variable->memory() == &buffer;
                         });
    if (is_used) {
      setup_.problem = fact::UnsupportedCall{fact::UnsupportedCall::variable_by_name_and_pointer,
                                             "", buffer.name};
    }
    return is_used;
  }

  Snapshot& snapshot_;
  const AllocationTable& allocations_;
  HarnessState& state_;
  Setup& setup_;
  const Build& build_;
  /// The harness's own buffers. The list stops once it is too long for takes_all_own().
  std::vector<Allocation*> own_;
  PointerSearch search_;
  /// How many of the search's buffers follow_pointers() has read.
  std::size_t followed_ = 0;
};

Snapshot::~Snapshot() {
  for (Allocation* buffer : viewed_) {
    buffer->view->restore(buffer->bytes, buffer->defined);
  }
}

Setup Snapshot::take(const LaunchRequest& request, const Build& build, const Kernel& kernel,
                     const std::set<Address>& hidden_pointers) {
  context_.variables.read_records();
  Setup setup{.job = {request.identity->image, &build, &kernel, request.shape},
              .layout_conflicts = kernel.layout_conflicts};
  setup.job.heap = context_.kernel_heap;
  setup.job.heap_bytes = context_.settings.limits.at(cudaLimitMallocHeapSize);
  setup.job.stack_bytes =
      std::max(context_.settings.limits.at(cudaLimitStackSize), default_stack_bytes);
  Builder builder(*this, setup);
  for (std::size_t index = 0; index < request.call.argument_count; ++index) {
    builder.add_argument(request.call.arguments[index], kernel.parameters.at(index).layout);
  }
  for (const Address pointer : hidden_pointers) {
    builder.add_hidden_pointer(pointer);
  }
  builder.add_memory();
  return setup;
}

std::vector<MemoryPlace> Snapshot::places() const {
  std::vector<MemoryPlace> all(owners_.size());
  std::ranges::transform(owners_, all.begin(), [](const RegionOwner& owner) {
    return owner.buffer != nullptr ? owner.buffer->place : owner.variable->place();
  });
  return all;
}

void Snapshot::store(const LaunchResult& launch) {
  for (const auto& [region, short_grid] : launch.short_grids) {
    owners_.at(region).buffer->short_grid = short_grid;
  }
  if (launch.heap) {
    context_.kernel_heap = launch.heap;
  }
  context_.variables.addresses_are_known |= launch.stored_addresses;
  for (const auto& [variable, bytes] : launch.changed_variables) {
    DeviceVariable& stored = context_.variables.of(*launch.job.image, variable->gpu_symbol);
    stored.value_for(harness_, *launch.job.build, *variable);
    stored.store(harness_, bytes);
  }
  const emu::MemoryResult& result = launch.memory;
  for (std::size_t index = 0; index < result.bytes.size(); ++index) {
    if (const RegionOwner& owner = owners_.at(index); owner.buffer != nullptr) {
      owner.buffer->bytes = result.bytes[index];
      owner.buffer->defined = result.defined.at(index);
    } else {
      owner.variable->store(harness_, result.bytes[index]);
    }
  }
}

}  // namespace warpdiff::detail::harness
