// Turns each Fault, and each undefined arithmetic operation, into a finding.

#include <algorithm>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>

#include "emu/checks/checks.hpp"

namespace warpdiff::detail::emu {
namespace {

/// An index that misses its array by less than this is not blamed on an earlier overflow.
constexpr std::int64_t least_wrapped_index = std::int64_t{1} << 16;
/// An unmapped address below this is taken for a null pointer with an index added.
constexpr Address null_reach = Address{1} << 28;
/// The value of a pointer that was loaded from unwritten memory.
constexpr Address unwritten_pointer = Address{0x0101010101010101} * poison_byte;

/// Classifies an address that lies in none of the emulator's memory.
fact::InvalidPointer::Is classify_stray(Address address) {
  using enum fact::InvalidPointer::Is;
  // Adding an index is unlikely to change a pointer's top three bytes.
  if (address >> 40 == unwritten_pointer >> 40) {
    return uninitialized;
  }
  if (is_mapped(address)) {
    return host_memory;
  }
  return address < null_reach ? null : never_allocated;
}

class FaultCheck final : public Observer {
 public:
  FaultCheck(FindingCollector& collector, SlotHistory slot_history)
      : collector_(collector), slot_history_(std::move(slot_history)) {}

  void on_fault(const Thread& thread, CodeAddress site, const Fault& fault) override {
    std::visit([&](const auto& which) { report(thread, site, which); }, fault);
  }

  void on_misuse(const Thread& thread, CodeAddress site, const fault::Misuse& misuse) override {
    report(thread, site, misuse);
  }

  void on_arithmetic(const Thread& thread, CodeAddress site,
                     const UndefinedArithmetic& operation) override {
    const bool is_overflow = operation.form == UndefinedArithmetic::Form::overflow;
    if (is_overflow) {
      overflows_[&thread] = site;
    }
    const FindingCollector::SiteKey key{
        .kind = Kind::undefined_arithmetic,
        .form = static_cast<int>(operation.form),
        .sites = {site},
        .severity = is_overflow ? Severity::warning : Severity::error};
    collector_.add(key, thread, [&] { return Draft{operation, {raw_access(thread, site)}}; });
  }

  void on_block_end(const Block& block) override {
    if (!overflows_.empty()) {
      for (const Thread& thread : block.threads()) {
        overflows_.erase(&thread);
      }
    }
  }

 private:
  using Is = fact::InvalidPointer::Is;
  using Of = fact::OutOfBounds::Of;

  void report(const Thread& thread, CodeAddress site, const fault::OutsideObject& fault) {
    collector_.add({Kind::out_of_bounds, 0, {site}, fault.object->identity}, thread,
                   [&] { return draft_for(thread, site, fault); });
  }

  Draft draft_for(const Thread& thread, CodeAddress site, const fault::OutsideObject& fault) const {
    const MemoryObject& object = *fault.object;
    const auto size = static_cast<std::int64_t>(object.size);
    const auto offset = static_cast<std::int64_t>(fault.attempt.address - object.begin);
    const std::int64_t first_bad_offset = offset < 0 ? offset : std::max(offset, size);
    const std::int64_t index = object.element_at(first_bad_offset);
    const auto as_signed = static_cast<std::int32_t>(index);
    const std::int64_t miss = index < 0 ? -index : index - object.element_at(size);
    const bool follows_overflow = miss >= least_wrapped_index && overflows_.contains(&thread);
    const bool is_dynamic = object.identity == SharedMemory::dynamic_identity;
    Draft draft{fact::OutOfBounds{
                    .of = is_dynamic ? Of::dynamic_shared : Of::object,
                    .attempt = fault.attempt,
                    .memory = name_of(object),
                    .index = index,
                    .elements = object.size / object.element_bytes,
                    .is_wrapped = index > 0 && as_signed < 0 && as_signed > -least_wrapped_index,
                    .follows_overflow = follows_overflow},
                {raw_access(thread, site, fault.attempt.operation, object, first_bad_offset)}};
    if (follows_overflow) {
      draft.accesses.push_back(raw_access(thread, overflows_.at(&thread)));
      draft.cause = Cause::integer_overflow;
    }
    return draft;
  }

