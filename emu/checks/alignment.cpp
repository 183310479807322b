// Accesses at an address that their type does not allow.

#include <fmt/core.h>

#include "core/findings/phrases.hpp"
#include "emu/checks/checks.hpp"

namespace warpdiff::detail {
namespace {

class AlignmentCheck final : public Observer {
 public:
  explicit AlignmentCheck(FindingCollector& collector) : collector_(collector) {}

  void on_fault(const Thread& thread, CodeAddress site, const Fault& fault) override {
    const auto* misaligned = std::get_if<fault::Misaligned>(&fault);
    if (misaligned == nullptr) {
      return;
    }
    const MemoryObject& object = *misaligned->object;
    const Attempt& attempt = misaligned->attempt;
    const auto offset = static_cast<std::int64_t>(attempt.address - object.begin);
    collector_.add({Kind::misaligned, 0, {site}, object.identity}, thread, [&] {
      return Draft{
          {.fact = fmt::format("{} at {} needs {}-byte alignment, but lies {} from the start",
                               describe(attempt), describe(object, offset), misaligned->alignment,
                               counted(static_cast<std::uint64_t>(offset), "byte")),
           .help = "use a wide type only at multiples of its size, and scalars for the rest"},
          {raw_access(thread, site, attempt.operation, object, offset)}};
    });
  }

 private:
  FindingCollector& collector_;
};

}  // namespace

std::unique_ptr<Observer> check_alignment(FindingCollector& collector) {
  return std::make_unique<AlignmentCheck>(collector);
}

}  // namespace warpdiff::detail
