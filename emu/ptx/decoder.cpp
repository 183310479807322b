#include "emu/ptx/decoder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/model/names.hpp"
#include "core/ptx/source_lines.hpp"
#include "emu/ptx/assembler.hpp"
#include "emu/ptx/constants.hpp"
#include "emu/ptx/flow.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using ptx::Statement;
using Slots = Assembler::Slots;

/// The value that goes with the first of the modifiers that an instruction has.
template <class Value>
std::optional<Value> by_modifier(const Statement& statement,
                                 std::initializer_list<std::pair<std::string_view, Value>> table) {
  for (const auto& [modifier, value] : table) {
    if (statement.has_modifier(modifier)) {
      return value;
    }
  }
  return std::nullopt;
}

template <class Value>
std::int64_t as_immediate(const std::optional<Value>& value) {
  require_form(value.has_value());
  return static_cast<std::int64_t>(*value);
}

const ptx::Operand& operand_at(const Statement& statement, std::size_t index) {
  require_form(index < statement.operands.size());
  return statement.operands[index];
}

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
                  .is_volatile = statement.has_modifier(".volatile")};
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

class Decoder {
 public:
  Decoder(const ptx::Function& source, LoadedModule& module, DecodedFunction& function)
      : source_(source),
        function_(function),
        out_(source, module, function),
        lines_(module.syntax()),
        name_(demangle(std::string(source.name)).value_or(std::string(source.name))) {
    out_.frames = &function.frames.emplace_back();
  }

  void decode_body() {
    if (std::ranges::any_of(source_.header, [](const ptx::Token& token) {
          return token.is_any({".reqnctapercluster", ".explicitcluster"});
        })) {
      emit_unsupported("a kernel that runs in clusters");
    }
    const std::span body(source_.body);
    declare_labels(body);
    for (std::size_t index = 0; index < body.size(); ++index) {
      const Statement& statement = body[index];
      switch (statement.kind) {
        case ptx::StatementKind::open_scope:
          out_.open_scope();
          declare_labels(body.subspan(index + 1));
          break;
        case ptx::StatementKind::close_scope:
          out_.close_scope();
          break;
        case ptx::StatementKind::declaration:
          for (const ptx::Variable& variable : statement.declared) {
            out_.declare(variable);
          }
          break;
        case ptx::StatementKind::label:
          last_label_ = statement.tokens.front().text;
          out_.place_label(out_.label(last_label_));
          break;
        case ptx::StatementKind::directive:
          read_directive(statement.tokens);
          break;
        default:
          decode_guarded(statement);
      }
    }
    emit_return();
    out_.resolve_labels();
  }

 private:
  using Flow = PtxInstruction::Flow;

  /// Declares the labels of the scope that `rest` starts in, since a branch may come before them.
  void declare_labels(std::span<const Statement> rest) {
    int depth = 0;
    for (auto statement = rest.begin(); statement != rest.end() && depth >= 0; ++statement) {
      depth += statement->kind == ptx::StatementKind::open_scope ? 1 : 0;
      depth -= statement->kind == ptx::StatementKind::close_scope ? 1 : 0;
      if (depth == 0 && statement->kind == ptx::StatementKind::label) {
        out_.declare_label(statement->tokens.front().text);
      }
    }
  }

  void read_directive(ptx::Tokens directive) {
    if (directive.front().is(".branchtargets")) {
      branch_tables_[last_label_] = directive.subspan(1);
    } else if (directive.front().is(".loc")) {
      lines_.read(directive);
      std::vector<Frame> frames;
      for (const ptx::SourceLine& line : lines_.lines()) {
        frames.push_back({line.file, line.line});
      }
      // An instruction with no line of its own keeps the line of the one before.
      if (!frames.empty()) {
        frames.back().function = name_.substr(0, name_.rfind('('));
        out_.frames = &function_.frames.emplace_back(std::move(frames));
      }
    }
  }

