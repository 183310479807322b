#include "tests/emu/program.hpp"

#include <fmt/format.h>

#include <bit>
#include <bitset>
#include <initializer_list>

namespace warpdiff::detail::emu::test {
namespace {

constexpr Address data_bytes = 8;
constexpr Address flag_bytes = 8;
constexpr std::size_t flag_count = (memory_bytes - data_bytes) / flag_bytes;
/// No move writes more events than this.
constexpr std::size_t longest_move = 24;

constexpr Threads bit(std::uint32_t rank) {
  return Threads{1} << rank;
}

/// Writes a program in which threads hand the data from one to the next, by every means there is.
/// Purely random programs nearly all race at once, and seldom hold a chain of any length.
class Writer {
 public:
  explicit Writer(Random& random) : random_(random) {
    for (const std::uint32_t rank : ranks) {
      everyone_ |= bit(rank);
    }
    live_.fill(everyone_);
    holder_ = any_thread();
  }

  Trace write() && {
    const std::size_t length = 10 + random_.below(50);
    static_assert(60 + longest_move <= most_events);
    while (program_.size() < length) {
      if (chance(noise_)) {
        make_noise();
      } else if (chance(contention_)) {
        contend();
      } else {
        use_data();
        hand_over();
      }
    }
    use_data();
    return std::move(program_);
  }

 private:
  bool chance(std::size_t percent) { return random_.below(100) < percent; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(choices.size())];
  }

  ThreadId any_thread_of(std::uint32_t block) {
    for (;;) {
      const std::uint32_t rank = ranks[random_.below(ranks.size())];
      if ((live_[block] & bit(rank)) != 0) {
        return {block, rank};
      }
    }
  }

  ThreadId any_thread() {
    return any_thread_of(static_cast<std::uint32_t>(random_.below(blocks_)));
  }
  Scope any_scope() { return pick({Scope::block, Scope::device, Scope::system}); }

  Scope scope_for(bool one_block) {
    return one_block || chance(flaws_) ? any_scope() : pick({Scope::device, Scope::system});
  }

  AccessType any_type() { return static_cast<AccessType>(random_.below(8)); }

  MemoryOrder any_order() {
    return chance(60) ? MemoryOrder::relaxed : static_cast<MemoryOrder>(random_.below(4));
  }

  /// Gives its index. What the type of access cannot have, of scope and order, is left out.
  std::size_t access(ThreadId actor, AccessType type, Location location, std::size_t size,
                     Scope scope, MemoryOrder order,
                     std::optional<std::size_t> awaits = std::nullopt) {
    const bool atomic = type >= AccessType::atomic_read;
    const bool has_order = type == AccessType::atomic_update ||
                           (type == AccessType::atomic_read && order == MemoryOrder::acquire) ||
                           (type == AccessType::atomic_store && order == MemoryOrder::release);
    const Instruction instruction{random_.below(sites_), type, atomic ? scope : Scope::system,
                                  static_cast<std::uint8_t>(is_strong(type) ? size : 0)};
    program_.push_back(
        {.block = actor.block,
         .threads = bit(actor.thread),
         .scope = instruction.scope,
         .access = {actor, instruction, location, size, has_order ? order : MemoryOrder::relaxed},
         .awaits = awaits});
    return program_.size() - 1;
  }

  void random_access(ThreadId actor, Address within) {
    if (chance(one_word_)) {
      const AccessType type = chance(60) ? AccessType::atomic_read : any_type();
      access(actor, type, {}, contended_bytes_, any_scope(), MemoryOrder::relaxed);
      return;
    }
    const auto size = pick<std::size_t>({1, 2, 4, 4, 4, 4, 8, 8});
    const Location location{random_.below(within / size) * size, chance(25)};
    const AccessType type = chance(50) ? pick({AccessType::read, AccessType::write}) : any_type();
    const Scope scope = any_scope();
    access(actor, type, location, size, scope, any_order());
  }

  void fence(ThreadId actor, Scope scope) {
    program_.push_back({Event::Type::fence, actor.block, bit(actor.thread), 0, scope});
  }

  /// A block keeps one thread at least.
  void end(ThreadId actor) {
    if (std::has_single_bit(live_[actor.block]) || (live_[actor.block] & bit(actor.thread)) == 0) {
      return;
    }
    live_[actor.block] &= ~bit(actor.thread);
    program_.push_back({Event::Type::end, actor.block, bit(actor.thread)});
  }

