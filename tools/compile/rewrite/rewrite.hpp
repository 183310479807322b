#pragma once

// The rewriter turns preprocessed CUDA into plain C++ for g++. It works on tokens, and leaves every
// token on its line. Its functions throw an Error with the file and line for code that they cannot
// rewrite.

#include <set>
#include <string>
#include <vector>

#include "core/model/image.hpp"
#include "tools/compile/rewrite/outline.hpp"

namespace warpdiff::detail::tools {

/// How the user's code depends on __CUDA_ARCH__.
struct BranchDifferences {
  /// True if there is a difference in code that the host may run too: a __host__ __device__ or
  /// constexpr function, or anything outside functions, such as a constant or a type.
  bool in_common_code = false;
  /// The __device__-only and __global__ functions that differ, each given by its `{` in the host's
  /// translation unit.
  std::set<TokenIndex> device_only_bodies;
};

/// Compares a source preprocessed without __CUDA_ARCH__ and with it.
BranchDifferences compare_branches(const TranslationUnit& host, const TranslationUnit& device);

struct EmulatorSource {
  std::string text;
  std::vector<Subscript> subscripts;
};

/// `ptx_places` is asm_places() of the source as preprocessed with __CUDA_ARCH__.
EmulatorSource rewrite_for_emulator(const TranslationUnit& unit,
                                    const std::set<std::string>& ptx_places);

struct HostRewrite {
  /// The symbol of the embedded image.
  std::string image_symbol;
  std::set<std::string> ptx_places;
  /// The device-only functions that depend on __CUDA_ARCH__, from compare_branches(). Their copies
  /// in the host program start with a call of reach_device_only_code().
  std::set<TokenIndex> device_only_bodies;
};

std::string rewrite_for_host(const TranslationUnit& unit, const HostRewrite& rewrite);

/// The instruction that ends each kernel's probe in the host pass's assembly. It is a `nop`,
/// because gdb ignores a line table entry that covers no instruction.
inline constexpr std::string_view probe_end = "nop # warpdiff: end of probe";

/// The places ("file:line") of the asm statements in device functions. If the source was
/// preprocessed with __CUDA_ARCH__, those statements hold PTX.
std::set<std::string> asm_places(const TranslationUnit& unit);

}  // namespace warpdiff::detail::tools
