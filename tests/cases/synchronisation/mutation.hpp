#pragma once

// Removes each barrier, fence and atomic of a correct algorithm in turn.

#include <functional>
#include <string>
#include <vector>

#include "sweep.hpp"

namespace cases {

/// Synchronisation by numbered sites, of which one may be left out. An atomic that is left out
/// becomes the plain operation.
struct Sync {
  static constexpr int nothing = -1;

  int removed = nothing;

  WARPDIFF_HD void barrier(int site) const {
    if (site != removed) {
      __syncthreads();
    }
  }

  WARPDIFF_HD void warp(int site) const {
    if (site != removed) {
      __syncwarp();
    }
  }

  WARPDIFF_HD void fence(int site) const {
    if (site != removed) {
      __threadfence();
    }
  }

  WARPDIFF_HD int load(int site, int* word) const {
    return site != removed ? atomicAdd(word, 0) : *word;
  }

  WARPDIFF_HD int add(int site, int* word, int value) const {
    return site != removed ? atomicAdd(word, value) : replace(word, *word + value);
  }

  WARPDIFF_HD int exchange(int site, int* word, int value) const {
    return site != removed ? atomicExch(word, value) : replace(word, value);
  }

  WARPDIFF_HD int swap_if(int site, int* word, int expected, int value) const {
    if (site != removed) {
      return atomicCAS(word, expected, value);
    }
    return *word == expected ? replace(word, value) : *word;
  }

 private:
  WARPDIFF_HD static int replace(int* word, int value) {
    const int old = *word;
    *word = value;
    return old;
  }
};

/// What a mutant must come to.
enum class Fate {
  /// A data race, in every order.
  race,
  /// A data race, in those orders that take the kernel down the path that the site protects.
  race_on_some_paths,
  /// The race of a reader that has seen the signal, and has no fence after it.
  unacquired,
  /// It is still correct, and gives no finding.
  correct,
};

struct Mutant {
  int site;
  Fate fate;
  /// What goes wrong, or why nothing does.
  const char* reason;
};

struct Outcome {
  warpdiff::Report report;
  std::vector<int> result;
};

using Algorithm = std::function<Outcome(warpdiff::Harness&, Sync)>;

inline bool has_race_error(const warpdiff::Report& report) {
  const std::vector<warpdiff::Finding>& findings = report.findings();
  return std::any_of(findings.begin(), findings.end(), [](const warpdiff::Finding& finding) {
    return finding.kind == warpdiff::Kind::data_race &&
           finding.severity == warpdiff::Severity::error;
  });
}

inline void expect_unacquired(const warpdiff::Report& report) {
  EXPECT_TRUE(has_race_error(report)) << report;
  for (const warpdiff::Finding& finding : report.findings()) {
    EXPECT_TRUE(lacks_acquire_fence(finding)) << report;
  }
}

inline void check_mutant(const Algorithm& algorithm, const std::vector<int>& expected,
                         const Mutant& mutant, const warpdiff::Options& options) {
  SCOPED_TRACE("without site " + std::to_string(mutant.site) + ": " + mutant.reason);
  bool ever_raced = false;
  const auto scenario = [&](warpdiff::Harness& harness) {
    const auto [report, result] = algorithm(harness, Sync{mutant.site});
    ever_raced = ever_raced || has_race_error(report);
    if (mutant.fate == Fate::race) {
      EXPECT_TRUE(has_race_error(report)) << report;
    } else if (mutant.fate == Fate::unacquired) {
      expect_unacquired(report);
    } else if (mutant.fate == Fate::correct) {
      EXPECT_TRUE(has_only_notes(report));
      EXPECT_EQ(result, expected);
    }
    return report;
  };
  sweep(scenario, options);
  EXPECT_TRUE(mutant.fate != Fate::race_on_some_paths || ever_raced);
}

/// `mutants` has one entry for each of the kernel's sites, in order.
template <class Kernel>
void check_mutants(const Algorithm& algorithm, const std::vector<int>& expected,
                   const std::vector<Mutant>& mutants) {
  check_mutant(algorithm, expected, {Sync::nothing, Fate::correct, "the original"}, {});
  ASSERT_EQ(mutants.size(), std::size_t{Kernel::site_count});
  for (int site = 0; site < Kernel::site_count; ++site) {
    ASSERT_EQ(mutants[site].site, site);
    check_mutant(algorithm, expected, mutants[site], without_gpu());
  }
}

/// For a kernel whose members are a Sync, an input and an output that starts as zeros.
template <class Kernel>
Algorithm from_input(const warpdiff::Launch& launch, const std::vector<int>& input, int outputs) {
  return [=](warpdiff::Harness& h, Sync sync) {
    auto in = h.buffer("in", input);
    auto out = h.buffer("out", zeros(outputs));
    return Outcome{h.run(launch, Kernel{sync, in.data(), out.data()}), out.to_vector()};
  };
}

}  // namespace cases
