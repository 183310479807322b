#include "tools/compile/rewrite/rewrite.hpp"

#include <fmt/format.h>

#include "tools/compile/rewrite/steps.hpp"

namespace warpdiff::detail::tools {
namespace {

struct Indexed {
  TokenIndex name = no_token;
  int dimension = 0;
};

/// The array that the `[` at `open` indexes. The name is no_token for a lambda or an attribute.
Indexed indexed_by(const Source& source, TokenIndex open) {
  Indexed indexed;
  TokenIndex index = open - 1;
  while (source.is_any(index, {"]", ")"})) {
    if (source[index] == "]") {
      ++indexed.dimension;
      index = source.partner(index) - 1;
    } else {
      // The array is named `row` in `row(i)[j]`, and `tile` in `(*tile)[j]`.
      const TokenIndex before = source.partner(index) - 1;
      index = source.is(before, TokenKind::identifier) && source[before] != "return" ? before
                                                                                     : index - 1;
    }
  }
  if (source.is(index, TokenKind::identifier) && source[index] != "return") {
    indexed.name = index;
  }
  return indexed;
}

/// The subscripts in the user's device functions, with their columns after `edits` are applied.
std::vector<Subscript> find_subscripts(const TranslationUnit& unit,
                                       const std::set<TokenIndex>& shared_uses,
                                       const Edits& edits) {
  const Source& source = unit.source;
  std::vector<Subscript> subscripts;
  for (const Function& function : device_functions(unit.outline)) {
    for (TokenIndex close = function.begin; close < function.end; ++close) {
      if (source[close] != "]" || source.origin(close) != Origin::user ||
          edits.is_replaced(close)) {
        continue;
      }
      const Indexed indexed = indexed_by(source, source.partner(close));
      if (indexed.name != no_token) {
        subscripts.push_back({.file = source.file(close),
                              .line = source.line(close),
                              .column = edits.column(close),
                              .array = std::string(source[indexed.name]),
                              .dimension = indexed.dimension,
                              .shared = shared_uses.contains(indexed.name)});
      }
    }
  }
  return subscripts;
}

/// Replaces the body of each Thrust or CUB kernel with a report that the emulator does not support
/// the kernel. The GPU still runs these kernels.
void omit_library_kernels(const TranslationUnit& unit, Edits& edits) {
  const Source& source = unit.source;
  for (const Function& function : unit.outline.functions) {
    if (function.space != ExecutionSpace::global ||
        source.origin(function.body) != Origin::system) {
      continue;
    }
    const std::string& file = source.file(function.body);
    if (file.find("/cub/") != std::string::npos || file.find("/thrust/") != std::string::npos) {
      // In a template, `if constexpr (false)` also keeps the body from being instantiated.
      edits.insert_after(function.body, "if constexpr (false) {");
      edits.insert_before(
          function.end,
          R"(} ::warpdiff::detail::reach_unsupported("Thrust or CUB's device-wide algorithms");)");
    }
  }
}

/// Every wait in libcu++ reads the clock to choose how long to sleep. After this edit, only a wait
/// with a time limit does. A launch that reads the clock counts as depending on time, so its
/// differences would be accepted and its deadlocks could not be proven.
void keep_clock_out_of_waits(const TranslationUnit& unit, Edits& edits) {
  for (const Function& function : unit.outline.functions) {
    // These are the names in CUDA 12 and 13. Both call their parameters __f and __max.
    if (unit.source.is_any(function.parameters - 1, {"__libcpp_thread_poll_with_backoff",
                                                     "__cccl_thread_poll_with_backoff"})) {
      edits.insert_after(
          function.body,
          "if (__max.count() == 0 && ::warpdiff::detail::wait_without_clock(__f)) return true;");
    }
  }
}

/// Removes the leading `::` in `struct ::name<T> : Base {`, which nvcc takes and g++ does not.
void unqualify_class_heads(const Source& source, Edits& edits) {
  for (TokenIndex keyword = 0; keyword < source.size(); ++keyword) {
    if (source[keyword + 1] != "::" || !source.is_any(keyword, {"struct", "class"})) {
      continue;
    }
    TokenIndex next = keyword + 1;
    while (source[next] == "::") {
      next = source[next + 2] == "<" ? source.closing_angle(next + 2) + 1 : next + 2;
    }
    if (source.is_any(next, {":", "{", "final"})) {
      edits.erase(keyword + 1);
    }
  }
}

/// Whether a token is inside `__attribute__((...))` or `[[...]]`. libstdc++ uses `__noinline__`
/// there, where it is not CUDA's keyword.
bool is_in_attribute(const Source& source, TokenIndex index) {
  const TokenIndex open = source.parent(index);
  return source.is_any(open, {"(", "["}) && source[open - 1] == source[open];
}

/// Replaces a keyword with a GNU attribute. If `extern "C"` follows, g++ needs the attribute last.
void place_attribute(const Source& source, TokenIndex keyword, std::string_view attribute,
                     Edits& edits) {
  if (source[keyword + 1] == "extern" && source.is(keyword + 2, TokenKind::literal)) {
    edits.insert_after(keyword + 2, attribute);
  } else {
    edits.replace(keyword, std::string(attribute));
  }
}

void rewrite_keywords(const Source& source, std::string_view kernel_attribute, Edits& edits) {
  for (TokenIndex index = 0; index < source.size(); ++index) {
    const std::string_view text = source[index];
    if (!text.starts_with("__")) {
      continue;
    }
    if (source.is_marker(index) || (text == "__noinline__" && !is_in_attribute(source, index))) {
      edits.erase(index);
    }
    if (text == marker::global) {
      place_attribute(source, index, kernel_attribute, edits);
    }
  }
}

/// Turns __builtin_memcpy and the like into plain calls. GCC expands the builtins with no hook,
/// even with -fno-builtin.
void call_memory_functions(const Source& source, Edits& edits) {
  constexpr std::string_view prefix = "__builtin_";
  for (TokenIndex index = 0; index < source.size(); ++index) {
    if (source[index].starts_with(prefix) &&
        source.is_any(index, {"__builtin_memcpy", "__builtin_memmove", "__builtin_memset"})) {
      edits.replace(index, fmt::format("{}{}", source[index - 1] == "::" ? "" : " ::",
                                       source[index].substr(prefix.size())));
    }
  }
}

/// Saves compile time on GoogleTest's test bodies, which the linker would drop from the image
/// anyway. As gnu_inline functions they still instantiate their kernels, but produce no code.
void omit_test_bodies(const TranslationUnit& unit, Edits& edits) {
  for (const Function& function : unit.outline.functions) {
    if (unit.source[function.begin] == "void" && unit.source[function.begin + 2] == "::" &&
        unit.source[function.begin + 3] == "TestBody") {
      edits.insert_before(function.begin, "inline __attribute__((gnu_inline))");
    }
  }
}

/// Removes `noinline` from device functions. The race detector stores only a code address for each
/// access, and such an address reveals the callers only of an inlined function.
void allow_inlining(const TranslationUnit& unit, Edits& edits) {
  for (const Function& function : device_functions(unit.outline)) {
    for (TokenIndex index = function.begin; index < function.body; ++index) {
      if (unit.source.is_any(index, {"noinline", "__noinline__"}) &&
          is_in_attribute(unit.source, index)) {
        edits.replace(index, "unused");
      }
    }
  }
}

/// Whether the `while` at `keyword` may be the end of a do-while statement.
bool may_end_do(const Source& source, const Function& function, TokenIndex keyword) {
  for (TokenIndex index = function.body; index < keyword; ++index) {
    if (source[index] == "do" && (source[index + 1] != "{" || source.after(index + 1) == keyword)) {
      return true;
    }
  }
  return false;
}

/// The statement to put at the top of a loop's body. `counts` is true for a `for` loop with an
/// initialiser. Any other loop may be a spin-wait.
std::string loop_mark(bool counts) {
  // The `nop` gives even an empty loop a source line, which a time-out can report. The clobber
  // keeps a spin-wait's loads inside the loop, so that a flag that is not volatile shows as a race.
  return counts ? R"(__asm__ __volatile__("nop");)"
                : R"(__asm__ __volatile__("nop" ::: "memory");)";
}

void mark_loops(const TranslationUnit& unit, Edits& edits) {
  const Source& source = unit.source;
  for (const Function& function : device_functions(unit.outline)) {
    if (function.is_constexpr || source.origin(function.body) != Origin::user) {
      continue;
    }
    for (TokenIndex index = function.body; index < function.end; ++index) {
      // Loops in lambdas are skipped, because an implicitly constexpr lambda cannot hold asm.
      if (!source.is_any(index, {"for", "while", "do"}) ||
          function_around(unit, index)->body != function.body) {
        continue;
      }
      const TokenIndex body = source[index] == "do" ? index + 1 : source.after(index + 1);
      const bool counts = source[index] == "for" && source[index + 2] != ";";
      const std::string mark = loop_mark(counts);
      if (source[body] == "{") {
        edits.insert_after(body, mark);
      } else if (source[body] == ";" && !may_end_do(source, function, index)) {
        edits.replace(body, "{" + mark + "}");
      }
    }
  }
}

void mark_device_only_bodies(const TranslationUnit& unit, const HostRewrite& rewrite,
                             Edits& edits) {
  for (const Function& function : unit.outline.functions) {
    if (rewrite.device_only_bodies.contains(function.body) && !function.is_constexpr) {
      edits.insert_after(function.body, "::warpdiff::detail::reach_device_only_code();");
    }
  }
}

}  // namespace

// In both functions, the steps that erase ranges of tokens come last, so that they also erase the
// edits that earlier steps made there.

EmulatorSource rewrite_for_emulator(const TranslationUnit& unit,
                                    const std::set<std::string>& ptx_places) {
  Edits edits(unit.source);
  rewrite_keywords(unit.source, "__attribute__((used, retain, flatten))", edits);
  unqualify_class_heads(unit.source, edits);
  call_memory_functions(unit.source, edits);
  omit_test_bodies(unit, edits);
  allow_inlining(unit, edits);
  mark_loops(unit, edits);
  keep_clock_out_of_waits(unit, edits);
  const std::set<TokenIndex> shared_uses = rewrite_shared_variables(unit, edits);
  rewrite_launches(unit.source, edits);
  rewrite_inline_ptx(unit, ptx_places, edits);
  omit_library_kernels(unit, edits);
  return {edits.apply(), find_subscripts(unit, shared_uses, edits)};
}

std::string rewrite_for_host(const TranslationUnit& unit, const HostRewrite& rewrite) {
  Edits edits(unit.source);
  rewrite_keywords(unit.source, "__attribute__((used, noinline))", edits);
  unqualify_class_heads(unit.source, edits);
  add_probes(unit, rewrite.image_symbol, edits);
  mark_device_only_bodies(unit, rewrite, edits);
  mark_dropped_results(unit, edits);
  note_allocated_types(unit, edits);
  rewrite_shared_variables(unit, edits);
  rewrite_launches(unit.source, edits);
  rewrite_inline_ptx(unit, rewrite.ptx_places, edits);
  omit_library_kernels(unit, edits);
  return edits.apply();
}

}  // namespace warpdiff::detail::tools
