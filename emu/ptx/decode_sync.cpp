// Decodes barriers and warp operations.

#include <algorithm>
#include <utility>

#include "emu/ptx/asynchronous/steps.hpp"
#include "emu/ptx/constants.hpp"
#include "emu/ptx/decoder_parts.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using ptx::Statement;

void decode_barrier(Assembler& out, const Statement& statement) {
  if (statement.has_modifier(".warp")) {
    out.emit(
        {.step = step::collective, .immediate = static_cast<std::int64_t>(WarpOperation::sync)}, {},
        {out.source(operand_at(statement, 0), narrow_type), out.constant(0, narrow_type)});
    return;
  }
  const bool reduces = statement.has_modifier(".red");
  // The operands are: [result,] barrier [, thread count] [, predicate].
  const bool has_count = statement.operands.size() == (reduces ? 4 : 2);
  const bool waits = !statement.has_modifier(".arrive");
  require_form(statement.operands.size() >= (reduces ? 3 : 1) && (waits || has_count));
  const Slot predicate =
      reduces ? out.source(statement.operands.back(), predicate_type) : number(out, 0);
  const ptx::Operand& which = statement.operands[reduces ? 1 : 0];
  const bool is_named = has_count || !which.tokens.front().is("0");
  if (is_named) {
    out.emit({.step = step::arrive_at_named_barrier, .immediate = waits ? 1 : 0}, {},
             {predicate, out.source(which, narrow_type),
              has_count ? out.source(statement.operands[reduces ? 2 : 1], narrow_type)
                        : number(out, 0)});
  } else {
    const bool is_aligned = statement.has_opcode("bar") || statement.has_modifier(".aligned");
    out.emit({.step = step::barrier, .immediate = is_aligned ? 1 : 0}, {}, {predicate});
  }
  if (reduces) {
    using enum step::BarrierReduction;
    out.emit({.step = is_named ? step::take_named_barrier_result : step::take_barrier_result,
              .immediate = as_immediate(by_modifier<step::BarrierReduction>(
                  statement, {{".popc", count}, {".and", all}, {".or", any}}))},
             {out.result(statement.operands[0], narrow_type)});
  }
}

/// The slots for `value` or `value|predicate`.
Slots value_and_predicate(Assembler& out, const ptx::Operand& operand) {
  const std::vector<ptx::Operand> parts = out.flatten(operand);
  require_form(!parts.empty());
  return {out.result(parts[0], narrow_type),
          parts.size() > 1 ? out.result(parts[1], predicate_type) : out.temporary(predicate_type)};
}

void decode_shuffle(Assembler& out, const Statement& statement) {
  using enum WarpOperation;
  const auto source = [&](std::size_t index) {
    return out.source(operand_at(statement, index), narrow_type);
  };
  out.emit(
      {.step = step::shuffle,
       .moved_count = 1,
       .immediate = as_immediate(by_modifier<WarpOperation>(statement, {{".idx", shuffle_index},
                                                                        {".up", shuffle_up},
                                                                        {".down", shuffle_down},
                                                                        {".bfly", shuffle_xor}}))},
      {}, {source(4), source(2), source(3), source(1)});
  out.emit({.step = step::take_shuffle_result}, value_and_predicate(out, statement.operands[0]));
}

std::optional<WarpOperation> collective_operation(const Statement& statement) {
  using enum WarpOperation;
  if (statement.has_opcode("vote")) {
    return by_modifier<WarpOperation>(
        statement,
        {{".ballot", ballot}, {".all", vote_all}, {".any", vote_any}, {".uni", vote_uniform}});
  }
  if (statement.has_opcode("match")) {
    return by_modifier<WarpOperation>(statement, {{".any", match_any}, {".all", match_all}});
  }
  require_form(!statement.has_modifier(".f32"));
  const bool is_signed = statement.has_modifier(".s32");
  return by_modifier<WarpOperation>(statement,
                                    {{".add", reduce_add},
                                     {".min", is_signed ? reduce_min_signed : reduce_min_unsigned},
                                     {".max", is_signed ? reduce_max_signed : reduce_max_unsigned},
                                     {".and", reduce_and},
                                     {".or", reduce_or},
                                     {".xor", reduce_xor}});
}

void decode_collective(Assembler& out, const Statement& statement) {
  const ValueType type =
      statement.has_opcode("vote") ? predicate_type : scalar_type_of(statement.modifiers);
  out.emit({.step = step::collective,
            .moved_count = 1,
            .immediate = as_immediate(collective_operation(statement))},
           {},
           {out.source(operand_at(statement, 2), narrow_type),
            out.source(operand_at(statement, 1), type)});
  out.emit({.step = step::take_collective_result}, value_and_predicate(out, statement.operands[0]));
}

/// The lowest lane of those that take part is elected.
void decode_elect(Assembler& out, const Statement& statement) {
  out.emit(
      {.step = step::collective, .immediate = static_cast<std::int64_t>(WarpOperation::ballot)}, {},
      {out.source(operand_at(statement, 1), narrow_type), number(out, 1)});
  const Slot lanes = out.temporary(narrow_type);
  out.emit({.step = step::take_collective_result}, {lanes, out.temporary(predicate_type)});
  const Slot leader = computed(out, "clz.b32", {computed(out, "brev.b32", {lanes})});
  const Slot lane = lane_number(out);
  const Slots results = value_and_predicate(out, statement.operands[0]);
  out.emit("mov.b32", results[0], {leader});
  out.emit("setp.eq.u32", results[1], {leader, lane});
}

void decode_active_mask(Assembler& out, const Statement& statement) {
  out.emit({.step = step::active_mask}, {out.result(operand_at(statement, 0), narrow_type)});
}

}  // namespace

DecodeFunction find_sync_decoder(std::string_view opcode) {
  static const std::unordered_map<std::string_view, DecodeFunction> decoders{
      {"bar", decode_barrier},     {"barrier", decode_barrier},        {"shfl", decode_shuffle},
      {"vote", decode_collective}, {"match", decode_collective},       {"redux", decode_collective},
      {"elect", decode_elect},     {"activemask", decode_active_mask},
  };
  const auto found = decoders.find(opcode);
  return found != decoders.end() ? found->second : nullptr;
}

}  // namespace warpdiff::detail::emu
