#include "core/ptx/rounding.hpp"

#include <fmt/format.h>

#include <map>
#include <set>
#include <unordered_map>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

/// Replacements for parts of a source text.
class Edits {
 public:
  void replace(Tokens tokens, const std::string& text) {
    const std::string_view old = text_of(tokens);
    Edit& edit = edits_[old.data()];
    edit.removed = old.size();
    edit.text += text;
  }

  void insert_before(const Statement& statement, const std::string& text) {
    edits_[statement.tokens.front().text.data()].text.insert(0, text);
  }

  [[nodiscard]] std::optional<std::string> applied_to(std::string_view source) const {
    if (edits_.empty()) {
      return std::nullopt;
    }
    std::string text;
    const char* copied = source.data();
    for (const auto& [start, edit] : edits_) {
      text.append(copied, start).append(edit.text);
      copied = start + edit.removed;
    }
    return text.append(copied, source.data() + source.size());
  }

 private:
  struct Edit {
    std::size_t removed = 0;
    std::string text;
  };

  std::map<const char*, Edit> edits_;
};

std::string_view guard_of(const Statement& statement) {
  return statement.guard.empty() ? "" : text_of(statement.guard);
}

std::string_view type_of(const Statement& statement) {
  return statement.modifiers.back().text;
}

void split_fma(const Statement& fma, Edits& edits) {
  if (!fma.has_opcode("fma") || fma.operands.size() != 4 || !fma.has_modifier(".rn") ||
      !fma.has_any_modifier({".f32", ".f64"})) {
    return;
  }
  edits.replace(
      fma.tokens,
      fmt::format("{{ .reg {type} %product; {guard} mul.rn{ftz}{type} %product, {a}, {b}; "
                  "{guard} add{modifiers} {d}, %product, {c}; }}",
                  fmt::arg("guard", guard_of(fma)), fmt::arg("type", type_of(fma)),
                  fmt::arg("ftz", fma.has_modifier(".ftz") ? ".ftz" : ""),
                  fmt::arg("modifiers", text_of(fma.modifiers)),
                  fmt::arg("d", fma.operands[0].text()), fmt::arg("a", fma.operands[1].text()),
                  fmt::arg("b", fma.operands[2].text()), fmt::arg("c", fma.operands[3].text())));
}

void keep_subnormals(const Statement& statement, Edits& edits) {
  for (const Token& modifier : statement.modifiers) {
    if (modifier.is(".ftz") && statement.has_modifier(".f32")) {
      edits.replace({&modifier, 1}, "");
    }
  }
}

/// Whether the statement is one of these operations on floats, and states no rounding.
bool may_fuse(const Statement& statement, Spellings opcodes) {
  return statement.opcode != nullptr && statement.opcode->is_any(opcodes) &&
         statement.operands.size() == 3 &&
         statement.has_any_modifier({".f32", ".f64", ".f16", ".f16x2", ".bf16", ".bf16x2"}) &&
         !statement.has_any_modifier({".rn", ".rz", ".rm", ".rp", ".sat"});
}

/// The registers that only one instruction sets, if that is a `mul` that may be fused.
std::unordered_map<std::string_view, const Statement*> products_in(const Function& function) {
  std::unordered_map<std::string_view, const Statement*> products;
  for (const Statement& statement : function.body) {
    if (!statement.operands.empty()) {
      const auto [entry, is_first] = products.try_emplace(statement.operands[0].text());
      const bool is_product = statement.guard.empty() && may_fuse(statement, {"mul"});
      entry->second = is_first && is_product ? &statement : nullptr;
    }
  }
  std::erase_if(products, [](const auto& entry) { return entry.second == nullptr; });
  return products;
}

/// A product's factors may change before the sum, so the `mul` first copies them:
///
///   mul.f32 p, a, b;          mov.b32 %left7, a; mov.b32 %right7, b; mul.f32 p, a, b;
///   sub.f32 d, c, p;    ->    neg.f32 %negated7, %left7; fma.rn.f32 d, %negated7, %right7, c;
void fuse_products(const Function& function, std::size_t preferred, Edits& edits) {
  const auto products = products_in(function);
  std::set<const Statement*> saved;
  std::string declarations;
  for (const Statement& sum : function.body) {
    if (!may_fuse(sum, {"add", "sub"})) {
      continue;
    }
    const std::size_t fused =
        products.contains(sum.operands[preferred].text()) ? preferred : 3 - preferred;
    const auto product = products.find(sum.operands[fused].text());
    if (product == products.end() || type_of(*product->second) != type_of(sum)) {
      continue;
    }
    const Statement& mul = *product->second;
    const auto number = &mul - function.body.data();
    if (saved.insert(&mul).second) {
      const std::size_t bits = 8 * type_size(mul.modifiers);
      declarations += fmt::format(".reg .b{0} %left{1}, %right{1}, %negated{1}; ", bits, number);
      edits.insert_before(
          mul, fmt::format("mov.b{0} %left{1}, {2}; mov.b{0} %right{1}, {3}; ", bits, number,
                           mul.operands[1].text(), mul.operands[2].text()));
    }
    std::string left = fmt::format("%left{}", number);
    std::string addend(sum.operands[3 - fused].text());
    std::string text;
    if (sum.has_opcode("sub")) {
      std::string& subtracted = fused == 1 ? addend : left;
      text = fmt::format("neg{} %negated{}, {}; ", type_of(sum), number, subtracted);
      subtracted = fmt::format("%negated{}", number);
    }
    edits.replace(sum.tokens, fmt::format("{}{} fma.rn{} {}, {}, %right{}, {}", text, guard_of(sum),
                                          text_of(sum.modifiers), sum.operands[0].text(), left,
                                          number, addend));
  }
  if (!declarations.empty()) {
    edits.insert_before(function.body.front(), declarations);
  }
}

}  // namespace

std::optional<std::string> with_rounding_change(std::string_view source, RoundingChange change) {
  const Module module(source);
  Edits edits;
  for (const auto& [name, function] : module.functions()) {
    if (change == RoundingChange::split_fma || change == RoundingChange::keep_subnormals) {
      for (const Statement& statement : function.body) {
        (change == RoundingChange::split_fma ? split_fma : keep_subnormals)(statement, edits);
      }
    } else {
      fuse_products(function, change == RoundingChange::fuse_first_product ? 1 : 2, edits);
    }
  }
  return edits.applied_to(source);
}

}  // namespace warpdiff::detail::inline core::ptx