  /// A guard becomes a branch round the instruction, so no other step has to look at one.
  void decode_guarded(const Statement& statement) {
    const std::uint32_t after = out_.new_label();
    std::size_t decoded = function_.code.size();
    try {
      const bool is_negated = statement.guard.size() == 3;
      const auto guard = [&] {
        return out_.source({.tokens = statement.guard.last(1)}, predicate_type);
      };
      if (statement.guard.empty()) {
        decode_instruction(statement);
      } else if (statement.has_opcode("bra")) {
        emit_branch(guard(), is_negated ? 0 : 1, out_.label(operand_at(statement, 0).text()));
      } else {
        emit_branch(guard(), is_negated ? 1 : 0, after);
        decoded = function_.code.size();
        decode_instruction(statement);
      }
    } catch (const UnknownForm&) {
      replace_with_unsupported(decoded, statement);
    } catch (const Error&) {
      replace_with_unsupported(decoded, statement);
    }
    out_.place_label(after);
  }

  void replace_with_unsupported(std::size_t first, const Statement& statement) {
    out_.rewind(first);
    emit_unsupported(fmt::format("the PTX instruction `{}{}`", statement.opcode->text,
                                 ptx::text_of(statement.modifiers)));
  }

  void emit_unsupported(std::string what) {
    out_.emit({.step = step::unsupported,
               .flow = Flow::end,
               .detail = &function_.names.emplace_back(std::move(what))});
  }

  void decode_instruction(const Statement& statement) {
    using Method = void (Decoder::*)(const Statement&);
    static const std::unordered_map<std::string_view, Method> methods{
        {"ld", &Decoder::load},
        {"ldu", &Decoder::load},
        {"st", &Decoder::store},
        {"atom", &Decoder::atomic},
        {"red", &Decoder::atomic},
        {"cp", &Decoder::copy},
        {"fence", &Decoder::fence},
        {"membar", &Decoder::fence},
        {"cvta", &Decoder::convert_address},
        {"isspacep", &Decoder::test_space},
        {"createpolicy", &Decoder::create_policy},
        {"bra", &Decoder::jump},
        {"brx", &Decoder::jump_by_table},
        {"call", &Decoder::call},
        {"ret", &Decoder::leave},
        {"exit", &Decoder::leave},
        {"trap", &Decoder::leave},
        {"brkpt", &Decoder::leave},
        {"nanosleep", &Decoder::sleep},
        {"bar", &Decoder::barrier},
        {"barrier", &Decoder::barrier},
        {"shfl", &Decoder::shuffle},
        {"vote", &Decoder::collective},
        {"match", &Decoder::collective},
        {"redux", &Decoder::collective},
        {"activemask", &Decoder::active_mask},
    };
    // These only give hints, or let launches overlap, which they never do here.
    if (statement.opcode->is_any({"prefetch", "prefetchu", "applypriority", "pmevent",
                                  "griddepcontrol", "setmaxnreg"})) {
      return;
    }
    const auto method = methods.find(statement.opcode->text);
    (this->*(method != methods.end() ? method->second : &Decoder::compute))(statement);
  }

  std::vector<ptx::Operand> flat_operands(const Statement& statement) {
    std::vector<ptx::Operand> flat;
    for (const ptx::Operand& operand : statement.operands) {
      std::ranges::copy(out_.flatten(operand), std::back_inserter(flat));
    }
    return flat;
  }

  void compute(const Statement& statement) {
    const std::vector<ptx::Operand> flat = flat_operands(statement);
    if (statement.has_opcode("mov") && statement.has_modifier(".b128")) {
      require_form(flat.size() == 4);
      for (const std::size_t half : {0, 1}) {
        const Slot value = out_.source(flat[2 + half], wide_type);
        out_.emit("mov.b64", out_.result(flat[half], wide_type), {value});
      }
      return;
    }
    std::optional<Computation> computation = find_computation(statement);
    require_form(computation &&
                 computation->results.size() + computation->sources.size() == flat.size());
    Slots sources;
    for (const ValueType type : computation->sources) {
      sources.push_back(out_.source(flat[computation->results.size() + sources.size()], type));
    }
    Slots results;
    for (const ValueType type : computation->results) {
      results.push_back(out_.result(flat[results.size()], type));
    }
    if (computation->reads_carry) {
      sources.push_back(out_.carry_flag());
      computation->sources.push_back(predicate_type);
    }
    if (computation->writes_carry) {
      results.push_back(out_.carry_flag());
      computation->results.push_back(predicate_type);
    }
    out_.emit(*computation, results, sources);
  }

