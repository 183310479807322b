#include "tools/compile/rewrite/rewrite.hpp"

#include <fmt/core.h>

#include "tools/compile/rewrite/allocations.hpp"
#include "tools/compile/rewrite/edits.hpp"
#include "tools/compile/rewrite/inline_ptx.hpp"
#include "tools/compile/rewrite/launches.hpp"
#include "tools/compile/rewrite/library_kernels.hpp"
#include "tools/compile/rewrite/shared_variables.hpp"
#include "tools/compile/rewrite/subscripts.hpp"

namespace warpdiff::detail {
namespace {

/// libstdc++ has `__attribute__((__noinline__))` and `[[__gnu__::__noinline__]]`.
bool is_in_attribute(const Source& source, TokenIndex index) {
  const TokenIndex open = source.parent(index);
  return source.is_any(open, {"(", "["}) && source[open - 1] == source[open];
}

/// A GNU attribute may stand anywhere among the specifiers, but not before `extern "C"`.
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

/// GCC expands these without a hook, whatever -fno-builtin says.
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

/// GoogleTest's test bodies are most of a typical source, and the linker drops them from the image.
/// As gnu_inline functions they still instantiate their kernels, but no code is made for them.
void omit_test_bodies(const Unit& unit, Edits& edits) {
  for (const Function& function : unit.outline.functions) {
    if (unit.source[function.begin] == "void" && unit.source[function.begin + 2] == "::" &&
        unit.source[function.begin + 3] == "TestBody") {
      edits.insert_before(function.begin, "inline __attribute__((gnu_inline))");
    }
  }
}

/// A race's earlier access keeps only its own address, so its callers are known only if they were
/// inlined.
void allow_inlining(const Unit& unit, Edits& edits) {
  for (const Function& function : device_functions(unit.outline)) {
    for (TokenIndex index = function.begin; index < function.body; ++index) {
      if (unit.source.is_any(index, {"noinline", "__noinline__"}) &&
          is_in_attribute(unit.source, index)) {
        edits.replace(index, "unused");
      }
    }
  }
}

/// Whether the `while` at `keyword` may be the end of a do statement.
bool may_end_do(const Source& source, const Function& function, TokenIndex keyword) {
  for (TokenIndex index = function.body; index < keyword; ++index) {
    if (source[index] == "do" && (source[index + 1] != "{" || source.after(index + 1) == keyword)) {
      return true;
    }
  }
  return false;
}

/// The optimiser leaves of an endless loop with no effect a jump that belongs to no line. An
/// instruction in each loop lets a time-out say where the thread is. In a loop that may be a wait
/// it also keeps the loads inside, so that a flag which is not volatile shows as the race it is.
/// A fast build has no hook to notice a wait, so there such a loop gives way now and then.
std::string loop_mark(bool counts, BuildMode mode) {
  if (mode == BuildMode::fast) {
    return counts ? "" : "if (++warpdiff_turns % 4096 == 0) ::warpdiff::detail::yield_thread();";
  }
  return counts ? R"(__asm__ __volatile__("nop");)"
                : R"(__asm__ __volatile__("nop" ::: "memory");)";
}

void mark_loops(const Unit& unit, BuildMode mode, Edits& edits) {
  const Source& source = unit.source;
  for (const Function& function : device_functions(unit.outline)) {
    if (function.is_constexpr || source.origin(function.body) != Origin::user) {
      continue;
    }
    if (mode == BuildMode::fast) {
      edits.insert_after(function.body, "unsigned warpdiff_turns = 0;");
    }
    for (TokenIndex index = function.body; index < function.end; ++index) {
      // A lambda may be constexpr without saying so.
      if (!source.is_any(index, {"for", "while", "do"}) ||
          function_around(source, unit.outline, index)->body != function.body) {
        continue;
      }
      const TokenIndex body = source[index] == "do" ? index + 1 : source.after(index + 1);
      const bool counts = source[index] == "for" && source[index + 2] != ";";
      const std::string mark = loop_mark(counts, mode);
      if (source[body] == "{") {
        edits.insert_after(body, mark);
      } else if (source[body] == ";" && !may_end_do(source, function, index)) {
        edits.replace(body, "{" + mark + "}");
      }
    }
  }
}

void mark_device_only_bodies(const Unit& unit, const HostRewrite& rewrite, Edits& edits) {
  for (const Function& function : unit.outline.functions) {
    if (rewrite.device_only_bodies.contains(function.body) && !function.is_constexpr) {
      edits.insert_after(function.body, "::warpdiff::detail::reach_device_only_code();");
    }
  }
}

}  // namespace

// The steps that erase whole stretches come last, so that they also erase the edits made in them.

ImageText rewrite_for_image(const Unit& unit, const std::set<std::string>& ptx_places,
                            BuildMode mode) {
  Edits edits(unit.source);
  rewrite_keywords(unit.source, "__attribute__((used, retain, flatten))", edits);
  call_memory_functions(unit.source, edits);
  omit_test_bodies(unit, edits);
  allow_inlining(unit, edits);
  mark_loops(unit, mode, edits);
  const std::set<TokenIndex> shared_uses =
      rewrite_shared_variables(unit.source, unit.outline, edits);
  rewrite_launches(unit.source, edits);
  rewrite_inline_ptx(unit, ptx_places, edits);
  omit_library_kernels(unit, edits);
  return {edits.apply(), find_subscripts(unit, shared_uses, edits)};
}

std::string rewrite_for_host(const Unit& unit, const HostRewrite& rewrite) {
  Edits edits(unit.source);
  rewrite_keywords(unit.source, "__attribute__((used, noinline))", edits);
  add_probes(unit, rewrite.image_symbol, edits);
  mark_device_only_bodies(unit, rewrite, edits);
  mark_dropped_results(unit, edits);
  note_allocated_types(unit, edits);
  rewrite_shared_variables(unit.source, unit.outline, edits);
  rewrite_launches(unit.source, edits);
  rewrite_inline_ptx(unit, rewrite.ptx_places, edits);
  omit_library_kernels(unit, edits);
  return edits.apply();
}

}  // namespace warpdiff::detail
