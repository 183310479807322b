#include "core/ptx/memory_uses.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

namespace warpdiff::detail::inline core::ptx {
namespace {

/// The numbers `constant + stride * n`. The default is any number at all.
struct Progression {
  std::int64_t constant = 0;
  std::int64_t stride = 1;

  /// Forgets numbers that are large enough for a product of two to overflow.
  static Progression of(std::int64_t constant, std::int64_t stride) {
    constexpr std::int64_t largest = std::int64_t{1} << 30;
    const bool fits = constant > -largest && constant < largest && stride < largest;
    return fits ? Progression{constant, stride} : Progression{};
  }

  Progression operator+(Progression other) const {
    return of(constant + other.constant, std::gcd(stride, other.stride));
  }

  Progression operator*(Progression other) const {
    return of(constant * other.constant,
              std::gcd(stride * other.stride,
                       std::gcd(stride * other.constant, constant * other.stride)));
  }

  bool operator==(const Progression&) const = default;
};

/// What a register may hold.
struct Holding {
  /// The places whose addresses it may come from.
  std::set<std::size_t> places;
  /// Some of `places` may be numbers, as in the sum of two 64-bit parameters.
  bool is_ambiguous = false;
  /// The number itself, or its offset from the places.
  Progression offset;

  bool operator==(const Holding&) const = default;
};

Holding merged(Holding first, const Holding& second) {
  first.places.insert(second.places.begin(), second.places.end());
  first.is_ambiguous = first.is_ambiguous || second.is_ambiguous;
  first.offset.stride = std::gcd(std::gcd(first.offset.stride, second.offset.stride),
                                 first.offset.constant - second.offset.constant);
  return first;
}

/// The value as an integer. A loaded value's offset is 0, but the value itself is unknown.
Progression as_number(const Holding& value) {
  return value.places.empty() ? value.offset : Progression{};
}

Holding added(const Holding& first, const Holding& second) {
  Holding sum = merged(first, second);
  const bool both_may_point = !first.places.empty() && !second.places.empty();
  sum.is_ambiguous = sum.is_ambiguous || both_may_point;
  sum.offset = both_may_point ? Progression{} : first.offset + second.offset;
  return sum;
}

/// The value of a decimal or hexadecimal literal, with any signs before it. No tokens give 0.
std::optional<std::int64_t> literal_value(Tokens tokens) {
  std::uint64_t sign = 1;
  for (; tokens.size() > 1 && tokens.front().is_any({"+", "-"}); tokens = tokens.subspan(1)) {
    sign = tokens.front().is("-") ? -sign : sign;
  }
  if (tokens.size() != 1) {
    return tokens.empty() ? std::optional<std::int64_t>(0) : std::nullopt;
  }
  std::string_view digits = tokens.front().text;
  const bool is_hex = digits.starts_with("0x");
  digits.remove_prefix(is_hex ? 2 : 0);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, is_hex ? 16 : 10);
  if (error != std::errc{} || end != digits.end() || (!is_hex && value != 0 && digits[0] == '0')) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(sign * value);
}

struct NumberType {
  std::string_view modifier;
  Scalar scalar;
  std::size_t size;
};

constexpr auto number_types = std::to_array<NumberType>({
    {".f16", Scalar::float16, 2},
    {".f16x2", Scalar::float16, 2},
    {".bf16", Scalar::bfloat16, 2},
    {".bf16x2", Scalar::bfloat16, 2},
    {".f32", Scalar::float32, 4},
    {".f32x2", Scalar::float32, 4},
    {".f64", Scalar::float64, 8},
    {".s16", Scalar::signed_integer, 2},
    {".s32", Scalar::signed_integer, 4},
    {".s64", Scalar::signed_integer, 8},
    {".u16", Scalar::unsigned_integer, 2},
    {".u32", Scalar::unsigned_integer, 4},
    {".u64", Scalar::unsigned_integer, 8},
});

/// For each type among the instruction's modifiers, its NumberType, or null if it says nothing
/// about the value. An instruction that only moves a value may call anything an integer.
std::vector<const NumberType*> types_of(const Statement& instruction) {
  const bool only_moves = instruction.opcode->is_any({"ld", "ldu", "st", "mov", "selp"});
  std::vector<const NumberType*> types;
  for (const Token& modifier : instruction.modifiers) {
    const auto* type = std::ranges::find(number_types, modifier.text, &NumberType::modifier);
    if (type != number_types.end() && (is_float(type->scalar) || !only_moves)) {
      types.push_back(type);
    } else if (type_size({&modifier, 1}) != 0 && !modifier.text.starts_with(".v")) {
      types.push_back(nullptr);
    }
  }
  return types;
}

bool is_memory_instruction(const Statement& instruction) {
  return instruction.opcode->is_any({"ld", "ldu", "st", "atom", "red"});
}

class UseFinder {
 public:
  UseFinder(const Module& module, const Function& entry) : module_(module) {
    for (const Variable& parameter : entry.parameters) {
      uses_.named[parameter.name] = declare_place(parameter.name);
    }
    for (const Statement& statement : entry.body) {
      read(statement);
    }
  }