  // Memory.

  Slots element_sources(const ptx::Operand& operand, const AccessForm& form, Slots slots) {
    const std::vector<ptx::Operand> elements = out_.flatten(operand);
    require_form(elements.size() == form.elements);
    for (const ptx::Operand& element : elements) {
      slots.push_back(out_.source(element, form.element));
    }
    return slots;
  }

  Slots element_results(const ptx::Operand& operand, const AccessForm& form) {
    Slots slots;
    for (const ptx::Operand& element : out_.flatten(operand)) {
      slots.push_back(out_.result(element, form.element));
    }
    require_form(slots.size() == form.elements);
    return slots;
  }

  void load(const Statement& statement) {
    const AccessForm form = access_form_of(statement, AtomicKind::load);
    if (const auto offset = out_.parameter_offset(operand_at(statement, 1))) {
      const FramePart last = function_.signature.parameters.back();
      require_form(*offset >= 0 && *offset + form.bytes() <= last.offset + last.size);
      out_.emit({.step = step::load_parameter, .immediate = *offset, .access = form},
                element_results(statement.operands[0], form));
      return;
    }
    const auto [base, offset] = out_.memory(statement.operands[1]);
    out_.emit({.step = step::load, .immediate = offset, .access = form},
              element_results(statement.operands[0], form), {base});
  }

  void store(const Statement& statement) {
    const AccessForm form = access_form_of(statement, AtomicKind::store);
    const auto [base, offset] = out_.memory(operand_at(statement, 0));
    out_.emit(
        {.step = step::store, .moved_count = form.elements, .immediate = offset, .access = form},
        {}, element_sources(operand_at(statement, 1), form, {base}));
  }

  void atomic(const Statement& statement) {
    const bool is_swap = statement.has_modifier(".cas");
    AccessForm form = access_form_of(
        statement, is_swap ? AtomicKind::compare_exchange : AtomicKind::update, true);
    form.update = find_atomic_function(statement);
    require_form(form.update != nullptr && !statement.has_modifier(".b128"));
    const std::size_t address = statement.has_opcode("atom") ? 1 : 0;
    const auto [base, offset] = out_.memory(operand_at(statement, address));
    Slots sources = element_sources(operand_at(statement, address + 1), form, {base});
    if (is_swap) {
      sources.push_back(out_.source(operand_at(statement, address + 2), form.element));
    }
    const bool has_results = address == 1 && !statement.operands[0].tokens.front().is("_");
    out_.emit({.step = step::update_atomically, .immediate = offset, .access = form},
              has_results ? element_results(statement.operands[0], form) : Slots(), sources);
  }

  void copy(const Statement& statement) {
    require_form(!statement.has_any_modifier({".bulk", ".mbarrier"}));
    if (statement.has_any_modifier({".commit_group", ".wait_all"})) {
      out_.emit({.step = step::commit_copies});
    }
    if (statement.has_any_modifier({".wait_group", ".wait_all"})) {
      const std::uint64_t pending =
          statement.operands.empty() ? 0 : out_.integer(statement.operands[0].tokens);
      out_.emit({.step = step::finish_copies, .immediate = static_cast<std::int64_t>(pending)});
    }
    if (!statement.has_any_modifier({".ca", ".cg"})) {
      require_form(statement.has_any_modifier({".commit_group", ".wait_group", ".wait_all"}));
      return;
    }
    const std::uint64_t bytes = out_.integer(operand_at(statement, 2).tokens);
    require_form(bytes == 4 || bytes == 8 || bytes == 16);
    const std::size_t hints = statement.has_modifier(".L2::cache_hint") ? 1 : 0;
    const ptx::Operand& size = statement.operands[statement.operands.size() > 3 + hints ? 3 : 2];
    // A predicate in place of the size says that nothing is read.
    Slot read_bytes = out_.source(size, narrow_type);
    if (out_.is_predicate(size)) {
      const Slot is_ignored = std::exchange(read_bytes, out_.temporary(narrow_type));
      out_.emit("selp.b32", read_bytes,
                {out_.constant(0, narrow_type), out_.constant(bytes, narrow_type), is_ignored});
    }
    out_.emit(
        {.step = step::start_copy,
         .access = {.element = narrow_type, .elements = static_cast<std::uint8_t>(bytes / 4)}},
        {},
        {out_.whole_address(statement.operands[0]), out_.whole_address(statement.operands[1]),
         read_bytes});
  }

