#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include <cstdint>
#include <map>

namespace warpdiff::detail::emu {

using Time = std::uint32_t;

/// An immutable, sparse vector clock.
///
/// It is a Patricia trie, and clocks share the nodes that they have in common. So a copy is free,
/// and the cost of a join depends only on how much the two clocks differ. That keeps a lock which
/// passes through 100,000 threads affordable.
class VectorClock {
 public:
  using Key = std::uint64_t;

  VectorClock() = default;
  VectorClock(Key key, Time time);

  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  /// Whether one clock is a copy of the other. Clocks that are merely equal need not be.
  [[nodiscard]] bool is_copy_of(const VectorClock& other) const { return root_ == other.root_; }
  /// Gives 0 for a key that the clock does not hold.
  [[nodiscard]] Time at(Key key) const;
  /// Raises each key's time to the other clock's.
  void join(const VectorClock& other);
  /// Whether joining the other clock would change nothing. It costs as much as that join.
  [[nodiscard]] bool includes(const VectorClock& other) const;
  /// Whether the clock's time is later than the given time for any of the keys.
  [[nodiscard]] bool exceeds_any(const std::map<Key, Time>& times) const;

 private:
  struct Node;
  using Link = boost::intrusive_ptr<const Node>;

  struct Node : boost::intrusive_ref_counter<Node, boost::thread_unsafe_counter> {
    Node(Key own_prefix, Key own_branch, Time own_time, Link first = {}, Link second = {});

    Time time;
    /// A leaf's key, or the bits above `branch` that all keys below a branch share.
    Key prefix;
    /// The one bit that tells the two children apart; 0 in a leaf.
    Key branch;
    Link zero;
    Link one;
    /// Identifies the node. Unlike the node's address, it is never reused.
    std::uint64_t serial;
    /// The serial of a node that is known to include this node, and of one known to exceed it. They
    /// save comparing two large clocks in full at each join, when the clocks share no nodes.
    mutable std::uint64_t included_in = 0;
    mutable std::uint64_t exceeded_by = 0;
  };

  static Link joined(const Link& left, const Link& right);
  static Link joined_branches(const Link& left, const Link& right);
  static bool exceeds_any(const Node& node, const std::map<Key, Time>& times);
  static Link with_children(const Link& node, Link zero, Link one);

  Link root_;
};

}  // namespace warpdiff::detail::emu
