#include <string>

#include "tools/compile/rewrite/rewrite.hpp"

namespace warpdiff::detail {
namespace {

void append_user_tokens(const Source& source, TokenIndex begin, TokenIndex end, std::string& text) {
  for (TokenIndex index = begin; index < end; ++index) {
    if (source.origin(index) == Origin::user) {
      text.append(source[index]).append(" ");
    }
  }
}

/// A text that is equal for two functions only if they have the same code at the same place.
std::string fingerprint(const Source& source, const Function& function) {
  std::string text = source.place(function.body);
  append_user_tokens(source, function.begin, function.end, text);
  return text;
}

bool is_device_only(const Function& function) {
  return function.space == ExecutionSpace::device || function.space == ExecutionSpace::global;
}

bool is_common(const Function& function) {
  return function.space == ExecutionSpace::host_device ||
         (function.space == ExecutionSpace::host && function.is_constexpr);
}

std::set<std::string> fingerprints(const TranslationUnit& unit,
                                   bool (*is_wanted)(const Function&)) {
  std::set<std::string> result;
  for (const Function& function : unit.outline.functions) {
    if (is_wanted(function) && unit.source.origin(function.body) == Origin::user) {
      result.insert(fingerprint(unit.source, function));
    }
  }
  return result;
}

std::string text_outside_functions(const TranslationUnit& unit) {
  std::string text;
  TokenIndex next = 0;
  for (const Function& function : unit.outline.functions) {
    if (function.body >= next) {
      append_user_tokens(unit.source, next, function.body, text);
      next = function.end + 1;
    }
  }
  append_user_tokens(unit.source, next, unit.source.size(), text);
  return text;
}

}  // namespace

BranchDifferences compare_branches(const TranslationUnit& host, const TranslationUnit& device) {
  BranchDifferences differences;
  differences.in_common_code = fingerprints(host, is_common) != fingerprints(device, is_common) ||
                               text_outside_functions(host) != text_outside_functions(device);

  const std::set<std::string> on_device = fingerprints(device, is_device_only);
  for (const Function& function : host.outline.functions) {
    if (is_device_only(function) && host.source.origin(function.body) == Origin::user &&
        !on_device.contains(fingerprint(host.source, function))) {
      differences.device_only_bodies.insert(function.body);
    }
  }
  return differences;
}

}  // namespace warpdiff::detail
