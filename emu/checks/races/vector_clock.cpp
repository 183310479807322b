#include "emu/checks/races/vector_clock.hpp"

#include <atomic>
#include <bit>
#include <utility>

namespace warpdiff::detail::emu {
namespace {

constexpr VectorClock::Key bits_above(VectorClock::Key key, VectorClock::Key branch) {
  return key & ~(branch | (branch - 1));
}

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> serial = 1;
  return serial.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

VectorClock::Node::Node(Key own_prefix, Key own_branch, Time own_time, Link first, Link second)
    : time(own_time),
      prefix(own_prefix),
      branch(own_branch),
      zero(std::move(first)),
      one(std::move(second)),
      serial(next_serial()) {}

VectorClock::VectorClock(Key key, Time time) : root_(new Node(key, 0, time)) {}

Time VectorClock::at(Key key) const {
  const Node* node = root_.get();
  while (node != nullptr && node->branch != 0) {
    node = ((key & node->branch) == 0 ? node->zero : node->one).get();
  }
  return node != nullptr && node->prefix == key ? node->time : 0;
}

void VectorClock::join(const VectorClock& other) {
  if (!other.empty()) {
    root_ = empty() ? other.root_ : joined(root_, other.root_);
  }
}

bool VectorClock::includes(const VectorClock& other) const {
  return other.empty() || (!empty() && joined(other.root_, root_) == root_);
}

bool VectorClock::exceeds_any(const std::map<Key, Time>& times) const {
  return !empty() && exceeds_any(*root_, times);
}

bool VectorClock::exceeds_any(const Node& node, const std::map<Key, Time>& times) {
  const auto first = times.lower_bound(node.prefix);
  if (first == times.end()) {
    return false;
  }
  if (node.branch == 0) {
    return first->first == node.prefix && node.time > first->second;
  }
  return bits_above(first->first, node.branch) == node.prefix &&
         (exceeds_any(*node.zero, times) || exceeds_any(*node.one, times));
}

VectorClock::Link VectorClock::with_children(const Link& node, Link zero, Link one) {
  if (zero == node->zero && one == node->one) {
    return node;
  }
  return new Node(node->prefix, node->branch, 0, std::move(zero), std::move(one));
}

/// Joins two nodes that have the same prefix and the same branch bit.
VectorClock::Link VectorClock::joined_branches(const Link& left, const Link& right) {
  Link zero = joined(left->zero, right->zero);
  Link one = joined(left->one, right->one);
  if (zero == right->zero && one == right->one) {
    left->included_in = right->serial;
    return right;
  }
  Link both = with_children(left, std::move(zero), std::move(one));
  if (both == left) {
    right->exceeded_by = left->serial;
  }
  return both;
}

/// Prefers the nodes of `right` where both are equal, so that joined clocks come to share nodes.
VectorClock::Link VectorClock::joined(const Link& left, const Link& right) {
  if (left == right || left->included_in == right->serial) {
    return right;
  }
  if (right->exceeded_by == left->serial) {
    return left;
  }
  if (left->branch == right->branch && left->prefix == right->prefix) {
    if (left->branch == 0) {
      return left->time > right->time ? left : right;
    }
    return joined_branches(left, right);
  }
  if (left->branch > right->branch && bits_above(right->prefix, left->branch) == left->prefix) {
    return (right->prefix & left->branch) == 0
               ? with_children(left, joined(left->zero, right), left->one)
               : with_children(left, left->zero, joined(left->one, right));
  }
  if (right->branch > left->branch && bits_above(left->prefix, right->branch) == right->prefix) {
    return (left->prefix & right->branch) == 0
               ? with_children(right, joined(left, right->zero), right->one)
               : with_children(right, right->zero, joined(left, right->one));
  }
  const Key branch = std::bit_floor(left->prefix ^ right->prefix);
  const bool left_first = (left->prefix & branch) == 0;
  return new Node(bits_above(left->prefix, branch), branch, 0, left_first ? left : right,
                  left_first ? right : left);
}

}  // namespace warpdiff::detail::emu