  MemoryUses run() {
    for (Name& name : names_) {
      if (!name.is_set && !name.holding) {
        name.holding.emplace();  // A special register, such as %laneid.
      }
    }
    // The second round reaches what is computed from a register that has no first value.
    for (const bool waits : {true, false}) {
      while (propagate(waits)) {
      }
    }
    for (const Step& step : steps_) {
      record(step);
    }
    return std::move(uses_);
  }

 private:
  /// A register, or the name of a parameter or variable, which holds its address.
  struct Name {
    /// Absent until the analysis has reached an instruction that sets the register.
    std::optional<Holding> holding;
    bool is_set = false;
    std::size_t mentions = 0;
    /// Registers that are copied to one another form a tree, whose root has their type.
    std::size_t parent = 0;
    const NumberType* type = nullptr;
  };

  /// An operand: a name plus a constant, a constant, or something else that mentions `names`.
  struct Term {
    /// For a vector, each of its registers.
    std::vector<std::size_t> names;
    /// Absent if the operand is something else.
    std::optional<std::int64_t> constant;
  };

  enum class Effect { copy, choose, add, multiply, multiply_add, shift, mask, convert, other };

  struct Step {
    const Statement* statement;
    Effect effect;
    std::vector<Term> terms;
    bool has_result;
    /// For a load or an atomic of 64 bits, the first of the places that its results point to.
    std::optional<std::size_t> first_target;
  };

  std::size_t declare(std::string_view name) {
    ids_[name] = names_.size();
    names_.push_back({.parent = names_.size()});
    return names_.size() - 1;
  }

  std::size_t declare_place(std::string_view name) {
    const std::size_t id = declare(name);
    names_[id].holding = Holding{.places = {uses_.places.size()}, .offset = {0, 0}};
    uses_.places.emplace_back();
    return uses_.places.size() - 1;
  }

  std::size_t mention(std::string_view name) {
    if (!ids_.contains(name) && module_.find_variable(name) != nullptr) {
      uses_.named[name] = declare_place(name);
    }
    const auto known = ids_.find(name);
    const std::size_t id = known != ids_.end() ? known->second : declare(name);
    ++names_[id].mentions;
    return id;
  }

  Term read_term(const Operand& operand) {
    Tokens tokens = operand.tokens;
    if (operand.kind == Operand::Kind::address) {
      tokens = tokens.subspan(1, tokens.size() - 2);
    }
    Term term{.constant = literal_value(tokens.subspan(tokens.front().is_word() ? 1 : 0))};
    for (const Token& token : tokens) {
      if (token.is_word()) {
        term.names.push_back(mention(token.text));
      }
    }
    return term;
  }

