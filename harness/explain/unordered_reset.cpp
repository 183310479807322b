// The experiment that finds a block that resets a sum while others add to it. It is a race only if
// an update can come first, the word ends with another value when the blocks run in reverse, and
// the kernel uses no exchange's result.

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "core/ptx/module.hpp"
#include "harness/explain/explain.hpp"

namespace warpdiff::detail::harness {
namespace {

/// Finds the words that one thread sets atomically, before it has read any signal, and that threads
/// of other blocks update.
class ResetSearch final : public emu::AccessObserver {
 public:
  struct Word {
    std::optional<emu::RawAccess> reset;
    std::uint64_t resetting_block = 0;
    bool is_reset_again = false;
    bool is_updated_before_reset = false;
    /// An update by each of the first two blocks that made one.
    std::map<std::uint64_t, emu::RawAccess> updates;
    std::uint64_t last_value = 0;
  };

  void on_access(const emu::MemoryAccess& access) override {
    if (access.object.space == emu::Space::shared ||
        (access.operation != Operation::atomic && !access.is_volatile)) {
      return;
    }
    const std::uint64_t block = access.thread.block->id();
    const bool has_signalled = !signalling_blocks_.insert(block).second;
    if (access.operation != Operation::atomic || !access.writes()) {
      return;
    }
    const Address address = access.object.begin + access.offset;
    Word& word = words[address];
    std::memcpy(&word.last_value, pointer_at(address),
                std::min(access.size, sizeof word.last_value));
    if (access.form.replaces()) {
      word.is_reset_again |= word.reset.has_value();
      if (!word.reset && (!has_signalled || only_resets_.contains(block))) {
        word.reset = raw_access(access);
        word.resetting_block = block;
        word.is_updated_before_reset = word.updates.size() > word.updates.count(block);
        only_resets_.insert(block);
      }
      return;
    }
    only_resets_.erase(block);
    if (access.form.kind == AtomicKind::update && word.updates.size() < 2) {
      word.updates.try_emplace(block, raw_access(access));
    }
  }

  std::map<Address, Word> words;

 private:
  std::set<std::uint64_t> signalling_blocks_;
  /// The blocks whose atomics have all been resets so far.
  std::set<std::uint64_t> only_resets_;
};

/// Whether the kernel may use what one of its atomic exchanges returns. Such an exchange takes the
/// updates so far out of the word, and loses none.
bool may_use_exchanged_value(const Job& job) {
  const ptx::Module module(job.build->ptx);
  for (const auto& [name, function] : module.functions()) {
    if (function.is_entry && name != job.kernel->gpu_symbol) {
      continue;
    }
    std::map<std::string_view, int> mentions;
    for (const ptx::Statement& statement : function.body) {
      for (const ptx::Token& token : statement.tokens) {
        ++mentions[token.text];
      }
    }
    if (std::ranges::any_of(function.body, [&](const ptx::Statement& statement) {
          return statement.has_modifier(".exch") && mentions[statement.operands.at(0).text()] > 1;
        })) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Diagnostic> find_unordered_reset(const Runs& runs) {
  const emu::Behaviour& behaviour = runs.emulation.behaviour;
  if (!behaviour.replaced_global_word || !behaviour.updated_global_word ||
      emu::volume(runs.job.shape.grid) == 1 || !(runs.checked_ptx() || runs.second_opinion) ||
      may_use_exchanged_value(runs.job)) {
    return std::nullopt;
  }
  const auto search_in = [&](Schedule schedule, ResetSearch& search) {
    return runs.emulator->try_with({.schedule = schedule, .observer = &search}).run.completed();
  };
  const auto is_suspect = [](const auto& entry) {
    const ResetSearch::Word& word = entry.second;
    return word.reset && !word.is_reset_again &&
           word.updates.size() > word.updates.count(word.resetting_block);
  };
  ResetSearch forward;
  ResetSearch reverse;
  if (!search_in(Schedule::forward, forward) || std::ranges::none_of(forward.words, is_suspect) ||
      !search_in(Schedule::reverse, reverse)) {
    return std::nullopt;
  }
  for (auto& entry : forward.words) {
    auto& [address, word] = entry;
    const auto other = reverse.words.find(address);
    if (!is_suspect(entry) || other == reverse.words.end() || !is_suspect(*other) ||
        other->second.last_value == word.last_value ||
        !(word.is_updated_before_reset || other->second.is_updated_before_reset)) {
      continue;
    }
    const Access reset = runs.emulator->resolve(*word.reset);
    word.updates.erase(word.resetting_block);
    return Diagnostic{.kind = Kind::data_race,
                      .fact = fact::DataRace{.flaw = fact::DataRace::Flaw::reset_among_updates,
                                             .memory = {reset.memory, false, reset.element},
                                             .both_write = true},
                      .accesses = {reset, runs.emulator->resolve(word.updates.begin()->second)}};
  }
  return std::nullopt;
}

}  // namespace warpdiff::detail::harness
