#include "emu/ptx/assembler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "emu/ptx/constants.hpp"
#include "emu/ptx/shared_layout.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

/// These limits are far above a GPU's, and only keep damaged PTX from exhausting memory.
constexpr std::size_t most_registers = std::size_t{1} << 22;
constexpr std::size_t most_frame_bytes = std::size_t{1} << 24;

constexpr std::uint8_t double_wide_bits = 128;

/// The count in `.reg .b32 %r<12>`, which declares %r0 to %r11.
std::optional<std::size_t> register_count(const ptx::Variable& variable) {
  const auto name = std::ranges::find(variable.declaration, variable.name, &ptx::Token::text);
  const bool has_count = variable.declaration.end() - name > 2 && name[1].is("<");
  return has_count ? std::optional(ptx::integer_value(name[2])) : std::nullopt;
}

Slot::File file_for(ValueType type) {
  return type.is_wide() ? Slot::wide : Slot::narrow;
}

std::uint32_t slots_for(ValueType type) {
  return type.bits == double_wide_bits ? 2 : 1;
}

}  // namespace

Assembler::Assembler(const ptx::Function& source, LoadedModule& module, DecodedFunction& function)
    : source_(source), module_(module), function_(function), carry_(temporary(predicate_type)) {
  for (const ptx::Variable& parameter : source.parameters) {
    function.signature.parameters.push_back(
        source.is_entry ? place(parameter, Symbol::Kind::parameter, parameter_bytes_)
                        : place(parameter, Symbol::Kind::in_frame, function.frame_bytes));
  }
  for (const ptx::Variable& result : source.results) {
    function.signature.results.push_back(
        place(result, Symbol::Kind::in_frame, function.frame_bytes));
  }
}

FramePart Assembler::place(const ptx::Variable& variable, Symbol::Kind kind,
                           std::uint32_t& used_bytes) {
  const auto alignment = static_cast<std::uint32_t>(alignment_of(variable.declaration));
  const std::uint32_t offset = (used_bytes + alignment - 1) / alignment * alignment;
  if (variable.size > most_frame_bytes || offset > most_frame_bytes) {
    ptx::throw_syntax_error(variable.declaration.front().line, "the function's frame is too large");
  }
  const auto size = static_cast<std::uint32_t>(variable.size);
  used_bytes = offset + size;
  function_.frame_alignment = std::max(function_.frame_alignment, alignment);
  scopes_.back()[variable.name] = {.kind = kind, .place = offset, .variable = &variable};
  return {offset, size};
}

void Assembler::declare(const ptx::Variable& variable) {
  if (variable.space == ".reg") {
    const ValueType type = scalar_type_of(variable.declaration);
    const std::optional<std::size_t> count = register_count(variable);
    std::uint32_t& used = function_.register_counts[file_for(type)];
    if (count > most_registers || used > most_registers) {
      ptx::throw_syntax_error(variable.declaration.front().line, "there are too many registers");
    }
    scopes_.back()[variable.name] = {count ? Symbol::Kind::registers : Symbol::Kind::one_register,
                                     type, used, &variable};
    used += count.value_or(1) * slots_for(type);
  } else if (variable.space == ".local" || variable.space == ".param") {
    const FramePart part = place(variable, Symbol::Kind::in_frame, function_.frame_bytes);
    function_.local_bytes += variable.space == ".local" ? part.size : 0;
  } else if (variable.space == ".shared") {
    scopes_.back()[variable.name] = {.kind = Symbol::Kind::shared, .variable = &variable};
  }
}

void Assembler::declare_label(std::string_view name) {
  scopes_.back()[name] = {.kind = Symbol::Kind::label, .place = new_label()};
}

std::uint32_t Assembler::new_label() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

std::uint32_t Assembler::label(std::string_view name) const {
  const std::optional<Symbol> symbol = find(name);
  require_form(symbol && symbol->kind == Symbol::Kind::label);
  return symbol->place;
}

void Assembler::resolve_labels() {
  for (PtxInstruction& instruction : function_.code) {
    if (instruction.flow == PtxInstruction::Flow::jump ||
        instruction.flow == PtxInstruction::Flow::branch) {
      instruction.target = labels_[instruction.target];
    }
  }
}

