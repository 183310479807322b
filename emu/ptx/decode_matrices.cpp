// Decodes the instructions in which a warp works on matrices. Their accesses to memory become
// ordinary loads and stores, and so have every check.

#include <algorithm>
#include <array>
#include <bit>
#include <sstream>
#include <string>

#include "emu/ptx/arithmetic/matrices.hpp"
#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/decoder_parts.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using arithmetic::Fragment;
using arithmetic::MatrixProduct;

/// The shape of an instruction, with each type that it names, in their order.
struct MatrixModifiers {
  static constexpr unsigned most_side = 256;

  explicit MatrixModifiers(const ptx::Statement& statement) {
    for (const ptx::Token& token : statement.modifiers) {
      const std::string text(token.text);
      const auto type = arithmetic::type_named(text.starts_with(".e") ? text + "x2" : text);
      std::array<unsigned, 3> sizes{};
      char letter = 0;
      if (text.starts_with(".m") && std::istringstream(text.substr(2)) >> sizes[0] >> letter >>
                                        sizes[1] >> letter >> sizes[2]) {
        require_form(std::ranges::min(sizes) != 0 && std::ranges::max(sizes) <= most_side);
        form.m = sizes[0];
        form.n = sizes[1];
        form.k = sizes[2];
      } else if (type != arithmetic::Type::none) {
        types.push_back(type);
      } else {
        require_form(token.is_any({".sync", ".aligned", ".row", ".col", ".satfinite", ".rn", ".mma",
                                   ".load", ".store", ".a", ".b", ".c", ".d", ".global", ".shared",
                                   ".shared::cta", ".mma_async"}));
      }
    }
    require_form(form.m != 0 && !types.empty());
  }

  MatrixProduct form;
  std::vector<arithmetic::Type> types;
};

ValueType register_type(const Fragment& fragment) {
  return fragment.bits() == 64 ? wide_type : narrow_type;
}

/// A `wmma` fragment may have more registers than it needs. Those repeat the first ones.
std::vector<ptx::Operand> registers_of(const Assembler& out, const ptx::Operand& operand,
                                       const Fragment& fragment) {
  std::vector<ptx::Operand> registers = out.flatten(operand);
  require_form(fragment.is_whole_tiles() && registers.size() >= fragment.registers() &&
               registers.size() <= step::most_matrix_registers);
  return registers;
}

/// The lanes meet, and must all be there. One instruction makes the accesses of them all, so if it
/// has any, it also orders memory as __syncwarp does.
void meet_whole_warp(Assembler& out, bool has_accesses) {
  out.emit({.step = step::gather_warp,
            .immediate = static_cast<std::int64_t>(has_accesses ? WarpOperation::sync
                                                                : WarpOperation::ballot)});
  out.emit({.step = step::require_whole_warp});
}

AccessForm matrix_access(const ptx::Statement& statement, unsigned bits, unsigned count = 1) {
  return {.space = statement.has_any_modifier({".shared", ".shared::cta"})
                       ? AccessForm::Space::shared
                       : AccessForm::Space::generic,
          .element = {ValueType::Class::unsigned_integer, static_cast<std::uint8_t>(bits)},
          .elements = static_cast<std::uint8_t>(count)};
}

/// The types are those of D, A, B and C.
void set_types(MatrixProduct& form, const std::vector<arithmetic::Type>& types) {
  using enum arithmetic::Type;
  require_form(types.size() == 4);
  form.d = types[0];
  form.a = types[1];
  form.b = types[2];
  form.c = types[3];
  const auto is_among = [](arithmetic::Type type, std::initializer_list<arithmetic::Type> all) {
    return std::ranges::count(all, type) != 0;
  };
  for (const auto& [factor, sum] : {std::pair(form.a, form.c), std::pair(form.b, form.d)}) {
    require_form(
        (sum == s32 && is_among(factor, {s4, u4, s8, u8})) || (sum == f64 && factor == f64) ||
        (is_among(sum, {f16, f32}) && is_among(factor, {f16, bf16, tf32, e4m3x2, e5m2x2})));
  }
  require_form(form.left().bits() == form.right().bits() && (form.d == s32 || !form.saturates));
}

