#pragma once

#include <span>
#include <vector>

#include "core/model/job.hpp"
#include "emu/emulator.hpp"
#include "tests/emu/ptx/conformance/cases.hpp"

namespace warpdiff::detail::conformance {

/// Several cases as one PTX module, since each module costs the driver far more than a kernel does.
class CaseModule {
 public:
  explicit CaseModule(std::span<const Case> cases);
  CaseModule(const CaseModule&) = delete;
  CaseModule& operator=(const CaseModule&) = delete;

  /// The job for the case at this index.
  [[nodiscard]] Job job(std::size_t index, const Case& subject) const;

 private:
  Image image_;
};

inline ByteView bytes_in(const Words& words) {
  return {reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * sizeof words[0]};
}

/// The output in a job's memory.
Words output_in(const Memory& memory);

emu::Emulator emulator_for(const Job& job, Schedule schedule = Schedule::random);

/// Each case's output on the GPU. Throws Error if one does not complete.
std::vector<Words> run_on_gpu(std::span<const Case> cases);

}  // namespace warpdiff::detail::conformance
