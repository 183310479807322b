// Decodes the instructions that access memory or convert addresses.

#include <algorithm>
#include <utility>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/constants.hpp"
#include "emu/ptx/decoder_parts.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using ptx::Statement;

bool is_parameter(const Statement& statement) {
  return statement.has_any_modifier({".param", ".param::entry", ".param::func"});
}

Scope scope_of(const Statement& statement) {
  return by_modifier<Scope>(
             statement,
             {{".cta", Scope::block}, {".cluster", Scope::cluster}, {".sys", Scope::system}})
      .value_or(Scope::device);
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

void decode_fence(Assembler& out, const Statement& statement) {
  if (!statement.has_modifier(".proxy")) {
    out.emit({.step = statement.has_modifier(".mbarrier_init") ? step::fence_initialisations
                                                               : step::fence,
              .immediate = static_cast<std::int64_t>(scope_of(statement))});
  } else if (statement.has_modifier(".async")) {
    const int spaces = statement.has_modifier(".global") ? 2 : 3;
    out.emit({.step = step::fence_proxy, .immediate = is_shared(statement) ? 1 : spaces});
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
  auto space = by_modifier<step::AddressSpace>(statement, {{".global", global},
                                                           {".local", local},
                                                           {".const", constant},
                                                           {".shared::cluster", cluster}});
  if (!space && (is_shared(statement) || is_parameter(statement))) {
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

AccessForm access_form_of(const Statement& statement, AtomicKind kind, bool is_atomic) {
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
  require_form(!statement.has_modifier(".bulk"));
  return form;
}

DecodeFunction find_memory_decoder(std::string_view opcode) {
  static const std::unordered_map<std::string_view, DecodeFunction> decoders{
      {"ld", decode_load},
      {"ldu", decode_load},
      {"st", decode_store},
      {"atom", decode_atomic},
      {"red", decode_atomic},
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
