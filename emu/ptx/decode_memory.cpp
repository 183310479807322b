// Decodes the instructions that access memory or convert addresses.

#include <algorithm>
#include <utility>

#include "emu/ptx/constants.hpp"
#include "emu/ptx/decoder_parts.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using ptx::Statement;

bool is_shared(const Statement& statement) {
  // A block that is in no larger cluster is a cluster of its own.
  return statement.has_any_modifier({".shared", ".shared::cta", ".shared::cluster"});
}

bool is_parameter(const Statement& statement) {
  return statement.has_any_modifier({".param", ".param::entry", ".param::func"});
}

Scope scope_of(const Statement& statement) {
  if (statement.has_any_modifier({".cta", ".cluster"})) {
    return Scope::block;
  }
  return statement.has_modifier(".sys") ? Scope::system : Scope::device;
}

/// `is_atomic` makes the access atomic even if it states no memory order.
AccessForm access_form_of(const Statement& statement, AtomicKind kind, bool is_atomic = false) {
  using enum MemoryOrder;
  AccessForm form{.element = scalar_type_of(statement.modifiers),
                  .is_volatile = statement.has_modifier(".volatile"),
                  .is_non_coherent = statement.has_modifier(".nc"),
                  .is_own = statement.has_modifier(".local") || is_parameter(statement)};
  const std::size_t bytes = ptx::type_size(statement.modifiers);
  form.element.bits = std::min(form.element.bits, wide_type.bits);
  require_form(form.element_bytes() != 0 && bytes <= 32 && bytes <= 8 * form.element_bytes());
  form.elements = bytes / form.element_bytes();
  if (is_shared(statement)) {
    form.space = AccessForm::Space::shared;
  } else if (statement.has_modifier(".local")) {
    form.space = AccessForm::Space::local;
  }
  const auto order = by_modifier<MemoryOrder>(statement, {{".relaxed", relaxed},
                                                          {".acquire", acquire},
                                                          {".release", release},
                                                          {".acq_rel", acquire_release}});
  if (order || is_atomic) {
    const std::size_t unit = is_atomic ? form.element_bytes() : std::min<std::size_t>(bytes, 8);
    form.atomic = {kind, static_cast<std::uint8_t>(unit), scope_of(statement),
                   order.value_or(relaxed)};
  }
  // These forms also complete an mbarrier's transaction.
  require_form(!statement.has_any_modifier({".async", ".bulk"}));
  return form;
}

Slots element_sources(Assembler& out, const ptx::Operand& operand, const AccessForm& form,
                      Slots slots) {
  const std::vector<ptx::Operand> elements = out.flatten(operand);
  require_form(elements.size() == form.elements);
  for (const ptx::Operand& element : elements) {
    slots.push_back(out.source(element, form.element));
  }
  return slots;
}

Slots element_results(Assembler& out, const ptx::Operand& operand, const AccessForm& form) {
  Slots slots;
  for (const ptx::Operand& element : out.flatten(operand)) {
    slots.push_back(out.result(element, form.element));
  }
  require_form(slots.size() == form.elements);
  return slots;
}

void decode_load(Assembler& out, const Statement& statement) {
  const AccessForm form = access_form_of(statement, AtomicKind::load);
  if (const auto offset = out.parameter_offset(operand_at(statement, 1))) {
    require_form(*offset >= 0 && *offset + form.bytes() <= out.parameter_bytes());
    out.emit({.step = step::load_parameter, .immediate = *offset, .access = form},
             element_results(out, statement.operands[0], form));
    return;
  }
  const auto [base, offset] = out.memory(statement.operands[1]);
  out.emit({.step = step::load, .immediate = offset, .access = form},
           element_results(out, statement.operands[0], form), {base});
}

void decode_store(Assembler& out, const Statement& statement) {
  const AccessForm form = access_form_of(statement, AtomicKind::store);
  const auto [base, offset] = out.memory(operand_at(statement, 0));
  out.emit({.step = step::store, .moved_count = form.elements, .immediate = offset, .access = form},
           {}, element_sources(out, operand_at(statement, 1), form, {base}));
}

void decode_atomic(Assembler& out, const Statement& statement) {
  const bool is_swap = statement.has_modifier(".cas");
  AccessForm form =
      access_form_of(statement, is_swap ? AtomicKind::compare_exchange : AtomicKind::update, true);
  form.atomic.is_exchange = statement.has_modifier(".exch");
  form.update = find_atomic_function(statement);
  require_form(form.update != nullptr && !statement.has_modifier(".b128"));
  const std::size_t address = statement.has_opcode("atom") ? 1 : 0;
  const auto [base, offset] = out.memory(operand_at(statement, address));
  Slots sources = element_sources(out, operand_at(statement, address + 1), form, {base});
  if (is_swap) {
    sources.push_back(out.source(operand_at(statement, address + 2), form.element));
  }
  const bool has_results = address == 1 && !statement.operands[0].tokens.front().is("_");
  out.emit({.step = step::update_atomically, .immediate = offset, .access = form},
           has_results ? element_results(out, statement.operands[0], form) : Slots(), sources);
}

