#include "emu/ptx/flow.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <utility>

#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using Flow = PtxInstruction::Flow;

bool falls_through(const PtxInstruction& instruction) {
  return instruction.flow == Flow::next || instruction.flow == Flow::branch;
}

bool has_target(const PtxInstruction& instruction) {
  return instruction.flow == Flow::branch || instruction.flow == Flow::jump;
}

struct BasicBlock {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  /// In rising order.
  std::vector<std::uint32_t> successors;
  std::vector<std::uint32_t> predecessors;
};

std::vector<BasicBlock> find_blocks(const std::vector<PtxInstruction>& code) {
  std::vector<bool> starts_block(code.size() + 1);
  starts_block[0] = true;
  for (std::size_t index = 0; index < code.size(); ++index) {
    starts_block[index + 1] = starts_block[index + 1] || code[index].flow != Flow::next;
    if (has_target(code[index])) {
      starts_block[code[index].target] = true;
    }
  }
  std::vector<BasicBlock> blocks;
  std::vector<std::uint32_t> block_at(code.size());
  for (std::uint32_t index = 0; index < code.size(); ++index) {
    if (starts_block[index]) {
      blocks.push_back({.begin = index});
    }
    blocks.back().end = index + 1;
    block_at[index] = blocks.size() - 1;
  }
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    std::vector<std::uint32_t>& successors = blocks[block].successors;
    const PtxInstruction& last = code[blocks[block].end - 1];
    if (falls_through(last)) {
      successors.push_back(block + 1);
    }
    if (has_target(last)) {
      successors.push_back(block_at[last.target]);
    }
    std::ranges::sort(successors);
    for (const std::uint32_t successor : successors) {
      blocks[successor].predecessors.push_back(block);
    }
  }
  return blocks;
}

std::vector<std::uint32_t> reverse_postorder(const std::vector<BasicBlock>& blocks) {
  std::vector<std::uint32_t> order;
  std::vector<bool> is_seen(blocks.size());
  is_seen[0] = true;
  // Each entry is a block, and how many of its successors are left. Visiting the last successor
  // first keeps the blocks in their written order where that is possible.
  std::vector<std::pair<std::uint32_t, std::size_t>> path{{0, blocks[0].successors.size()}};
  while (!path.empty()) {
    auto& [block, left] = path.back();
    if (left == 0) {
      order.push_back(block);
      path.pop_back();
    } else if (const std::uint32_t next = blocks[block].successors[--left]; !is_seen[next]) {
      is_seen[next] = true;
      path.emplace_back(next, blocks[next].successors.size());
    }
  }
  std::ranges::reverse(order);
  return order;
}

/// Moves the blocks of each loop up to its header.
void gather_loops(const std::vector<BasicBlock>& blocks, std::vector<std::uint32_t>& order) {
  std::vector<bool> is_pending(blocks.size());
  for (const std::uint32_t block : order) {
    is_pending[block] = true;
  }
  std::vector<std::uint32_t> loop_of(blocks.size(), blocks.size());
  for (auto header = order.begin(); header != order.end(); ++header) {
    is_pending[*header] = false;
    bool is_loop = false;
    for (std::vector<std::uint32_t> open{*header}; !open.empty();) {
      const BasicBlock& block = blocks[open.back()];
      open.pop_back();
      for (const std::uint32_t predecessor : block.predecessors) {
        if (is_pending[predecessor] && std::exchange(loop_of[predecessor], *header) != *header) {
          open.push_back(predecessor);
          is_loop = true;
        }
      }
    }
    if (is_loop) {
      std::stable_partition(header + 1, order.end(),
                            [&](std::uint32_t block) { return loop_of[block] == *header; });
    }
  }
}

/// The instructions over which a register holds a value, and the blocks that use it.
struct Lifetime {
  std::uint32_t first = UINT32_MAX;
  std::uint32_t last = 0;
  std::uint32_t first_read = UINT32_MAX;
  std::vector<std::uint32_t> writers;
  /// The blocks that read the register before they write it.
  std::vector<std::uint32_t> early_readers;
  bool is_live_at_entry = false;

  void cover(std::uint32_t index) {
    first = std::min(first, index);
    last = std::max(last, index);
  }
};

