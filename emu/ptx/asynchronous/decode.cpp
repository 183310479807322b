// Decodes asynchronous copies, mbarriers and the instructions of clusters.

#include <algorithm>
#include <utility>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/constants.hpp"
#include "emu/ptx/decoder_parts.hpp"

namespace warpdiff::detail::emu {
namespace {

using ptx::Statement;

constexpr std::string_view with_mbarrier = ".mbarrier::complete_tx::bytes";

Slot generic_address(Assembler& out, const ptx::Operand& operand, bool is_in_shared) {
  const Slot address = out.whole_address(operand);
  if (!is_in_shared) {
    return address;
  }
  const Slot window = out.temporary(wide_type);
  out.emit({.step = step::shared_window}, {window});
  const Slot offset =
      computed(out, "and.b64", {address, out.constant(UINT32_MAX, wide_type)}, wide_type);
  return computed(out, "add.u64", {window, offset}, wide_type);
}

void emit_arrival(Assembler& out, Slot token, const Slots& sources, std::int64_t flags = 0) {
  out.emit({.step = step::arrive_at_mbarrier, .immediate = flags}, {token}, sources);
}

void decode_mbarrier(Assembler& out, const Statement& statement) {
  const auto address_at = [&](std::size_t index) {
    return generic_address(out, operand_at(statement, index), is_shared(statement));
  };
  const auto number_at = [&](std::size_t index) {
    return out.source(operand_at(statement, index), narrow_type);
  };
  const std::int64_t flags = (statement.has_modifier(".relaxed") ? step::is_relaxed : 0) |
                             (statement.has_modifier(".arrive_drop") ? step::drops : 0);
  if (statement.has_modifier(".init")) {
    out.emit({.step = step::initialise_mbarrier}, {}, {address_at(0), number_at(1)});
  } else if (statement.has_any_modifier({".arrive", ".arrive_drop"})) {
    const Slot last = statement.operands.size() > 2 ? number_at(2) : number(out, 1);
    const Slots sources = statement.has_modifier(".expect_tx")
                              ? Slots{address_at(1), number(out, 1), last}
                              : Slots{address_at(1), last, number(out, 0)};
    emit_arrival(out, out.result(statement.operands[0], wide_type), sources, flags);
  } else if (statement.has_any_modifier({".expect_tx", ".complete_tx"})) {
    const Slot bytes = statement.has_modifier(".expect_tx")
                           ? number_at(1)
                           : computed(out, "neg.s32", {number_at(1)});
    emit_arrival(out, out.temporary(wide_type), {address_at(0), number(out, 0), bytes},
                 step::is_relaxed);
  } else if (statement.has_any_modifier({".test_wait", ".try_wait"})) {
    const Slots sources{address_at(1), computed(out, "and.b32", {number_at(2), number(out, 1)})};
    out.emit({.step = step::test_mbarrier, .immediate = flags},
             {out.result(statement.operands[0], predicate_type)}, sources);
  } else if (statement.has_modifier(".pending_count")) {
    const Slot token = number_at(1);
    out.emit("shr.u32", out.result(statement.operands[0], narrow_type), {token, number(out, 1)});
  } else {
    // This is not checked as a write, since cuda::pipeline does it without synchronising.
    require_form(statement.has_modifier(".inval"));
  }
}

void decode_small_copy(Assembler& out, const Statement& statement) {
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
           {generic_address(out, statement.operands[0], true),
            out.whole_address(statement.operands[1]), read_bytes});
}

void decode_copy(Assembler& out, const Statement& statement) {
  if (statement.has_any_modifier({".ca", ".cg"})) {
    decode_small_copy(out, statement);
    return;
  }
  if (statement.has_modifier(".mbarrier")) {
    // The arrival comes when the copies are done. Without .noinc, it has also raised the count.
    const Slot address = generic_address(out, operand_at(statement, 0), is_shared(statement));
    out.emit({.step = step::track_copies}, {}, {address});
    emit_arrival(out, out.temporary(wide_type),
                 {address, number(out, statement.has_modifier(".noinc") ? 1 : 0), number(out, 0)});
    return;
  }
  require_form(statement.has_any_modifier({".commit_group", ".wait_group", ".wait_all"}));
  if (!statement.has_modifier(".wait_group")) {
    out.emit({.step = step::commit_copies});
  }
  if (!statement.has_modifier(".commit_group")) {
    out.emit({.step = step::finish_copies, .immediate = pending_groups(out, statement)});
  }
}

step::BulkCopy bulk_form_of(const Statement& statement) {
  step::BulkCopy form{.has_mbarrier = statement.has_modifier(with_mbarrier),
                      .is_multicast = statement.has_modifier(".multicast::cluster")};
  for (const ptx::Token& token : statement.modifiers) {
    if (token.is_any({".1d", ".2d", ".3d", ".4d", ".5d"})) {
      form.rank = token.text[1] - '0';
    } else if (token.is_any({".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor"}) ||
               ptx::type_size({&token, 1}) != 0) {
      form.reduction += token.text;
    } else {
      require_form(
          token.is_any({".async", ".bulk", ".reduce", ".tensor", ".tile", ".global", ".shared",
                        ".shared::cta", ".shared::cluster", with_mbarrier, ".bulk_group",
                        ".multicast::cluster", ".L2::cache_hint", ".noftz", ".cta_group::1"}));
    }
  }
  return form;
}

/// The operands are the destination, the source, the size unless a tensor takes part, and then the
/// mbarrier and the mask of blocks if there are any.
void decode_bulk_transfer(Assembler& out, const Statement& statement) {
  const step::BulkCopy form = bulk_form_of(statement);
  Slots extent;
  const auto address_at = [&](std::size_t index, bool is_in_shared) {
    const std::vector<ptx::Operand> parts = operand_at(statement, index).elements();
    if (parts.size() != 2) {
      return generic_address(out, statement.operands[index], is_in_shared);
    }
    for (const ptx::Operand& coordinate : out.flatten(parts[1])) {
      extent.push_back(out.source(coordinate, narrow_type));
    }
    return out.source(parts[0], wide_type);
  };
  const bool is_from_global = form.has_mbarrier && statement.has_modifier(".global");
  Slots sources{address_at(0, form.has_mbarrier), address_at(1, !is_from_global)};
  require_form(extent.size() == form.rank);
  std::size_t next = 2;
  if (form.rank == 0) {
    extent = {out.source(operand_at(statement, next++), narrow_type)};
  }
  sources.push_back(form.has_mbarrier ? generic_address(out, operand_at(statement, next), true)
                                      : number(out, 0));
  sources.push_back(form.is_multicast ? out.source(operand_at(statement, next + 1), narrow_type)
                                      : number(out, 0));
  sources.insert(sources.end(), extent.begin(), extent.end());
  out.emit({.step = step::copy_in_bulk, .detail = out.keep(form)}, {}, sources);
}

void decode_bulk_copy(Assembler& out, const Statement& statement) {
  if (statement.has_modifier(".commit_group")) {
    out.emit({.step = step::commit_bulk_stores});
  } else if (statement.has_modifier(".wait_group")) {
    out.emit({.step = statement.has_modifier(".read") ? step::finish_bulk_sources
                                                      : step::finish_bulk_stores,
              .immediate = pending_groups(out, statement)});
  } else if (!statement.has_modifier(".prefetch")) {
    decode_bulk_transfer(out, statement);
  }
}

/// st.async and red.async.
void decode_async_store(Assembler& out, const Statement& statement) {
  const bool reduces = statement.has_opcode("red");
  AccessForm form =
      access_form_of(statement, reduces ? AtomicKind::update : AtomicKind::store, reduces);
  form.update = find_atomic_function(statement);
  require_form(statement.has_modifier(with_mbarrier) && reduces == (form.update != nullptr) &&
               form.bytes() <= 16);
  Slots sources{generic_address(out, operand_at(statement, 0), is_shared(statement)),
                generic_address(out, operand_at(statement, 2), is_shared(statement))};
  for (const ptx::Operand& element : out.flatten(statement.operands[1])) {
    sources.push_back(out.source(element, form.element));
  }
  require_form(sources.size() == 2U + form.elements);
  out.emit({.step = step::store_with_mbarrier, .access = form}, {}, sources);
}

void decode_cluster_barrier(Assembler& out, const Statement& statement) {
  out.emit({.step = statement.has_modifier(".wait") ? step::wait_at_cluster_barrier
                                                    : step::arrive_at_cluster_barrier,
            .immediate = statement.has_modifier(".relaxed") ? 1 : 0});
}

/// mapa and getctarank.
void decode_cluster_address(Assembler& out, const Statement& statement) {
  const ValueType type = scalar_type_of(statement.modifiers);
  const bool maps = statement.has_opcode("mapa");
  Slots sources{out.source(operand_at(statement, 1), type)};
  if (maps) {
    sources.push_back(out.source(operand_at(statement, 2), narrow_type));
  }
  out.emit({.step = maps ? step::map_to_block : step::find_block_rank,
            .immediate = is_shared(statement) ? 0 : 1},
           {out.result(statement.operands[0], maps ? type : narrow_type)}, sources);
}

}  // namespace

DecodeFunction find_async_decoder(const Statement& statement) {
  const ptx::Token& opcode = *statement.opcode;
  if (opcode.is("cp")) {
    return statement.has_modifier(".bulk") ? decode_bulk_copy : decode_copy;
  }
  if (opcode.is_any({"st", "red"}) && statement.has_modifier(".async")) {
    return decode_async_store;
  }
  if (opcode.is("barrier") && statement.has_modifier(".cluster")) {
    return decode_cluster_barrier;
  }
  if (opcode.is_any({"mapa", "getctarank"})) {
    return decode_cluster_address;
  }
  return opcode.is("mbarrier") ? decode_mbarrier : nullptr;
}

}  // namespace warpdiff::detail::emu