  static Effect effect_of(const Statement& instruction) {
    struct Form {
      std::string_view opcode;
      std::size_t operands;
      Effect effect;
    };
    constexpr auto forms = std::to_array<Form>({{"mov", 2, Effect::copy},
                                                {"cvta", 2, Effect::copy},
                                                {"selp", 4, Effect::choose},
                                                {"add", 3, Effect::add},
                                                {"mul", 3, Effect::multiply},
                                                {"mad", 4, Effect::multiply_add},
                                                {"shl", 3, Effect::shift},
                                                {"and", 3, Effect::mask},
                                                {"cvt", 2, Effect::convert}});
    const auto* form = std::ranges::find(forms, instruction.opcode->text, &Form::opcode);
    const bool fits = form != forms.end() && form->operands == instruction.operands.size() &&
                      instruction.operands[0].kind == Operand::Kind::name &&
                      !instruction.has_modifier(".hi");
    return fits ? form->effect : Effect::other;
  }

  void read(const Statement& statement) {
    for (const Variable& variable : statement.declared) {
      if (variable.space != ".reg") {
        declare_place(variable.name);
      } else if (!variable.name.starts_with('%')) {
        declare(variable.name);  // Inline PTX uses one name for many registers.
      }
    }
    if (statement.opcode == nullptr || statement.operands.empty()) {
      return;
    }
    Step step{.statement = &statement,
              .effect = effect_of(statement),
              .has_result = statement.operands[0].kind != Operand::Kind::address &&
                            !statement.has_opcode("call")};
    for (const Operand& operand : statement.operands) {
      step.terms.push_back(read_term(operand));
    }
    if (step.has_result) {
      read_results(step);
    }
    find_types(step);
    steps_.push_back(std::move(step));
  }

  void read_results(Step& step) {
    const std::vector<std::size_t>& results = step.terms[0].names;
    for (const std::size_t result : results) {
      names_[result].is_set = true;
    }
    if (is_memory_instruction(*step.statement) &&
        type_size(step.statement->modifiers) == results.size() * sizeof(std::uint64_t)) {
      step.first_target = uses_.places.size();
      uses_.places.resize(uses_.places.size() + results.size());
    }
  }

  std::size_t root_of(std::size_t id) {
    while (names_[id].parent != id) {
      id = names_[id].parent = names_[names_[id].parent].parent;
    }
    return id;
  }

  void set_type(std::size_t id, const NumberType* type) {
    Name& root = names_[root_of(id)];
    // The maths library also works on a float's bits, so a float wins over an integer.
    if (root.type == nullptr ||
        (type != nullptr && is_float(type->scalar) && !is_float(root.type->scalar))) {
      root.type = type;
    }
  }

  /// Gives the registers of `second` the same type as those of `first`.
  void unite(const Term& first, const Term& second) {
    for (const std::size_t one : first.names) {
      for (const std::size_t other : second.names) {
        set_type(one, names_[root_of(other)].type);
        names_[root_of(other)].parent = root_of(one);
      }
    }
  }

  /// Newer versions of nvcc load, store and copy floats as plain bits. So a register gets its type
  /// from the instructions that compute with it, or with any copy of it.
  void find_types(const Step& step) {
    const Statement& statement = *step.statement;
    if (statement.opcode->is_any({"mov", "selp", "shfl"}) && step.terms.size() > 1) {
      unite(step.terms[0], step.terms[1]);
    }
    if (step.effect == Effect::choose) {
      unite(step.terms[0], step.terms[2]);
    }
    // A conversion's first type is its result's, and its second is its source's.
    const std::vector<const NumberType*> types = types_of(statement);
    const std::size_t typed_operands = types.size() <= 2 ? step.terms.size() : 1;
    for (std::size_t index = 0; index < typed_operands && !types.empty(); ++index) {
      if (statement.operands[index].kind != Operand::Kind::address) {
        for (const std::size_t id : step.terms[index].names) {
          set_type(id, index == 0 ? types.front() : types.back());
        }
      }
    }
  }

