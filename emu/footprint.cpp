#include "emu/footprint.hpp"

#include <algorithm>
#include <bit>

namespace warpdiff::detail::emu {

void FootprintTracer::on_block_start(const Block& block) {
  states_[&block].assign(block.threads().size(), {});
}

void FootprintTracer::on_fence(const Thread& thread, Scope scope) {
  state_of(thread).has_fenced |= scope >= Scope::device;
  state_of(thread).has_fenced_system |= scope == Scope::system;
}

void FootprintTracer::share_wait(std::span<const Thread> threads) {
  const auto has_waited = [&](const Thread& thread) { return state_of(thread).has_waited; };
  if (is_dependent_ && std::ranges::any_of(threads, has_waited)) {
    for (const Thread& thread : threads) {
      state_of(thread).has_waited = true;
    }
  }
}

Use FootprintTracer::use_of(const MemoryAccess& access) {
  if (access.operation != Operation::atomic) {
    if (access.is_volatile) {
      return access.writes() ? Use::signal : Use::poll;
    }
    return access.writes() ? Use::write : Use::read;
  }
  if (access.form.kind == AtomicKind::load) {
    return Use::poll;
  }
  const ThreadState& state = state_of(access.thread);
  if (access.form.kind == AtomicKind::store || access.form.scope == Scope::system ||
      state.has_fenced_system) {
    return Use::signal;
  }
  return state.has_fenced || access.form.order >= MemoryOrder::release ? Use::release : Use::atomic;
}

void FootprintTracer::on_access(const MemoryAccess& access) {
  const auto region =
      access.object.space == Space::shared ? regions_.end() : regions_.find(access.object.begin);
  if (region == regions_.end()) {
    return;
  }
  const Use use = use_of(access);
  // ptxas may move a non-coherent load above the wait.
  const bool is_early =
      is_dependent_ && (access.is_non_coherent || !state_of(access.thread).has_waited);
  if (sought_) {
    if (!found && region->second == sought_->region && use == sought_->use &&
        is_early == sought_->is_early && sought_->begin - access.offset < access.size) {
      found = raw_access(access, sought_->begin);
      is_non_coherent = access.is_non_coherent && state_of(access.thread).has_waited;
    }
    return;
  }
  for (std::size_t offset = access.offset, end = offset + access.size; offset < end;) {
    const Key key{region->second, use, is_early, offset / page};
    auto*& known =
        recent_[(region->second * 11 + static_cast<std::size_t>(use) * 5 + offset / page) %
                recent_.size()];
    if (known == nullptr || known->first != key) {
      known = &*pages_.try_emplace(key).first;
    }
    const std::size_t count = std::min(end - offset, 64 - offset % 64);
    known->second[offset % page / 64] |= ~std::uint64_t{0} >> (64 - count) << offset % 64;
    offset += count;
  }
}

Footprint FootprintTracer::footprint() const {
  Footprint all;
  for (const auto& [key, words] : pages_) {
    const auto [region, use, is_early, number] = key;
    for (std::size_t word = 0; word < words.size(); ++word) {
      for (std::uint64_t bits = words[word]; bits != 0; bits &= bits + (bits & -bits)) {
        const int first = std::countr_zero(bits);
        const std::uint64_t begin = number * page + word * 64 + first;
        if (all.empty() || all.back().end != begin || all.back().region != region ||
            all.back().use != use || all.back().is_early != is_early) {
          all.push_back({region, begin, begin, use, is_early});
        }
        all.back().end += std::countr_one(bits >> first);
      }
    }
  }
  return all;
}

}  // namespace warpdiff::detail::emu
