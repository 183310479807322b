#include "core/ptx/address_flow.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "core/ptx/reach.hpp"

namespace warpdiff::detail::inline core::ptx {
namespace {

/// A taint analysis: a register is tainted if its value may be computed from a symbol's address.
class AddressFlow {
 public:
  explicit AddressFlow(std::vector<const Function*> functions) : functions_(std::move(functions)) {}

  bool reaches_memory() {
    for (has_changed_ = true; std::exchange(has_changed_, false) && !reaches_memory_;) {
      for (const Function* function : functions_) {
        for (const Statement& statement : function->body) {
          follow(*function, statement);
        }
      }
    }
    return reaches_memory_;
  }

 private:
  /// Whether the instruction accesses a local, or an argument or result of a call.
  static bool uses_stack(const Function& function, const Statement& access, const Operand& place) {
    const std::string_view base = place.address_parts().value_or(AddressParts{}).base;
    if (function.is_entry && std::ranges::count(function.parameters, base, &Variable::name) != 0) {
      return false;
    }
    // Unoptimised code reaches its locals through the generic address in %SP.
    return access.has_any_modifier({".local", ".param"}) || base == "%SP";
  }

  /// The address in a memory operand does not count, since it only says where a value lies.
  [[nodiscard]] bool reads_taint(const Function& function, const Statement& statement) const {
    const bool may_name_symbol = statement.opcode->is_any({"mov", "cvta"});
    const auto is_tainted = [&](const Token& token) {
      const bool is_symbol =
          token.is_word() && !token.text.starts_with('%') && !token.is("WARP_SZ");
      return (may_name_symbol && is_symbol) || tainted_.contains({&function, token.text});
    };
    return std::ranges::any_of(std::span(statement.operands).subspan(1),
                               [&](const Operand& source) {
                                 return source.kind != Operand::Kind::address &&
                                        std::ranges::any_of(source.tokens, is_tainted);
                               });
  }

  void follow(const Function& function, const Statement& statement) {
    const std::vector<Operand>& operands = statement.operands;
    if (operands.size() < 2 || statement.has_opcode("call")) {
      return;
    }
    if (statement.has_opcode("ld")) {
      if (stack_is_tainted_ && statement.has_any_modifier({".u64", ".s64", ".b64"}) &&
          uses_stack(function, statement, operands[1])) {
        taint(function, operands[0]);
      }
    } else if (!reads_taint(function, statement)) {
      return;
    } else if (!statement.opcode->is_any({"st", "atom", "red"})) {
      taint(function, operands[0]);
    } else if (uses_stack(function, statement, operands[0])) {
      has_changed_ |= !std::exchange(stack_is_tainted_, true);
    } else {
      reaches_memory_ = true;
    }
  }

  void taint(const Function& function, const Operand& destination) {
    for (const Token& token : destination.tokens) {
      has_changed_ |= token.is_word() && tainted_.emplace(&function, token.text).second;
    }
  }

  std::vector<const Function*> functions_;
  std::set<std::pair<const Function*, std::string_view>> tainted_;
  bool stack_is_tainted_ = false;
  bool has_changed_ = false;
  bool reaches_memory_ = false;
};

}  // namespace

bool may_store_addresses(const Module& module, const Function& entry) {
  return AddressFlow(reach_of(module, entry).functions).reaches_memory();
}

}  // namespace warpdiff::detail::inline core::ptx