  [[nodiscard]] bool is_reached(const Term& term) const {
    return std::ranges::all_of(term.names,
                               [&](std::size_t id) { return names_[id].holding.has_value(); });
  }

  [[nodiscard]] Holding holding_of(const Term& term) const {
    if (!term.constant) {
      // Two halves may be packed into an address.
      return {.is_ambiguous = term.names.size() > 1};
    }
    const Holding constant{.offset = Progression::of(*term.constant, 0)};
    return term.names.empty() ? constant
                              : added(names_[term.names[0]].holding.value_or(Holding{}), constant);
  }

  [[nodiscard]] Holding result_of(const Step& step) const {
    const auto operand = [&](std::size_t index) { return holding_of(step.terms[index]); };
    const auto product = [&] {
      return Holding{.offset = as_number(operand(1)) * as_number(operand(2))};
    };
    // The number of a shift or a mask, or 0 if it is not a constant.
    const Term& last = step.terms.back();
    const std::int64_t bits = last.names.empty() ? last.constant.value_or(0) : 0;
    constexpr std::int64_t longest_shift = 20;
    switch (step.effect) {
      case Effect::copy:
        return operand(1);
      case Effect::choose:
        return merged(operand(1), operand(2));
      case Effect::add:
        return added(operand(1), operand(2));
      case Effect::multiply:
        return product();
      case Effect::multiply_add:
        return added(product(), operand(3));
      case Effect::shift:
        if (bits > 0 && bits <= longest_shift) {
          return {.offset = as_number(operand(1)) * Progression{std::int64_t{1} << bits, 0}};
        }
        return {};
      case Effect::mask: {
        // The result is a multiple of the mask's lowest bit.
        constexpr std::int64_t highest_bit = std::int64_t{1} << longest_shift;
        Holding masked = other_result(step);
        masked.offset = {0, bits == 0 ? 1 : std::gcd(bits % highest_bit, highest_bit)};
        return masked;
      }
      case Effect::convert:
        return {.offset = as_number(operand(1))};
      default:
        return other_result(step);
    }
  }

  /// An operation such as `sub` or `or` may turn an address into another address.
  [[nodiscard]] Holding other_result(const Step& step) const {
    Holding result;
    if (step.statement->opcode->is_any({"sub", "and", "or", "xor", "min", "max"})) {
      for (const Term& term : std::span(step.terms).subspan(1)) {
        result = merged(result, holding_of(term));
      }
    }
    result.is_ambiguous = result.is_ambiguous || !result.places.empty();
    return result;
  }

  /// Goes through the kernel once, and returns whether any register's holding changed. If `waits`,
  /// an instruction is skipped until the analysis has reached all of its operands.
  bool propagate(bool waits) {
    bool changed = false;
    for (const Step& step : steps_) {
      const bool is_load = is_memory_instruction(*step.statement);
      const auto reached = [&](const Term& term) { return is_reached(term); };
      // A register that is not reached yet counts as any number, which would lose its stride.
      if (!step.has_result || (waits && step.effect != Effect::other &&
                               !std::ranges::all_of(std::span(step.terms).subspan(1), reached))) {
        continue;
      }
      Holding result = is_load ? Holding{} : result_of(step);
      const std::vector<std::size_t>& results = step.terms[0].names;
      for (std::size_t index = 0; index < results.size(); ++index) {
        if (step.first_target) {
          result = {.places = {*step.first_target + index}, .offset = {0, 0}};
        }
        std::optional<Holding>& holding = names_[results[index]].holding;
        Holding next = holding ? merged(*holding, result) : result;
        changed = changed || holding != next;
        holding = std::move(next);
      }
    }
    return changed;
  }

