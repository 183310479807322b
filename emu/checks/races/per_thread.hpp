#pragma once

#include <unordered_map>
#include <vector>

#include "emu/engine/block.hpp"

namespace warpdiff::detail {

/// A State for each thread of a worker's resident blocks.
template <class State>
class PerThread {
 public:
  void start_block(const Block& block) {
    states_[&block].assign(block.threads().size(), {});
    latest_block_ = nullptr;
  }

  State& operator[](const Thread& thread) {
    if (thread.block != latest_block_) {
      latest_block_ = thread.block;
      latest_states_ = states_.at(thread.block).data();
    }
    return latest_states_[thread.rank];
  }

 private:
  std::unordered_map<const Block*, std::vector<State>> states_;
  const Block* latest_block_ = nullptr;
  State* latest_states_ = nullptr;
};

}  // namespace warpdiff::detail