void decode_product(Assembler& out, const ptx::Statement& statement) {
  using enum arithmetic::Type;
  auto [form, types] = MatrixModifiers(statement);
  form.of = statement.has_opcode("wmma") ? MatrixProduct::Of::wmma : MatrixProduct::Of::mma;
  form.saturates = statement.has_modifier(".satfinite");
  if (form.of == MatrixProduct::Of::wmma && types.size() == 2) {
    types = {types[0], f16, f16, types[1]};
  }
  set_types(form, types);
  meet_whole_warp(out, /*has_accesses=*/false);
  Slots sources;
  std::size_t position = 0;
  for (const Fragment& fragment : {form.left(), form.right(), form.addend()}) {
    const auto registers = registers_of(out, operand_at(statement, ++position), fragment);
    for (const ptx::Operand& each : std::span(registers).first(fragment.registers())) {
      sources.push_back(out.source(each, register_type(fragment)));
    }
  }
  out.emit({.step = step::multiply_matrices,
            .moved_count = static_cast<std::uint8_t>(sources.size()),
            .detail = out.keep(form)},
           {}, sources);
  Slots results;
  for (const ptx::Operand& each : registers_of(out, statement.operands[0], form.result())) {
    results.push_back(out.result(each, register_type(form.result())));
  }
  out.emit({.step = step::take_matrix}, results);
}

/// The operands are D, A, B, whether to add D, and for floats whether to negate A and B. For 16-bit
/// floats, whether to transpose each of the two that lies in shared memory follows.
void decode_group_product(Assembler& out, const ptx::Statement& statement) {
  auto [form, types] = MatrixModifiers(statement);
  form.of = MatrixProduct::Of::wgmma;
  form.saturates = statement.has_modifier(".satfinite");
  types.push_back(types.front());
  set_types(form, types);
  require_form(form.m == 64 && form.n % 8 == 0 && form.k * form.left().bits() == 256 &&
               form.left().bits() >= 8 && form.d != arithmetic::Type::f64);
  form.m /= warps_per_group;
  const auto flag_at = [&](std::size_t index, std::uint64_t wanted) {
    return index < statement.operands.size() &&
           out.integer(statement.operands[index].tokens) == wanted;
  };
  const ptx::Operand& left = operand_at(statement, 1);
  const bool is_in_registers = left.kind == ptx::Operand::Kind::vector;
  const step::GroupProduct product{
      form,
      is_in_registers,
      {flag_at(4, -1), flag_at(5, -1)},
      {!is_in_registers && flag_at(6, 1), flag_at(is_in_registers ? 6 : 7, 1)}};
  meet_whole_warp(out, /*has_accesses=*/true);
  Slots sources{out.source(operand_at(statement, 3), predicate_type),
                out.source(statement.operands[2], wide_type)};
  for (const ptx::Operand& each : out.flatten(left)) {
    sources.push_back(out.source(each, is_in_registers ? narrow_type : wide_type));
  }
  Slots sums;
  for (const ptx::Operand& each : out.flatten(statement.operands[0])) {
    sums.push_back(out.result(each, narrow_type));
  }
  require_form(sums.size() == form.result().registers() &&
               sources.size() == (is_in_registers ? 6 : 3));
  sources.insert(sources.end(), sums.begin(), sums.end());
  out.emit({.step = step::start_product,
            .moved_count = static_cast<std::uint8_t>(sums.size() + (is_in_registers ? 4 : 0)),
            .detail = out.keep(product)},
           {}, sources);
  out.emit({.step = step::take_accumulators}, sums);
}

void decode_wgmma(Assembler& out, const ptx::Statement& statement) {
  if (statement.has_modifier(".mma_async")) {
    decode_group_product(out, statement);
    return;
  }
  const auto run = by_modifier<Step>(statement, {{".fence", step::fence_products},
                                                 {".commit_group", step::commit_products},
                                                 {".wait_group", step::finish_products}});
  require_form(run.has_value());
  meet_whole_warp(out, /*has_accesses=*/false);
  out.emit({.step = run.value_or(nullptr), .immediate = pending_groups(out, statement)});
}