  /// Whether result_of() or record_access() accounts for every use of an address in this operand.
  static bool is_followed(const Step& step, std::size_t operand) {
    if (!step.terms[operand].constant) {
      return false;
    }
    if (is_memory_instruction(*step.statement)) {
      return step.statement->operands[operand].kind == Operand::Kind::address;
    }
    return step.effect == Effect::copy || step.effect == Effect::choose ||
           step.effect == Effect::add || (step.effect == Effect::multiply_add && operand == 3) ||
           step.statement->has_opcode("setp");
  }

  void record(const Step& step) {
    for (std::size_t operand = step.has_result ? 1 : 0; operand < step.terms.size(); ++operand) {
      if (!is_followed(step, operand)) {
        record_escape(step.terms[operand]);
      } else if (is_memory_instruction(*step.statement)) {
        record_access(step, operand);
      } else if (step.statement->has_opcode("cvta")) {
        record_address(holding_of(step.terms[operand]));
      }
    }
  }

  void record_escape(const Term& term) {
    for (const std::size_t id : term.names) {
      for (const std::size_t place : holding_of({{id}, 0}).places) {
        uses_.places[place].escapes = true;
      }
    }
  }

  void record_address(const Holding& address) {
    for (const std::size_t place : address.places) {
      uses_.places[place].is_addressed |= !address.is_ambiguous;
    }
  }

  void record_access(const Step& step, std::size_t operand) {
    const Holding address = holding_of(step.terms[operand]);
    record_address(address);
    if (address.places.empty()) {
      return;
    }
    const std::vector<ScalarUse> scalars = scalars_of(step, address.offset);
    for (const std::size_t index : address.places) {
      Place& place = uses_.places[index];
      place.uses.insert(place.uses.end(), scalars.begin(), scalars.end());
      place.is_written |= !step.statement->opcode->is_any({"ld", "ldu"});
      place.escapes |= type_size(step.statement->modifiers) == 0;
    }
  }

  /// The scalars that a memory instruction touches, except those that are loaded and never used.
  std::vector<ScalarUse> scalars_of(const Step& step, Progression offset) {
    const Statement& statement = *step.statement;
    const std::size_t value = step.has_result ? 0 : step.terms.size() - 1;
    const Operand& operand = statement.operands[value];
    const std::size_t count = operand.kind == Operand::Kind::vector
                                  ? std::max<std::size_t>(operand.elements().size(), 1)
                                  : 1;
    const std::size_t bytes = type_size(statement.modifiers) / count;
    const std::vector<std::size_t>& registers = step.terms[value].names;
    const std::vector<const NumberType*> stated = types_of(statement);
    std::vector<ScalarUse> scalars;
    for (std::size_t index = 0; index < count; ++index) {
      const NumberType* type = stated.empty() ? nullptr : stated.front();
      const bool is_register = registers.size() == count;
      if (is_register && statement.has_opcode("ld") && names_[registers[index]].mentions == 1) {
        continue;
      }
      if (is_register && type == nullptr) {
        type = names_[root_of(registers[index])].type;
      }
      ScalarUse use{.stride = offset.stride, .size = bytes};
      if (type != nullptr && (type->size <= bytes || !is_float(type->scalar))) {
        // A register may hold several floats. An integer is often widened or narrowed instead.
        use.size = is_float(type->scalar) ? type->size : bytes;
        use.scalar = type->scalar;
      }
      if (step.first_target && is_register && !is_float(use.scalar)) {
        use.target = *step.first_target + index;
      }
      use.size = std::min(use.size, sizeof(std::uint64_t));
      for (std::size_t at = index * bytes; at < (index + 1) * bytes; at += use.size) {
        use.offset = offset.constant + static_cast<std::int64_t>(at);
        scalars.push_back(use);
      }
    }
    return scalars;
  }

  const Module& module_;
  MemoryUses uses_;
  std::unordered_map<std::string_view, std::size_t> ids_;
  std::vector<Name> names_;
  std::vector<Step> steps_;
};

}  // namespace

MemoryUses find_memory_uses(const Module& module, const Function& entry) {
  return UseFinder(module, entry).run();
}

}  // namespace warpdiff::detail::inline core::ptx
