#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "harness/context/memory/element_types.hpp"

namespace warpdiff::detail {

/// The buffers that a launch's pointers lead to. A pointer is a field of that type, or an aligned
/// word of untyped bytes or of a 64-bit integer that points into a buffer that is sought.
class Reach {
 public:
  /// Common memory is always sought, and so are the buffers of `owner`.
  Reach(const Build& build, std::optional<HarnessId> owner) : build_(build), owner_(owner) {}

  /// Whether a launch takes the buffer only if one of its pointers leads there.
  [[nodiscard]] bool is_sought(const Allocation& buffer) const {
    return buffer.is_common() || buffer.owner == owner_;
  }

  void add_argument(ByteView argument, const Layout& layout);
  void add_contents(const Contents& contents, const Layout& element);

  /// In the order in which they were found, which does not depend on their addresses.
  [[nodiscard]] const std::vector<Allocation*>& buffers() const { return buffers_; }
  /// One for each type of pointer.
  [[nodiscard]] std::span<const Reference> references_to(const Allocation& buffer) const {
    return references_.at(&buffer);
  }
  /// Whether an argument points into it, and not to const.
  [[nodiscard]] bool is_passed_for_writing(const Allocation& buffer) const {
    return passed_for_writing_.contains(&buffer);
  }

 private:
  /// `bytes` lie at `start` in an array of `element`.
  void search(ByteView bytes, std::size_t start, const Layout& element);
  void add_word(Address word, const Layout& holder, const Field& field);

  const Build& build_;
  std::optional<HarnessId> owner_;
  std::vector<Allocation*> buffers_;
  std::map<const Allocation*, std::vector<Reference>> references_;
  std::set<const Allocation*> passed_for_writing_;
};

}  // namespace warpdiff::detail