  /// A warp sync if the two share a warp, or else a barrier.
  void meet(ThreadId first, ThreadId second) {
    Event::Type type = Event::Type::barrier;
    Threads mask = everyone_;
    if (first.thread / 32 == second.thread / 32 && chance(80)) {
      type = Event::Type::warp_sync;
      mask = bit(first.thread) | bit(second.thread);
      const std::uint32_t third = ranks[random_.below(ranks.size())];
      mask |= third / 32 == first.thread / 32 ? bit(third) : 0;
    }
    const Threads live = live_[first.block];
    if ((mask & live) != 0) {
      program_.push_back({type, first.block, mask & live, mask & ~live});
    }
  }

  /// Now and then, another thread of the block takes over.
  ThreadId maybe_delegate(ThreadId actor) {
    if (!chance(25)) {
      return actor;
    }
    const ThreadId deputy = any_thread_of(actor.block);
    if (!chance(flaws_)) {
      meet(actor, deputy);
    }
    return deputy;
  }

  void use_data() {
    for (std::size_t left = 1 + random_.below(2); left > 0; --left) {
      random_access(holder_, data_bytes);
    }
  }

  void hand_over() {
    const ThreadId next = chance(30) ? any_thread_of(holder_.block) : any_thread();
    if (next.block != holder_.block || chance(40)) {
      signal(next);
      return;
    }
    if (next != holder_ && chance(25)) {
      end(holder_);
    }
    if (!chance(flaws_)) {
      meet(holder_, next);
    } else if (holder_.thread < 2 && next.thread < 2) {
      // A go-between, which passes nothing on if it has ended.
      const ThreadId last_lane{next.block, 31};
      if (chance(50)) {
        end(last_lane);
      }
      meet(last_lane, holder_);
      meet(last_lane, next);
    }
    holder_ = next;
  }

  /// A release pattern, perhaps some updates by bystanders, and an acquire pattern.
  void signal(ThreadId receiver) {
    const bool one_block = receiver.block == holder_.block;
    const Location flag{data_bytes + signals_++ % flag_count * flag_bytes, one_block && chance(50)};
    const auto size = pick<std::size_t>({4, 4, 8});
    const bool narrow = one_block && chance(70);
    std::optional<std::size_t> last;
    const auto touch_flag = [&](ThreadId actor, AccessType type, MemoryOrder order) {
      last =
          access(actor, type, flag, chance(flaws_ / 2) ? 2 : size, scope_for(narrow), order, last);
    };
    const auto any_store = [&] {
      return pick({AccessType::atomic_store, AccessType::atomic_update});
    };
    const auto any_load = [&] {
      return pick({AccessType::atomic_read, AccessType::atomic_update});
    };

    if (chance(30)) {
      touch_flag(holder_, any_store(), MemoryOrder::release);
      if (chance(25)) {
        touch_flag(holder_, any_store(), MemoryOrder::relaxed);
      }
    } else {
      if (!chance(flaws_)) {
        fence(holder_, scope_for(one_block));
      }
      const ThreadId sender = maybe_delegate(holder_);
      touch_flag(sender, chance(30) ? AccessType::flag_write : any_store(), MemoryOrder::relaxed);
    }

    for (auto left = pick({0, 0, 0, 1, 2}); left > 0; --left) {
      const ThreadId bystander = narrow ? any_thread_of(receiver.block) : any_thread();
      const AccessType type = chance(flaws_) ? any_type() : AccessType::atomic_update;
      touch_flag(bystander, type, any_order());
    }

    if (chance(30)) {
      if (chance(25)) {
        touch_flag(receiver, any_load(), MemoryOrder::relaxed);
        touch_flag(maybe_delegate(receiver), AccessType::atomic_store, MemoryOrder::relaxed);
      }
      touch_flag(receiver, any_load(), MemoryOrder::acquire);
    } else {
      touch_flag(receiver, chance(30) ? AccessType::volatile_read : any_load(),
                 MemoryOrder::relaxed);
      receiver = maybe_delegate(receiver);
      if (!chance(2 * flaws_)) {
        fence(receiver, scope_for(one_block));
      }
    }
    holder_ = receiver;
  }