std::optional<Assembler::Symbol> Assembler::find(std::string_view name) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::size_t number = 0;
  const bool is_numbered = std::from_chars(stem.end(), name.end(), number).ec == std::errc();
  for (std::size_t depth = scopes_.size(); depth > 0; --depth) {
    const auto* scope = &scopes_[depth - 1];
    if (const auto exact = scope->find(name);
        exact != scope->end() && exact->second.kind != Symbol::Kind::registers) {
      return exact->second;
    }
    const auto range = scope->find(stem);
    if (is_numbered && range != scope->end() && range->second.kind == Symbol::Kind::registers &&
        number < register_count(*range->second.variable)) {
      const Symbol& first = range->second;
      return Symbol{Symbol::Kind::one_register, first.type,
                    static_cast<std::uint32_t>(first.place + number * slots_for(first.type))};
    }
  }
  const ptx::Variable* variable = module_.syntax().find_variable(name);
  if (variable != nullptr && variable->space == ".shared") {
    return Symbol{.kind = Symbol::Kind::shared, .variable = variable};
  }
  return std::nullopt;
}

/// flatten() marks the upper half of a .b128 register by giving it the kind `pair`.
std::optional<Slot> Assembler::find_register(const ptx::Operand& operand) const {
  const std::optional<Symbol> symbol = find(operand.tokens.front().text);
  if (!symbol || symbol->kind != Symbol::Kind::one_register) {
    return std::nullopt;
  }
  // A video instruction may select parts of a register, as in `a.b0`, and reads that suffix itself.
  require_form(operand.tokens.size() == 1 ||
               (operand.tokens.size() == 2 && (operand.tokens[1].text.starts_with(".b") ||
                                               operand.tokens[1].text.starts_with(".h"))));
  const bool is_upper = operand.kind == ptx::Operand::Kind::pair;
  return Slot{file_for(symbol->type), symbol->place + (is_upper ? 1 : 0)};
}

std::vector<ptx::Operand> Assembler::flatten(const ptx::Operand& operand) const {
  using Kind = ptx::Operand::Kind;
  if (operand.kind == Kind::vector || operand.kind == Kind::pair) {
    std::vector<ptx::Operand> elements = operand.elements();
    require_form(std::ranges::count(elements, Kind::pair, &ptx::Operand::kind) == 0);
    return elements;
  }
  const std::optional<Symbol> symbol = find(operand.tokens.front().text);
  if (symbol && symbol->type.bits == double_wide_bits) {
    return {operand, {Kind::pair, operand.tokens}};
  }
  return {operand};
}

bool Assembler::is_predicate(const ptx::Operand& operand) const {
  const std::optional<Symbol> symbol = find(operand.tokens.back().text);
  return symbol && symbol->type.of == ValueType::Class::predicate;
}

Slot Assembler::temporary(ValueType type) {
  return {file_for(type), function_.register_counts[file_for(type)]++};
}

Slot Assembler::constant(std::uint64_t bits, ValueType type) {
  const auto add = [](auto& pool, auto value) {
    pool.emplace_back().fill(value);
    return static_cast<std::uint32_t>(pool.size() - 1);
  };
  const auto [known, is_new] = constants_.try_emplace({type.is_wide(), bits});
  if (is_new && type.is_wide()) {
    known->second = {Slot::wide_constant, add(function_.wide_constants, bits)};
  } else if (is_new) {
    known->second = {Slot::narrow_constant,
                     add(function_.narrow_constants, static_cast<std::uint32_t>(bits))};
  }
  return known->second;
}

std::uint64_t Assembler::integer(ptx::Tokens expression) const {
  const auto no_symbols = [](std::string_view) -> std::uint64_t { throw UnknownForm(); };
  return expression.empty() ? 0 : constant_bits(expression, wide_type, no_symbols);
}

Slot Assembler::symbol_address(std::string_view name, std::int64_t offset) {
  const std::optional<Symbol> symbol = find(name);
  if (!symbol) {
    const std::optional<Address> address = module_.address_of_symbol(name);
    require_form(address.has_value());
    return constant(*address + offset, wide_type);
  }
  if (symbol->kind == Symbol::Kind::shared) {
    const Slot address = temporary(narrow_type);
    emit({.step = step::shared_address,
          .immediate = offset,
          .detail = &module_.shared_declaration(*symbol->variable, source_)},
         {address});
    return address;
  }
  require_form(symbol->kind == Symbol::Kind::in_frame || symbol->kind == Symbol::Kind::parameter);
  const Slot address = temporary(wide_type);
  emit({.step =
            symbol->kind == Symbol::Kind::in_frame ? step::frame_address : step::parameter_address,
        .immediate = symbol->place + offset},
       {address});
  return address;
}

Slot Assembler::fit(Slot slot, ValueType type) {
  if (slot.is_wide() == type.is_wide()) {
    return slot;
  }
  const Slot fitted = temporary(type);
  emit(type.is_wide() ? "cvt.u64.u32" : "cvt.u32.u64", fitted, {slot});
  return fitted;
}

