#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <warpdiff/finding.hpp>

#include "core/findings/fact.hpp"
#include "core/findings/kinds.hpp"

namespace warpdiff::detail::inline core {

struct Pictures;

/// A lesser effect of a bug, such as the wrong values that a race gave on the GPU.
struct Symptom {
  Kind kind{};
  Fact fact;
};

/// A finding as typed data. Checks make these, and render() turns each into the public Finding once
/// nothing is left to decide. Members without a comment mean what they do in Finding.
struct Diagnostic {
  Kind kind{};
  Severity severity = Severity::error;
  Cause cause = Cause::none;
  /// What was found. Its words are the finding's message, first details and help.
  Fact fact;
  std::size_t launch = 0;
  std::uint64_t count = 1;
  std::vector<Access> accesses;
  /// Further facts. The help of a later one replaces that of an earlier one.
  std::vector<Fact> details;
  std::vector<Symptom> consequences;
  /// The name of the buffer or variable that the finding is about. Set it if the finding may have
  /// no access that names the memory.
  std::string memory;
  /// Null if there is nothing to draw.
  std::shared_ptr<const Pictures> pictures;

  /// The first of `fact`, `details` and `consequences` that is a T, or null.
  template <FactStruct T>
  [[nodiscard]] const T* find() const {
    const T* found = fact.as<T>();
    for (const Fact& detail : details) {
      found = found != nullptr ? found : detail.as<T>();
    }
    for (const Symptom& symptom : consequences) {
      found = found != nullptr ? found : symptom.fact.as<T>();
    }
    return found;
  }

  /// Whether it is of this kind, or has it as a consequence.
  [[nodiscard]] bool has(Kind sought) const {
    return kind == sought || std::ranges::count(consequences, sought, &Symptom::kind) != 0;
  }
};

/// Two findings with equal keys are the same finding, whichever threads, elements and launches
/// showed it. Whatever merges findings uses this.
struct FindingKey {
  struct Line {
    std::string file;
    int number = 0;

    std::strong_ordering operator<=>(const Line&) const = default;
  };

  /// The lines of the finding's accesses. They form a set, since the schedule decides which of two
  /// racing accesses comes first. An access by host code adds its callers' lines too, since a
  /// program may make every CUDA call through one wrapper.
  std::set<Line> lines;
  Kind kind{};
  Cause cause{};
  /// What Fact::topic() returns for the finding's main fact.
  std::string topic;
  /// The name of the buffer, variable or array.
  std::string memory;
  Severity severity{};

  std::strong_ordering operator<=>(const FindingKey&) const = default;
};

FindingKey key_of(const Diagnostic& diagnostic);

/// Puts a diagnostic into words.
Finding render(const Diagnostic& diagnostic);

}  // namespace warpdiff::detail::inline core
