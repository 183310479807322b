// Accesses past the end of a buffer, a variable, an array's row or a local array.

#include <fmt/core.h>

#include <unordered_map>

#include "core/findings/phrases.hpp"
#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

/// An index that misses by less than this may be a plain slip, whatever overflowed before it.
constexpr std::int64_t least_wrapped_index = std::int64_t{1} << 16;

/// The first byte of the access that lies outside the area.
std::int64_t first_bad_offset(const fault::OutsideObject& fault) {
  return fault.offset < 0 ? fault.offset
                          : std::max(fault.offset, static_cast<std::int64_t>(fault.object->size));
}

Draft draft_for(const Thread& thread, CodeAddress site, const fault::OutsideObject& fault) {
  const MemoryObject& object = *fault.object;
  const std::int64_t offset = first_bad_offset(fault);
  const std::int64_t element = object.element_at(offset);
  Draft draft{.accesses = {raw_access(thread, site, fault.attempt.operation, object, offset)}};
  draft.finding.fact =
      fmt::format("{} at element {} of {}, which has {}", describe(fault.attempt), element,
                  describe(object), counted(object.size / object.element_bytes, "element"));
  const auto wrapped = static_cast<std::int32_t>(element);
  if (wrapped < 0 && wrapped > -least_wrapped_index && element > 0) {
    draft.finding.details.push_back(fmt::format("as a signed 32-bit index, that is {}", wrapped));
  }
  draft.finding.help = object.identity == SharedMemory::dynamic_identity
                           ? "test the index before the access, or raise Launch::shared_bytes, "
                             "which counts bytes and not elements"
                           : "test the index before the access";
  return draft;
}

Draft draft_for(const Thread& thread, CodeAddress site, const fault::OutsideArray& fault) {
  Draft draft;
  if (fault.access != nullptr) {
    draft.accesses = {raw_access(*fault.access)};
    draft.finding.fact = fmt::format("index {} is outside a row of {}, whose type is {}",
                                     fault.index, describe(fault.access->object), fault.type);
  } else {
    RawAccess& raw = draft.accesses.emplace_back(raw_access(thread, site));
    raw.access.memory = fault.name;
    raw.access.element = fault.index;
    const std::string name = fault.name.empty() ? "an array" : fmt::format("`{}`", fault.name);
    draft.finding.fact =
        fmt::format("element {} is outside {}, whose type is {}", fault.index, name, fault.type);
  }
  draft.finding.help = "test the index before the access";
  return draft;
}

void blame_overflow(Draft& draft, const Thread& thread, CodeAddress overflow) {
  draft.accesses.push_back(raw_access(thread, overflow));
  draft.finding.help = "compute the index in 64 bits, as in static_cast<size_t>(row) * width";
  draft.finding.cause = Cause::integer_overflow;
}

class BoundsCheck final : public Observer {
 public:
  explicit BoundsCheck(FindingCollector& collector) : collector_(collector) {}

  void on_block_end(const Block& block) override {
    if (!overflows_.empty()) {
      for (const Thread& thread : block.threads()) {
        overflows_.erase(&thread);
      }
    }
  }

  void on_arithmetic(const Thread& thread, CodeAddress site,
                     const UndefinedArithmetic& arithmetic) override {
    if (arithmetic.form == UndefinedArithmetic::Form::overflow) {
      overflows_[&thread] = site;
    }
  }

  void on_fault(const Thread& thread, CodeAddress site, const Fault& fault) override {
    if (const auto* outside = std::get_if<fault::OutsideObject>(&fault)) {
      const FindingCollector::Key key{Kind::out_of_bounds, 0, {site}, outside->object->identity};
      collector_.add(key, thread, [&] { return with_cause(thread, site, *outside); });
    } else if (const auto* index = std::get_if<fault::OutsideArray>(&fault)) {
      collector_.add({Kind::out_of_bounds, 0, {site}}, thread,
                     [&] { return draft_for(thread, site, *index); });
    } else if (const auto* local = std::get_if<fault::OutsideLocal>(&fault)) {
      collector_.add({Kind::out_of_bounds, 0, {site}}, thread, [&] {
        return Draft{{.fact = describe(local->attempt) +
                              " through a pointer, outside the local variable that it points to",
                      .help = "test the index before the access"},
                     {raw_access(thread, site, local->attempt.operation)}};
      });
    }
  }

 private:
  Draft with_cause(const Thread& thread, CodeAddress site,
                   const fault::OutsideObject& fault) const {
    Draft draft = draft_for(thread, site, fault);
    const MemoryObject& object = *fault.object;
    const std::int64_t element = object.element_at(fault.offset);
    const std::int64_t miss =
        element < 0 ? -element
                    : element - object.element_at(static_cast<std::int64_t>(object.size));
    const auto overflow = overflows_.find(&thread);
    if (overflow != overflows_.end() && miss >= least_wrapped_index) {
      blame_overflow(draft, thread, overflow->second);
    }
    return draft;
  }

  FindingCollector& collector_;
  /// Each thread's latest signed overflow.
  std::unordered_map<const Thread*, CodeAddress> overflows_;
};

}  // namespace

std::unique_ptr<Observer> check_bounds(FindingCollector& collector) {
  return std::make_unique<BoundsCheck>(collector);
}

}  // namespace warpdiff::detail