  /// Several threads use one word of the data, with strong accesses or with plain reads.
  void contend() {
    const bool only_reads = chance(25);
    for (std::size_t left = 1 + random_.below(6); left > 0; --left) {
      const ThreadId actor = chance(50) ? any_thread_of(holder_.block) : any_thread();
      const AccessType type = only_reads
                                  ? AccessType::read
                                  : pick({AccessType::atomic_update, AccessType::atomic_update,
                                          AccessType::atomic_read, AccessType::atomic_store});
      const Scope scope = scope_for(false);
      access(actor, type, {}, contended_bytes_, scope, any_order());
    }
  }

  void make_noise() {
    const ThreadId actor = any_thread();
    switch (random_.below(6)) {
      case 0:
        fence(actor, any_scope());
        break;
      case 1:
      case 2:
        meet(actor, any_thread_of(actor.block));
        break;
      case 3:
        if (actor != holder_) {
          end(actor);
        }
        break;
      default:
        random_access(actor, chance(50) ? data_bytes : memory_bytes);
    }
  }

  Random& random_;
  const std::size_t blocks_ = 2 + random_.below(most_blocks - 1);
  const std::size_t sites_ = 1 + random_.below(2);
  const std::size_t contended_bytes_ = pick<std::size_t>({2, 4, 4, 8});
  /// In percent: how often a part of a hand-over is wrong, and how often other moves are made.
  const std::size_t flaws_ = pick<std::size_t>({0, 0, 0, 0, 5, 30});
  const std::size_t noise_ = pick<std::size_t>({0, 0, 0, 0, 15, 70});
  const std::size_t contention_ = pick<std::size_t>({0, 0, 0, 0, 0, 40});

  /// How often an access goes to the contended word, where it meets others of its own kind.
  const std::size_t one_word_ = pick<std::size_t>({0, 0, 0, 90});

  Threads everyone_ = 0;
  std::array<Threads, most_blocks> live_{};
  /// The thread whose turn it is to use the data.
  ThreadId holder_;
  std::size_t signals_ = 0;
  Trace program_;
};

std::string describe(const TracedAccess& access) {
  constexpr std::array types{"read",       "write",       "volatile_read", "volatile_write",
                             "flag_write", "atomic_read", "atomic_store",  "atomic_update"};
  constexpr std::array orders{"relaxed", "acquire", "release", "acquire_release"};
  return fmt::format(" {} {} of {} bytes at {} {}, site {}",
                     orders.at(static_cast<std::size_t>(access.order)),
                     types.at(static_cast<std::size_t>(access.instruction.type)), access.size,
                     access.location.shared ? "shared" : "global", access.location.address,
                     access.instruction.site);
}

}  // namespace

ThreadId Event::actor() const {
  return {block, static_cast<std::uint32_t>(std::countr_zero(threads))};
}

Trace random_program(Random& random) {
  return Writer(random).write();
}

Trace interleave(const Trace& program, Random& random) {
  Trace trace;
  std::bitset<most_events> done;
  std::vector<std::size_t> ready;
  while (trace.size() < program.size()) {
    ready.clear();
    std::array<Threads, most_blocks> busy{};
    for (std::size_t index = 0; index < program.size(); ++index) {
      const Event& event = program[index];
      if (done[index]) {
        continue;
      }
      const bool has_turn = (busy[event.block] & (event.threads | event.ended)) == 0;
      if (has_turn && (!event.awaits || done[*event.awaits])) {
        ready.push_back(index);
      }
      busy[event.block] |= event.threads;
    }
    const std::size_t next = ready[random.below(ready.size())];
    done.set(next);
    trace.push_back(program[next]);
  }
  return trace;
}

std::string to_string(const Trace& trace) {
  constexpr std::array types{"access", "fence", "barrier", "warp sync", "end"};
  constexpr std::array scopes{"block", "device", "system"};
  std::string text;
  for (std::size_t index = 0; index < trace.size(); ++index) {
    const Event& event = trace[index];
    text += fmt::format("{:3}: block {} {}, threads", index, event.block,
                        types.at(static_cast<std::size_t>(event.type)));
    for (const std::uint32_t rank : ranks) {
      if (((event.threads | event.ended) & bit(rank)) != 0) {
        text += fmt::format(" {}{}", rank, (event.ended & bit(rank)) != 0 ? " (ended)" : "");
      }
    }
    if (event.type == Event::Type::access || event.type == Event::Type::fence) {
      text += fmt::format(", {} scope", scopes.at(static_cast<std::size_t>(event.scope)));
    }
    text += event.type == Event::Type::access ? describe(event.access) + "\n" : "\n";
  }
  return text;
}

}  // namespace warpdiff::detail::emu::test
