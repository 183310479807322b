#include "harness/context/memory/address_scan.hpp"

#include <cstring>
#include <unordered_map>

#include "core/model/address_space.hpp"
#include "emu/ptx/ptx_executor.hpp"

namespace warpdiff::detail::harness {

bool may_hold_addresses(const Contents::Chunk& chunk) {
  // Chunks come from make_shared, so no other can get the same address while a weak pointer lasts.
  static auto& plain = *new std::unordered_map<const Bytes*, std::weak_ptr<const Bytes>>;
  static std::size_t kept = 0;
  if (plain.contains(chunk.get())) {
    return false;
  }
  for (std::size_t at = 0; at + sizeof(Address) <= chunk->size(); at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &(*chunk)[at], sizeof word);
    if (address_space::contains(word) || emu::is_ptx_address(word)) {
      return true;
    }
  }
  if (plain.size() > 2 * kept) {
    std::erase_if(plain, [](const auto& entry) { return entry.second.expired(); });
    kept = plain.size() + 1;
  }
  plain.emplace(chunk.get(), chunk);
  return false;
}

}  // namespace warpdiff::detail::harness
