#pragma once

#include <deque>
#include <map>
#include <memory>

#include "core/findings/diagnostic.hpp"
#include "core/findings/pictures.hpp"
#include "harness/order/history.hpp"

namespace warpdiff::detail::harness {

class Context;

/// Makes the finding for a race between commands.
class RaceReport {
 public:
  explicit RaceReport(Context& context) : context_(context) {}

  void note_call(std::shared_ptr<const Issued> call);
  /// Reports that `later` has made a `use` of the first byte of `past`, which `earlier` touched.
  /// Returns whether that is an error which no suppression allows.
  bool add(const Touch& past, const Issued& earlier, emu::Use use, const Issued& later);

 private:
  Diagnostic describe(const Touch& past, const Issued& earlier, emu::Use use, const Issued& later);
  [[nodiscard]] std::vector<TimelineStep> timeline(const Issued& earlier,
                                                   const Issued& later) const;

  Context& context_;
  std::deque<std::shared_ptr<const Issued>> recent_calls_;
};

}  // namespace warpdiff::detail::harness