void note_operands(const PtxInstruction& instruction, std::uint32_t index, std::uint32_t block,
                   Slot::File file, std::vector<Lifetime>& lifetimes) {
  // The sources come last in the list, and are read first.
  for (std::size_t operand = instruction.operands.size(); operand-- != 0;) {
    if (instruction.operands[operand].file != file) {
      continue;
    }
    Lifetime& lifetime = lifetimes[instruction.operands[operand].index];
    lifetime.cover(index);
    if (operand >= instruction.result_count) {
      lifetime.first_read = std::min(lifetime.first_read, index);
    }
    if (lifetime.writers.empty() || lifetime.writers.back() != block) {
      (operand < instruction.result_count ? lifetime.writers : lifetime.early_readers)
          .push_back(block);
    }
  }
}

std::vector<Lifetime> find_lifetimes(const DecodedFunction& function,
                                     const std::vector<BasicBlock>& blocks, Slot::File file) {
  std::vector<Lifetime> lifetimes(function.register_counts[file]);
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    for (std::uint32_t index = blocks[block].begin; index < blocks[block].end; ++index) {
      note_operands(function.code[index], index, block, file, lifetimes);
    }
  }
  // Walks back from each early read to the writes that reach it.
  std::vector<const Lifetime*> visited(blocks.size());
  for (Lifetime& lifetime : lifetimes) {
    for (std::vector<std::uint32_t>& open = lifetime.early_readers; !open.empty();) {
      const std::uint32_t block = open.back();
      open.pop_back();
      if (std::exchange(visited[block], &lifetime) == &lifetime) {
        continue;
      }
      lifetime.cover(blocks[block].begin);
      lifetime.is_live_at_entry = lifetime.is_live_at_entry || block == 0;
      for (const std::uint32_t predecessor : blocks[block].predecessors) {
        lifetime.cover(blocks[predecessor].end - 1);
        if (!std::ranges::binary_search(lifetime.writers, predecessor)) {
          open.push_back(predecessor);
        }
      }
    }
  }
  return lifetimes;
}

/// Linear-scan allocation, with as many slots as are needed.
void allocate_file(DecodedFunction& function, const std::vector<BasicBlock>& blocks,
                   Slot::File file) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(function, blocks, file);
  std::vector<std::uint32_t> by_start(lifetimes.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::sort(by_start, {}, [&](std::uint32_t index) { return lifetimes[index].first; });

  using Busy = std::pair<std::uint32_t, std::uint32_t>;  // The last use, and the slot.
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> busy;
  std::vector<std::uint32_t> slot_of(lifetimes.size());
  std::uint32_t count = 0;
  for (const std::uint32_t index : by_start) {
    const Lifetime& lifetime = lifetimes[index];
    if (!busy.empty() && busy.top().first < lifetime.first) {
      slot_of[index] = busy.top().second;
      busy.pop();
    } else {
      slot_of[index] = count++;
    }
    busy.emplace(lifetime.last, slot_of[index]);
    if (lifetime.is_live_at_entry) {
      function.unset_at_entry.emplace_back(Slot{file, slot_of[index]}, lifetime.first_read);
    }
  }
  function.register_counts[file] = count;
  for (PtxInstruction& instruction : function.code) {
    for (Slot& slot : instruction.operands) {
      slot.index = slot.file == file ? slot_of[slot.index] : slot.index;
    }
  }
}

}  // namespace

void order_blocks(std::vector<PtxInstruction>& code) {
  const std::vector<BasicBlock> blocks = find_blocks(code);
  std::vector<std::uint32_t> order = reverse_postorder(blocks);
  gather_loops(blocks, order);

  std::vector<PtxInstruction> ordered;
  std::vector<std::uint32_t> moved_to(code.size());
  for (std::size_t place = 0; place < order.size(); ++place) {
    const BasicBlock& block = blocks[order[place]];
    const std::uint32_t follower = place + 1 < order.size() ? blocks[order[place + 1]].begin : ~0U;
    moved_to[block.begin] = ordered.size();
    ordered.insert(ordered.end(), code.begin() + block.begin, code.begin() + block.end);
    const PtxInstruction& last = code[block.end - 1];
    if (last.flow == Flow::jump && last.target == follower) {
      ordered.pop_back();
    } else if (falls_through(last) && block.end != follower) {
      ordered.push_back({.step = step::jump,
                         .flow = Flow::jump,
                         .target = block.end,
                         .location = last.location,
                         .function = last.function});
    }
  }
  for (PtxInstruction& instruction : ordered) {
    instruction.target = has_target(instruction) ? moved_to[instruction.target] : 0;
  }
  code = std::move(ordered);
}

void allocate_registers(DecodedFunction& function) {
  const std::vector<BasicBlock> blocks = find_blocks(function.code);
  allocate_file(function, blocks, Slot::narrow);
  allocate_file(function, blocks, Slot::wide);
}

}  // namespace warpdiff::detail::emu