Slot Assembler::source(const ptx::Operand& operand, ValueType type) {
  const ptx::Token& first = operand.tokens.front();
  if (const std::optional<Slot> slot = find_register(operand)) {
    return fit(*slot, type);
  }
  if (first.is("!") && operand.tokens.size() == 2 && operand.tokens[1].is_word()) {
    const Slot negated = temporary(predicate_type);
    emit("not.pred", negated, {source({.tokens = operand.tokens.last(1)}, predicate_type)});
    return negated;
  }
  if (!first.is_word() || first.is("WARP_SZ")) {
    const auto no_symbols = [](std::string_view) -> std::uint64_t { throw UnknownForm(); };
    return constant(constant_bits(operand.tokens, type, no_symbols), type);
  }
  if (first.is(reserved_shared_register)) {
    const Slot address = temporary(narrow_type);
    emit({.step = step::shared_address, .detail = &reserved_shared}, {address});
    return fit(address, type);
  }
  if (const auto special = step::find_special_register(operand.text())) {
    const Slot value = temporary(type);
    emit({.step = step::read_special, .immediate = *special}, {value});
    return value;
  }
  const auto offset = static_cast<std::int64_t>(integer(operand.tokens.subspan(1)));
  return fit(symbol_address(first.text, offset), type);
}

Slot Assembler::result(const ptx::Operand& operand, ValueType type) {
  if (operand.tokens.front().is("_")) {
    return temporary(type);
  }
  const std::optional<Slot> slot = find_register(operand);
  require_form(slot && (slot->is_wide() || !type.is_wide()));
  if (slot->is_wide() == type.is_wide()) {
    return *slot;
  }
  widenings_.push_back({*slot, temporary(type), type.of == ValueType::Class::signed_integer});
  return widenings_.back().from;
}

Assembler::MemoryOperand Assembler::memory(const ptx::Operand& operand) {
  const std::optional<ptx::AddressParts> parts = operand.address_parts();
  require_form(parts.has_value());
  const auto offset = static_cast<std::int64_t>(integer(parts->offset));
  if (parts->base.empty()) {
    return {constant(0, wide_type), offset};
  }
  const std::optional<Slot> base = find_register({.tokens = operand.tokens.subspan(1, 1)});
  return {base ? *base : symbol_address(parts->base, 0), offset};
}

Slot Assembler::whole_address(const ptx::Operand& operand) {
  const auto [base, offset] = memory(operand);
  const Slot sum = temporary(wide_type);
  emit("add.u64", sum, {fit(base, wide_type), constant(offset, wide_type)});
  return sum;
}

std::optional<std::int64_t> Assembler::parameter_offset(const ptx::Operand& operand) const {
  const std::optional<ptx::AddressParts> parts = operand.address_parts();
  const std::optional<Symbol> symbol = parts ? find(parts->base) : std::nullopt;
  if (!symbol || symbol->kind != Symbol::Kind::parameter) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(symbol->place + integer(parts->offset));
}

FramePart Assembler::frame_part(const ptx::Operand& operand) const {
  const std::optional<Symbol> symbol = find(operand.text());
  require_form(symbol && symbol->kind == Symbol::Kind::in_frame);
  return {symbol->place, static_cast<std::uint32_t>(symbol->variable->size)};
}

void Assembler::emit(PtxInstruction instruction, const Slots& results, const Slots& sources) {
  instruction.operands = results;
  instruction.operands.insert(instruction.operands.end(), sources.begin(), sources.end());
  instruction.result_count = results.size();
  instruction.is_in_place = std::ranges::find_first_of(results, sources) != results.end();
  instruction.location = location;
  instruction.function = &source_;
  function_.code.push_back(std::move(instruction));
  if (!results.empty()) {
    for (const Widening& widening : std::exchange(widenings_, {})) {
      emit(widening.is_signed ? "cvt.s64.s32" : "cvt.u64.u32", widening.to, {widening.from});
    }
  }
}

void Assembler::emit(const Computation& computation, const Slots& results, const Slots& sources) {
  emit({.step = step::compute, .detail = &function_.computations.emplace_back(computation)},
       results, sources);
}

void Assembler::emit(std::string_view form, Slot result, const Slots& sources) {
  const Computation*& known = known_forms_[form];
  if (known == nullptr) {
    const std::string text =
        fmt::format("{} d{};", form, std::string_view(", a, b, c, e", 3 * sources.size()));
    const std::vector<ptx::Token> tokens = ptx::tokenize(text);
    ptx::Tokens rest = tokens;
    known =
        &function_.computations.emplace_back(find_computation(ptx::take_statement(rest)).value());
  }
  emit({.step = step::compute, .detail = known}, {result}, sources);
}

void Assembler::rewind(std::size_t size) {
  function_.code.resize(size);
  widenings_.clear();
}

}  // namespace warpdiff::detail::emu