  void fence(const Statement& statement) {
    // A proxy fence only orders asynchronous instructions, which are reported as unsupported.
    if (!statement.has_any_modifier({".proxy", ".mbarrier_init"})) {
      out_.emit({.step = step::fence, .immediate = static_cast<std::int64_t>(scope_of(statement))});
    }
  }

  /// Only shared memory has addresses of its own. The other spaces use generic addresses.
  void convert_address(const Statement& statement) {
    const ValueType type = scalar_type_of(statement.modifiers);
    require_form(type.is_wide());
    const Slot address = out_.source(operand_at(statement, 1), type);
    if (!is_shared(statement)) {
      out_.emit("mov.b64", out_.result(statement.operands[0], type), {address});
      return;
    }
    const Slot window = out_.temporary(type);
    out_.emit({.step = step::shared_window}, {window});
    out_.emit(statement.has_modifier(".to") ? "sub.u64" : "add.u64",
              out_.result(statement.operands[0], type), {address, window});
  }

  void test_space(const Statement& statement) {
    using enum step::AddressSpace;
    auto space = by_modifier<step::AddressSpace>(
        statement, {{".global", global}, {".local", local}, {".const", constant}});
    if (is_shared(statement) || is_parameter(statement)) {
      space = is_shared(statement) ? shared : parameter;
    }
    const Slot address = out_.source(operand_at(statement, 1), wide_type);
    out_.emit({.step = step::is_in_space, .immediate = as_immediate(space)},
              {out_.result(statement.operands[0], predicate_type)}, {address});
  }

  void create_policy(const Statement& statement) {
    out_.emit("mov.b64", out_.result(operand_at(statement, 0), wide_type),
              {out_.constant(0, wide_type)});
  }

  // Control flow.

  void emit_branch(Slot value, std::int64_t wanted, std::uint32_t label) {
    out_.emit({.step = step::branch, .flow = Flow::branch, .target = label, .immediate = wanted},
              {}, {value});
  }

  void emit_return() {
    out_.emit({.step = source_.is_entry ? step::exit : step::return_to_caller, .flow = Flow::end});
  }

  void jump(const Statement& statement) {
    out_.emit({.step = step::jump,
               .flow = Flow::jump,
               .target = out_.label(operand_at(statement, 0).text())});
  }

  void jump_by_table(const Statement& statement) {
    const auto table = branch_tables_.find(operand_at(statement, 1).text());
    require_form(table != branch_tables_.end());
    const Slot index = out_.source(statement.operands[0], narrow_type);
    std::int64_t position = 0;
    for (const ptx::Tokens label : ptx::split_at_commas(table->second)) {
      emit_branch(index, position++, out_.label(ptx::text_of(label)));
    }
    out_.emit({.step = step::trap, .flow = Flow::end});
  }

  void call(const Statement& statement) {
    const auto parts_at = [&](std::size_t index) {
      std::vector<FramePart> parts;
      if (index < statement.operands.size() &&
          statement.operands[index].kind == ptx::Operand::Kind::list) {
        for (const ptx::Operand& variable : statement.operands[index].elements()) {
          parts.push_back(out_.frame_part(variable));
        }
      }
      return parts;
    };
    const std::size_t callee = operand_at(statement, 0).kind == ptx::Operand::Kind::list ? 1 : 0;
    const Signature& signature =
        function_.calls.emplace_back(Signature{parts_at(callee + 1), parts_at(0)});
    function_.makes_calls = true;
    out_.emit({.step = step::call, .detail = &signature}, {},
              {out_.source(operand_at(statement, callee), wide_type)});
  }

  void leave(const Statement& statement) {
    if (statement.has_opcode("ret")) {
      emit_return();
    } else {
      out_.emit(
          {.step = statement.has_opcode("exit") ? step::exit : step::trap, .flow = Flow::end});
    }
  }

  void sleep(const Statement& /*statement*/) { out_.emit({.step = step::sleep}); }

  // Barriers and warp operations.

