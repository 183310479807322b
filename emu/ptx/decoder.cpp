#include "emu/ptx/decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/ptx/source_lines.hpp"
#include "emu/ptx/decoder_parts.hpp"
#include "emu/ptx/flow.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

using ptx::Statement;

/// What CUDA's programmers call the feature that an instruction belongs to, or null.
const char* feature_of(const Statement& statement) {
  const ptx::Token& opcode = *statement.opcode;
  if (opcode.is_any({"tex", "tld4", "txq"})) {
    return "textures";
  }
  if (opcode.is_any({"suld", "sust", "sured", "suq"})) {
    return "surfaces";
  }
  if (opcode.is("tcgen05")) {
    return "Blackwell's tensor cores";
  }
  if (statement.has_any_modifier({".sp", ".sp::ordered_metadata"})) {
    return "sparse matrices";
  }
  return opcode.is_any({"mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix"})
             ? "tensor cores"
             : nullptr;
}

class Decoder {
 public:
  Decoder(const ptx::Function& source, LoadedModule& module, DecodedFunction& function)
      : source_(source),
        function_(function),
        out_(source, module, function),
        lines_(function.lines.emplace(module.syntax())) {}

  void decode_body() {
    if (std::ranges::count(source_.header, ".blocksareclusters", &ptx::Token::text) != 0) {
      emit_unsupported("a grid that counts clusters (__block_size__ with a cluster's size)");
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
          note_line_use(statement);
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
      line_user_ = nullptr;
      // An instruction with no line of its own keeps the line of the one before.
      out_.location = lines_.location() != nullptr ? lines_.location() : out_.location;
    }
  }

  /// An unrolled loop repeats one instruction under one `.loc`. Another kind of access is foreign.
  void note_line_use(const Statement& statement) {
    if (!statement.opcode->is_any({"ld", "st", "bar"}) || function_.code.empty()) {
      return;
    }
    line_user_ = line_user_ != nullptr ? line_user_ : &statement;
    function_.code.back().has_own_line =
        ptx::text_of(line_user_->modifiers) == ptx::text_of(statement.modifiers);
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
    const std::string instruction = fmt::format(
        "the PTX instruction `{}{}`", statement.opcode->text, ptx::text_of(statement.modifiers));
    const char* feature = feature_of(statement);
    emit_unsupported(feature != nullptr ? fmt::format("{} ({})", feature, instruction)
                                        : instruction);
  }

  void emit_unsupported(std::string what) {
    out_.emit({.step = step::unsupported, .flow = Flow::end, .detail = out_.keep(std::move(what))});
  }

  void decode_instruction(const Statement& statement) {
    using Method = void (Decoder::*)(const Statement&);
    static const std::unordered_map<std::string_view, Method> methods{
        {"bra", &Decoder::jump},    {"brx", &Decoder::jump_by_table}, {"call", &Decoder::call},
        {"ret", &Decoder::leave},   {"exit", &Decoder::leave},        {"trap", &Decoder::leave},
        {"brkpt", &Decoder::leave}, {"nanosleep", &Decoder::sleep},
    };
    if (statement.has_opcode("griddepcontrol") && statement.has_modifier(".wait")) {
      out_.emit({.step = step::wait_for_dependency});
    }
    // These change no result.
    if (statement.opcode->is_any({"prefetch", "prefetchu", "applypriority", "pmevent",
                                  "griddepcontrol", "setmaxnreg"})) {
      return;
    }
    if (const DecodeFunction decode_async = find_async_decoder(statement)) {
      decode_async(out_, statement);
      return;
    }
    for (const auto find_decoder : {find_memory_decoder, find_matrix_decoder, find_sync_decoder}) {
      if (const DecodeFunction decode_family = find_decoder(statement.opcode->text)) {
        decode_family(out_, statement);
        return;
      }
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
    if (statement.opcode->is_any({"div", "rem"}) && sources.size() == 2 &&
        sources[1].is_register() && computation->sources[0].of != ValueType::Class::floating) {
      out_.emit({.step = step::check_division,
                 .moved_count = 2,
                 .access = {.element = computation->sources[0]}},
                {}, sources);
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
    const Signature* signature = out_.keep(Signature{parts_at(callee + 1), parts_at(0)});
    function_.makes_calls = true;
    out_.emit({.step = step::call, .detail = signature}, {},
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

  const ptx::Function& source_;
  DecodedFunction& function_;
  Assembler out_;
  ptx::LineTracker& lines_;
  std::string_view last_label_;
  /// The first access or barrier since the last `.loc`.
  const Statement* line_user_ = nullptr;
  /// The labels of each .branchtargets directive, by its own label.
  std::unordered_map<std::string_view, ptx::Tokens> branch_tables_;
};

/// Points each barrier's `detail` at the first barrier that has the same place in the source. The
/// copies that unrolling makes of one __syncthreads() then count as one barrier.
void join_barrier_copies(std::vector<PtxInstruction>& code) {
  std::vector<const PtxInstruction*> originals;
  for (PtxInstruction& barrier : code) {
    if (barrier.step != step::barrier) {
      continue;
    }
    const auto original = std::ranges::find_if(originals, [&](const PtxInstruction* other) {
      return barrier.location != nullptr && other->location == barrier.location;
    });
    barrier.detail = original != originals.end() ? *original : originals.emplace_back(&barrier);
  }
}

}  // namespace

std::unique_ptr<const DecodedFunction> decode(const ptx::Function& function, LoadedModule& module) {
  auto decoded = std::make_unique<DecodedFunction>();
  try {
    Decoder(function, module, *decoded).decode_body();
  } catch (const UnknownForm&) {
    ptx::throw_syntax_error(function.header.front().line,
                            "a declaration in this function is not valid");
  }
  order_blocks(decoded->code);
  allocate_registers(*decoded);
  join_barrier_copies(decoded->code);
  return decoded;
}

}  // namespace warpdiff::detail::emu
