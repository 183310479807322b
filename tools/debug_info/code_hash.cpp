#include "tools/debug_info/code_hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace warpdiff::detail {

std::string code_hash(const ptx::Reach& reach, std::string_view ptxas_options) {
  const std::string text = fmt::format("{}\n{}", ptxas_options, reach.canonical_text);
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace warpdiff::detail