/// The accesses by which a lane loads or stores its part of a `wmma` fragment.
class FragmentAccess {
 public:
  FragmentAccess(Assembler& out, const ptx::Statement& statement, const Fragment& fragment,
                 const ptx::Operand& address)
      : out_(out),
        fragment_(fragment),
        is_by_rows_(statement.has_modifier(".row") != (fragment.role == Fragment::Role::b)),
        access_(matrix_access(statement, fragment.bits() * fragment.per_register() / parts())),
        stride_(statement.operands.size() > 2
                    ? out.source(statement.operands[2], narrow_type)
                    : number(out, is_by_rows_ ? fragment.columns : fragment.rows)),
        first_(first_of_lane(out.whole_address(address))) {}

  Slot load(unsigned index) {
    Slot whole = number(out_, 0);
    for (unsigned part = 0; part < parts(); ++part) {
      const auto [base, offset] = address_of_part(index, part);
      const Slot value = out_.temporary(register_type(fragment_));
      out_.emit({.step = step::load, .immediate = offset, .access = access_}, {value}, {base});
      whole = part == 0 ? value
                        : computed(out_, "bfi.b32",
                                   {value, whole, shift_of(part), number(out_, fragment_.bits())});
    }
    return whole;
  }

  void store(unsigned index, Slot whole) {
    for (unsigned part = 0; part < parts(); ++part) {
      const auto [base, offset] = address_of_part(index, part);
      const Slot value = part == 0 ? whole : computed(out_, "shr.u32", {whole, shift_of(part)});
      out_.emit({.step = step::store, .moved_count = 1, .immediate = offset, .access = access_}, {},
                {base, value});
    }
  }

 private:
  /// How many accesses one register takes.
  [[nodiscard]] unsigned parts() const { return is_by_rows_ ? 1 : fragment_.per_register(); }
  [[nodiscard]] std::uint64_t bytes(unsigned elements) const {
    return std::uint64_t{elements} * fragment_.bits() / 8;
  }
  Slot shift_of(unsigned part) { return number(out_, 8 * bytes(part)); }

  Slot first_of_lane(Slot base) {
    const Slot lane = lane_number(out_);
    const Slot row = computed(out_, "shr.u32", {lane, number(out_, 2)});
    const Slot quarter = computed(out_, "and.b32", {lane, number(out_, 3)});
    const Slot column = computed(out_, "mul.lo.u32", {quarter, number(out_, fragment_.run())});
    const Slot index = computed(out_, "mad.lo.u32",
                                {is_by_rows_ ? row : column, stride_, is_by_rows_ ? column : row});
    return computed(out_, "mad.wide.u32", {index, number(out_, bytes(1)), base}, wide_type);
  }

  Assembler::MemoryOperand address_of_part(unsigned index, unsigned part) {
    const auto [row, column] = fragment_.place_of(index * fragment_.per_register() + part);
    const Slot lines = number(out_, bytes(is_by_rows_ ? row : column));
    return {computed(out_, "mad.wide.u32", {stride_, lines, first_}, wide_type),
            static_cast<std::int64_t>(bytes(is_by_rows_ ? column : row))};
  }

  Assembler& out_;
  Fragment fragment_;
  /// The fragment's rows are contiguous in memory.
  bool is_by_rows_;
  AccessForm access_;
  Slot stride_;
  Slot first_;
};