  void report(const Thread& thread, CodeAddress site, const fault::OutsideArray& fault) {
    collector_.add({Kind::out_of_bounds, 0, {site}}, thread, [&] {
      fact::OutOfBounds outside{.of = Of::array,
                                .memory = {std::string(fault.name)},
                                .index = fault.index,
                                .type = std::string(fault.type)};
      if (fault.access != nullptr) {
        outside.of = Of::shared_row;
        outside.memory = name_of(fault.access->object);
        return Draft{outside, {raw_access(*fault.access)}};
      }
      RawAccess raw = raw_access(thread, site);
      raw.access.memory = fault.name;
      raw.access.element = fault.index;
      return Draft{outside, {raw}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fault::OutsideLocal& fault) {
    collector_.add({Kind::out_of_bounds, 0, {site}}, thread, [&] {
      RawAccess raw = raw_access(thread, site, fault.attempt.operation);
      raw.access.memory = fault.name;
      const auto offset = static_cast<std::int64_t>(fault.attempt.address - fault.variable.begin);
      return Draft{fact::OutOfBounds{Of::local_variable,
                                     fault.attempt,
                                     {std::string(fault.name)},
                                     fault.variable.size != 0 ? offset : 0,
                                     fault.variable.size},
                   {raw}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fault::Misaligned& fault) {
    const MemoryObject& object = *fault.object;
    // Local memory has no start, so its offset counts from the nearest aligned address.
    const std::uint64_t bytes = object.begin != 0 ? fault.attempt.address - object.begin
                                                  : fault.attempt.address % fault.alignment;
    const auto offset = static_cast<std::int64_t>(bytes);
    collector_.add({Kind::misaligned, 0, {site}, object.identity}, thread, [&] {
      return Draft{fact::Misaligned{fault.attempt, name_of(object, offset), fault.alignment, bytes},
                   {raw_access(thread, site, fault.attempt.operation, object, offset)}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fault::BadPointer& fault) {
    collector_.add({Kind::invalid_pointer, static_cast<int>(fault.is), {site}}, thread, [&] {
      fact::InvalidPointer pointer{fault.is, fault.attempt, fault.buffer};
      if (fault.is == Is::never_allocated) {
        pointer.is = classify_stray(fault.attempt.address);
      } else if (fault.is == Is::in_unused_slot) {
        if (const auto buffer = slot_history_(fault.attempt.address)) {
          pointer = {Is::unusable_buffer, fault.attempt, *buffer};
        }
      }
      const bool is_unwritten = pointer.is == Is::uninitialized;
      return Draft{.fact = pointer,
                   .accesses = {raw_access(thread, site, fault.attempt.operation)},
                   .cause = is_unwritten ? Cause::uninitialized_pointer : Cause::none};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fault::Assertion& fault) {
    collector_.add({Kind::assertion, 0, {site}}, thread, [&] {
      return Draft{fault.condition.empty() ? Fact(fact::Trapped{std::string(fault.reason)})
                                           : Fact(fact::AssertFailed{std::string(fault.condition)}),
                   {raw_access(thread, site)}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fault::Misuse& misuse) {
    collector_.add({misuse.kind, -2, {site, misuse.other_site}}, thread, [&] {
      Draft draft{misuse.fact, {raw_access(thread, site)}};
      if (misuse.other_site != 0) {
        draft.accesses.push_back(raw_access(thread, misuse.other_site));
      }
      return draft;
    });
  }

  void report(const Thread& thread, CodeAddress site, const fact::StackOverflow& fault) {
    collector_.add({Kind::stack_overflow, 0, {site}}, thread, [&] {
      return Draft{fault, {raw_access(thread, site)}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fact::MissingReturn& fault) {
    collector_.add({Kind::undefined_arithmetic, -1, {site}}, thread, [&] {
      return Draft{fault, {raw_access(thread, site)}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fact::BadFree& fault) {
    collector_.add({Kind::invalid_free, fault.reason, {site}}, thread, [&] {
      return Draft{fault, {raw_access(thread, site)}};
    });
  }

  void report(const Thread& thread, CodeAddress site, const fault::Unsupported& fault) {
    collector_.add({Kind::unsupported, 0, {site}, 0, Severity::warning}, thread, [&] {
      return Draft{fact::CannotEmulate{fault.feature, std::string(fault.name)},
                   {raw_access(thread, site)}};
    });
  }

  FindingCollector& collector_;
  SlotHistory slot_history_;
  /// The site of each thread's latest signed overflow.
  std::unordered_map<const Thread*, CodeAddress> overflows_;
};

}  // namespace

std::unique_ptr<Observer> check_faults(FindingCollector& collector, SlotHistory slot_history) {
  return std::make_unique<FaultCheck>(collector, std::move(slot_history));
}

}  // namespace warpdiff::detail::emu