  void barrier(const Statement& statement) {
    if (statement.has_modifier(".warp")) {
      out_.emit(
          {.step = step::collective, .immediate = static_cast<std::int64_t>(WarpOperation::sync)},
          {}, {out_.source(operand_at(statement, 0), narrow_type), out_.constant(0, narrow_type)});
      return;
    }
    require_form(!statement.has_any_modifier({".arrive", ".cluster"}));
    const bool reduces = statement.has_modifier(".red");
    // The operands are: [result,] barrier [, thread count] [, predicate].
    const bool has_count = statement.operands.size() == (reduces ? 4 : 2);
    const Slot none = out_.constant(0, narrow_type);
    require_form(statement.operands.size() >= (reduces ? 3 : 1));
    out_.emit({.step = step::barrier}, {},
              {reduces ? out_.source(statement.operands.back(), predicate_type) : none,
               has_count ? out_.source(statement.operands[reduces ? 2 : 1], narrow_type) : none});
    if (reduces) {
      using enum step::BarrierReduction;
      out_.emit({.step = step::take_barrier_result,
                 .immediate = as_immediate(by_modifier<step::BarrierReduction>(
                     statement, {{".popc", count}, {".and", all}, {".or", any}}))},
                {out_.result(statement.operands[0], narrow_type)});
    }
  }

  /// The slots for `value` or `value|predicate`.
  Slots value_and_predicate(const ptx::Operand& operand) {
    const std::vector<ptx::Operand> parts = out_.flatten(operand);
    require_form(!parts.empty());
    return {out_.result(parts[0], narrow_type), parts.size() > 1
                                                    ? out_.result(parts[1], predicate_type)
                                                    : out_.temporary(predicate_type)};
  }

  void shuffle(const Statement& statement) {
    using enum WarpOperation;
    const auto source = [&](std::size_t index) {
      return out_.source(operand_at(statement, index), narrow_type);
    };
    out_.emit({.step = step::shuffle,
               .moved_count = 1,
               .immediate =
                   as_immediate(by_modifier<WarpOperation>(statement, {{".idx", shuffle_index},
                                                                       {".up", shuffle_up},
                                                                       {".down", shuffle_down},
                                                                       {".bfly", shuffle_xor}}))},
              {}, {source(4), source(2), source(3), source(1)});
    out_.emit({.step = step::take_shuffle_result}, value_and_predicate(statement.operands[0]));
  }

  static std::optional<WarpOperation> collective_operation(const Statement& statement) {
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
    return by_modifier<WarpOperation>(
        statement, {{".add", reduce_add},
                    {".min", is_signed ? reduce_min_signed : reduce_min_unsigned},
                    {".max", is_signed ? reduce_max_signed : reduce_max_unsigned},
                    {".and", reduce_and},
                    {".or", reduce_or},
                    {".xor", reduce_xor}});
  }

  void collective(const Statement& statement) {
    const ValueType type =
        statement.has_opcode("vote") ? predicate_type : scalar_type_of(statement.modifiers);
    out_.emit({.step = step::collective,
               .moved_count = 1,
               .immediate = as_immediate(collective_operation(statement))},
              {},
              {out_.source(operand_at(statement, 2), narrow_type),
               out_.source(operand_at(statement, 1), type)});
    out_.emit({.step = step::take_collective_result}, value_and_predicate(statement.operands[0]));
  }

  void active_mask(const Statement& statement) {
    out_.emit({.step = step::active_mask}, {out_.result(operand_at(statement, 0), narrow_type)});
  }

  const ptx::Function& source_;
  DecodedFunction& function_;
  Assembler out_;
  ptx::LineTracker lines_;
  std::string name_;
  std::string_view last_label_;
  /// The labels of each .branchtargets directive, by its own label.
  std::unordered_map<std::string_view, ptx::Tokens> branch_tables_;
};

}  // namespace

std::unique_ptr<const DecodedFunction> decode(const ptx::Function& function, LoadedModule& module) {
  auto decoded = std::make_unique<DecodedFunction>();
  Decoder(function, module, *decoded).decode_body();
  order_blocks(decoded->code);
  allocate_registers(*decoded);
  return decoded;
}

}  // namespace warpdiff::detail::emu