void decode_copy(Assembler& out, const Statement& statement) {
  require_form(!statement.has_any_modifier({".bulk", ".mbarrier"}));
  if (statement.has_any_modifier({".commit_group", ".wait_all"})) {
    out.emit({.step = step::commit_copies});
  }
  if (statement.has_any_modifier({".wait_group", ".wait_all"})) {
    const std::uint64_t pending =
        statement.operands.empty() ? 0 : out.integer(statement.operands[0].tokens);
    out.emit({.step = step::finish_copies, .immediate = static_cast<std::int64_t>(pending)});
  }
  if (!statement.has_any_modifier({".ca", ".cg"})) {
    require_form(statement.has_any_modifier({".commit_group", ".wait_group", ".wait_all"}));
    return;
  }
  const std::uint64_t bytes = out.integer(operand_at(statement, 2).tokens);
  require_form(bytes == 4 || bytes == 8 || bytes == 16);
  const std::size_t hints = statement.has_modifier(".L2::cache_hint") ? 1 : 0;
  const ptx::Operand& size = statement.operands[statement.operands.size() > 3 + hints ? 3 : 2];
  // A predicate in place of the size says that nothing is read.
  Slot read_bytes = out.source(size, narrow_type);
  if (out.is_predicate(size)) {
    const Slot is_ignored = std::exchange(read_bytes, out.temporary(narrow_type));
    out.emit("selp.b32", read_bytes,
             {out.constant(0, narrow_type), out.constant(bytes, narrow_type), is_ignored});
  }
  out.emit({.step = step::start_copy,
            .access = {.element = narrow_type, .elements = static_cast<std::uint8_t>(bytes / 4)}},
           {},
           {out.whole_address(statement.operands[0]), out.whole_address(statement.operands[1]),
            read_bytes});
}

void decode_fence(Assembler& out, const Statement& statement) {
  // A proxy fence only orders asynchronous instructions, which are reported as unsupported.
  if (!statement.has_any_modifier({".proxy", ".mbarrier_init"})) {
    out.emit({.step = step::fence, .immediate = static_cast<std::int64_t>(scope_of(statement))});
  }
}

/// Only shared memory has addresses of its own. The other spaces use generic addresses.
void decode_convert_address(Assembler& out, const Statement& statement) {
  const ValueType type = scalar_type_of(statement.modifiers);
  require_form(type.is_wide());
  const Slot address = out.source(operand_at(statement, 1), type);
  if (!is_shared(statement)) {
    out.emit("mov.b64", out.result(statement.operands[0], type), {address});
    return;
  }
  const Slot window = out.temporary(type);
  out.emit({.step = step::shared_window}, {window});
  out.emit(statement.has_modifier(".to") ? "sub.u64" : "add.u64",
           out.result(statement.operands[0], type), {address, window});
}

void decode_test_space(Assembler& out, const Statement& statement) {
  using enum step::AddressSpace;
  auto space = by_modifier<step::AddressSpace>(
      statement, {{".global", global}, {".local", local}, {".const", constant}});
  if (is_shared(statement) || is_parameter(statement)) {
    space = is_shared(statement) ? shared : parameter;
  }
  const Slot address = out.source(operand_at(statement, 1), wide_type);
  out.emit({.step = step::is_in_space, .immediate = as_immediate(space)},
           {out.result(statement.operands[0], predicate_type)}, {address});
}

void decode_create_policy(Assembler& out, const Statement& statement) {
  out.emit("mov.b64", out.result(operand_at(statement, 0), wide_type),
           {out.constant(0, wide_type)});
}

}  // namespace

DecodeFunction find_memory_decoder(std::string_view opcode) {
  static const std::unordered_map<std::string_view, DecodeFunction> decoders{
      {"ld", decode_load},
      {"ldu", decode_load},
      {"st", decode_store},
      {"atom", decode_atomic},
      {"red", decode_atomic},
      {"cp", decode_copy},
      {"fence", decode_fence},
      {"membar", decode_fence},
      {"cvta", decode_convert_address},
      {"isspacep", decode_test_space},
      {"createpolicy", decode_create_policy},
  };
  const auto found = decoders.find(opcode);
  return found != decoders.end() ? found->second : nullptr;
}

}  // namespace warpdiff::detail::emu