void decode_wmma(Assembler& out, const ptx::Statement& statement) {
  if (statement.has_modifier(".mma")) {
    decode_product(out, statement);
    return;
  }
  auto [form, types] = MatrixModifiers(statement);
  form.a = form.b = form.c = types.front();
  const Fragment fragment =
      by_modifier<Fragment>(statement, {{".a", form.left()}, {".b", form.right()}})
          .value_or(form.addend());
  require_form(fragment.bits() >= 8);
  const bool is_store = statement.has_modifier(".store");
  const auto registers = registers_of(out, operand_at(statement, is_store ? 1 : 0), fragment);
  const ValueType type = register_type(fragment);
  meet_whole_warp(out, /*has_accesses=*/true);
  FragmentAccess access(out, statement, fragment, operand_at(statement, is_store ? 0 : 1));
  Slots loaded;
  for (unsigned index = 0; index < fragment.registers(); ++index) {
    if (is_store) {
      access.store(index, out.source(registers[index], type));
    } else {
      loaded.push_back(access.load(index));
    }
  }
  for (std::size_t index = 0; !is_store && index < registers.size(); ++index) {
    out.emit(type.is_wide() ? "mov.b64" : "mov.b32", out.result(registers[index], type),
             {loaded[index % loaded.size()]});
  }
  meet_whole_warp(out, /*has_accesses=*/true);
}

/// Each of the first lanes loads or stores one row of 16 bytes. The other lanes' addresses are
/// unused.
void access_rows(Assembler& out, const ptx::Statement& statement, unsigned count, Slots row) {
  const bool is_store = statement.has_opcode("stmatrix");
  const auto [base, offset] = out.memory(operand_at(statement, is_store ? 0 : 1));
  const Slot rest =
      computed(out, "div.u32", {lane_number(out), number(out, std::uint64_t{8} * count)});
  const std::uint32_t after = out.new_label();
  out.emit(
      {.step = step::branch, .flow = PtxInstruction::Flow::branch, .target = after, .immediate = 1},
      {}, {computed(out, "min.u32", {rest, number(out, 1)})});
  const AccessForm access = matrix_access(statement, 32, 4);
  if (is_store) {
    row.insert(row.begin(), base);
    out.emit({.step = step::store, .moved_count = 4, .immediate = offset, .access = access}, {},
             row);
  } else {
    out.emit({.step = step::load, .immediate = offset, .access = access}, row, {base});
  }
  out.place_label(after);
  meet_whole_warp(out, /*has_accesses=*/true);
}

/// ldmatrix, stmatrix and movmatrix.
void decode_move(Assembler& out, const ptx::Statement& statement) {
  require_form(statement.has_modifier(".m8n8") && statement.has_modifier(".b16"));
  const step::MatrixMove move{
      .count = by_modifier<unsigned>(statement, {{".x2", 2}, {".x4", 4}}).value_or(1),
      .is_from_rows = statement.has_opcode("ldmatrix"),
      .is_to_rows = statement.has_opcode("stmatrix"),
      .transposes = statement.has_modifier(".trans")};
  meet_whole_warp(out, move.is_from_rows || move.is_to_rows);
  Slots row;
  while (row.size() < 4) {
    row.push_back(computed(out, "mov.b32", {number(out, 0)}));
  }
  const auto fragments = [&](std::size_t position,
                             Slot (Assembler::*slot_of)(const ptx::Operand&, ValueType)) {
    Slots slots;
    for (const ptx::Operand& each : out.flatten(operand_at(statement, position))) {
      slots.push_back((out.*slot_of)(each, narrow_type));
    }
    require_form(slots.size() == move.count);
    return slots;
  };
  if (move.is_from_rows) {
    access_rows(out, statement, move.count, row);
  }
  const Slots sources = move.is_from_rows ? row : fragments(1, &Assembler::source);
  out.emit({.step = step::move_matrices,
            .moved_count = static_cast<std::uint8_t>(sources.size()),
            .immediate = std::bit_cast<std::int64_t>(move)},
           {}, sources);
  out.emit({.step = step::take_matrix}, move.is_to_rows ? row : fragments(0, &Assembler::result));
  if (move.is_to_rows) {
    access_rows(out, statement, move.count, row);
  }
}

}  // namespace

DecodeFunction find_matrix_decoder(std::string_view opcode) {
  static const std::unordered_map<std::string_view, DecodeFunction> decoders{
      {"mma", decode_product},   {"wmma", decode_wmma},   {"ldmatrix", decode_move},
      {"stmatrix", decode_move}, {"wgmma", decode_wgmma}, {"movmatrix", decode_move},
  };
  const auto found = decoders.find(opcode);
  return found != decoders.end() ? found->second : nullptr;
}

}  // namespace warpdiff::detail::emu
