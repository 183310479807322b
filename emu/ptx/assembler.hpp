#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/ptx/module.hpp"
#include "emu/ptx/loaded_module.hpp"
#include "emu/ptx/program.hpp"

namespace warpdiff::detail::emu {

inline constexpr ValueType predicate_type{ValueType::Class::predicate, 1};
inline constexpr ValueType narrow_type{ValueType::Class::unsigned_integer, 32};
inline constexpr ValueType wide_type{ValueType::Class::unsigned_integer, 64};

using Slots = std::vector<Slot>;

/// Thrown for an instruction whose form the executor does not know.
struct UnknownForm {};

inline void require_form(bool holds) {
  if (!holds) {
    throw UnknownForm();
  }
}

/// The decoder's lower half. It knows the names in scope, turns operands into slots, and appends
/// instructions to a function. An operand that is more than a register or a constant, such as
/// `%tid.x` or `!p`, is computed by extra instructions.
class Assembler {
 public:
  struct MemoryOperand {
    Slot base;
    std::int64_t offset = 0;
  };

  Assembler(const ptx::Function& source, LoadedModule& module, DecodedFunction& function);

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }
  void declare(const ptx::Variable& variable);
  /// Declares a label in the innermost scope.
  void declare_label(std::string_view name);

  /// Labels are numbers until resolve_labels turns each `target` into an instruction's index.
  std::uint32_t new_label();
  [[nodiscard]] std::uint32_t label(std::string_view name) const;
  void place_label(std::uint32_t label) { labels_[label] = function_.code.size(); }
  void resolve_labels();

  Slot temporary(ValueType type);
  Slot constant(std::uint64_t bits, ValueType type);
  [[nodiscard]] Slot carry_flag() const { return carry_; }
  [[nodiscard]] std::uint64_t integer(ptx::Tokens expression) const;
  [[nodiscard]] bool is_predicate(const ptx::Operand& operand) const;
  Slot source(const ptx::Operand& operand, ValueType type);
  /// The slot must be written by the next instruction that has results.
  Slot result(const ptx::Operand& operand, ValueType type);
  /// The scalar operands inside `{a, b}` or `p|q`. A .b128 register gives its two halves.
  [[nodiscard]] std::vector<ptx::Operand> flatten(const ptx::Operand& operand) const;
  MemoryOperand memory(const ptx::Operand& operand);
  /// A memory operand's address, with its offset added.
  Slot whole_address(const ptx::Operand& operand);
  /// The offset in the kernel's parameters that a memory operand names, if it names one.
  [[nodiscard]] std::optional<std::int64_t> parameter_offset(const ptx::Operand& operand) const;
  [[nodiscard]] std::size_t parameter_bytes() const { return parameter_bytes_; }
  /// Where a .param variable lies in the frame.
  [[nodiscard]] FramePart frame_part(const ptx::Operand& operand) const;

  /// Stores an instruction's `detail`.
  template <class Detail>
  const Detail* keep(Detail detail) {
    return std::any_cast<Detail>(&function_.details.emplace_back(std::move(detail)));
  }
  /// Appends an instruction. Its operands must not have been set.
  void emit(PtxInstruction instruction, const Slots& results = {}, const Slots& sources = {});
  void emit(const Computation& computation, const Slots& results, const Slots& sources);
  /// Appends a computation that is given in PTX without operands, such as "add.u64".
  void emit(std::string_view form, Slot result, const Slots& sources);
  /// Drops the instructions from an index on.
  void rewind(std::size_t size);

  /// The source place of the instructions that are appended.
  const ptx::SourceLocation* location = nullptr;

 private:
  struct Symbol {
    enum class Kind : std::uint8_t { one_register, registers, in_frame, parameter, shared, label };

    Kind kind{};
    ValueType type;
    /// A register's index, a label's number, or an offset in the frame or the parameters.
    std::uint32_t place = 0;
    const ptx::Variable* variable = nullptr;
  };

  /// A narrow result that is bound for a wide register.
  struct Widening {
    Slot to;
    Slot from;
    bool is_signed;
  };

  FramePart place(const ptx::Variable& variable, Symbol::Kind kind, std::uint32_t& used_bytes);
  [[nodiscard]] std::optional<Symbol> find(std::string_view name) const;
  [[nodiscard]] std::optional<Slot> find_register(const ptx::Operand& operand) const;
  Slot symbol_address(std::string_view name, std::int64_t offset);
  Slot fit(Slot slot, ValueType type);

  const ptx::Function& source_;
  LoadedModule& module_;
  DecodedFunction& function_;
  std::vector<std::unordered_map<std::string_view, Symbol>> scopes_{1};
  std::vector<std::uint32_t> labels_;
  std::map<std::pair<bool, std::uint64_t>, Slot> constants_;
  std::map<std::string_view, const Computation*> known_forms_;
  std::vector<Widening> widenings_;
  Slot carry_;
  std::uint32_t parameter_bytes_ = 0;
};

}  // namespace warpdiff::detail::emu
