#pragma once

#include <string_view>
#include <unordered_map>

#include "core/ptx/module.hpp"

namespace warpdiff::detail::ptx {

using VariablesByName = std::unordered_map<std::string_view, const Variable*>;

/// Which variable each register of a function points into. Variables lie side by side on the GPU,
/// so an address alone cannot tell an overrun of one from a use of the next.
///
/// The analysis ignores control flow: a register has an origin only if every instruction that sets
/// it agrees.
class Origins {
 public:
  Origins(const Function& function, VariablesByName variables);

  /// `name` is of a register or a variable. Null unless it is sure to derive from one variable.
  [[nodiscard]] const Variable* of(std::string_view name) const;

 private:
  struct Value {
    enum class State {
      /// No instruction that sets it has been worked out yet.
      pending,
      /// A number, or a pointer from elsewhere.
      plain,
      /// The address of `variable` plus a plain value.
      derived,
      /// Anything else that a variable's address went into.
      mixed,
    };

    State state = State::pending;
    const Variable* variable = nullptr;

    bool operator==(const Value&) const = default;
  };

  static Value either(Value first, Value second);
  static Value sum(Value first, Value second);
  /// What becomes of a value in any operation that does not keep it an address.
  static Value scrambled(Value value);

  [[nodiscard]] Value value_of(std::string_view name) const;
  [[nodiscard]] Value value_of(Tokens operand) const;
  [[nodiscard]] Value result_of(const Statement& instruction) const;
  /// Whether any register's value changed.
  bool propagate(const Function& function);

  VariablesByName variables_;
  std::unordered_map<std::string_view, Value> registers_;
};

}  // namespace warpdiff::detail::ptx
