// An address that its function derives from one variable is checked against that variable alone, so
// an overrun into the next one is found. One that comes from the stack frame is checked against the
// whole frame. Any other is checked against the launch's buffers or its shared memory if it lies
// among them, and otherwise only for alignment.

#include "device/instrument/instrument.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include <warpdiff/error.hpp>

#include "core/ptx/origins.hpp"
#include "core/ptx/reach.hpp"
#include "device/instrument/hooks.hpp"
#include "device/protocol/messages.hpp"

namespace warpdiff::detail::device::instrumentation {
namespace {

/// The variables of `reach`, plus the file and function names for asserts, which a Reach omits.
std::vector<const ptx::Variable*> needed_variables(const ptx::Module& module,
                                                   const ptx::Reach& reach) {
  std::vector<const ptx::Variable*> variables = reach.variables;
  // Dynamic shared memory has the widest alignment that any kernel of the module asks for.
  for (const auto& [name, variable] : module.variables()) {
    if (variable.space == ".shared" && variable.size == 0 && !reach.variables.empty()) {
      variables.push_back(&variable);
    }
  }
  for (const ptx::Function* function : reach.functions) {
    for (const ptx::Token* place : assert_places(*function)) {
      if (const ptx::Variable* variable = module.find_variable(place->text)) {
        variables.push_back(variable);
      }
    }
  }
  return variables;
}

/// Empty for a .loc or .file, since instrumented PTX has no debug information.
std::string statement_text(const ptx::Statement& statement) {
  return statement.is_source_position() ? "" : line_of(statement);
}

std::string preamble_text(const ptx::Module& module) {
  std::string text;
  for (ptx::Tokens line : module.preamble()) {
    if (line.size() > 2 && line.back().is("debug")) {
      line = line.first(line.size() - 2);
    }
    text += fmt::format("{}\n", text_of(line));
  }
  return text;
}

/// Prototypes, and then variables in source order. An initialiser may name any earlier symbol.
std::string declarations_text(const ptx::Module& module, const ptx::Reach& reach) {
  std::string text;
  for (const ptx::Function* function : reach.functions) {
    // Another kernel needs a prototype too, since this kernel may launch it.
    if (function != reach.functions.front()) {
      text += fmt::format("{};\n", text_of(prototype_of(*function)));
    }
  }
  std::map<const ptx::Token*, ptx::Tokens> declarations;
  for (const ptx::Variable* variable : needed_variables(module, reach)) {
    declarations[variable->declaration.data()] = variable->declaration;
  }
  for (const auto& [start, declaration] : declarations) {
    text += fmt::format("{};\n", text_of(declaration));
  }
  return text;
}

/// One of the worker's helper kernels, copied unchanged. Empty if the module lacks it, or if it is
/// the kernel being instrumented.
std::string helper_kernel_text(const ptx::Module& module, const ptx::Reach& declared,
                               const char* name) {
  const ptx::Function* kernel = module.find_function(name);
  if (kernel == nullptr || kernel == declared.functions.front()) {
    return {};
  }
  std::string text = declarations_text(module, reach_of(module, *kernel));
  text += fmt::format("{}\n{{\n", text_of(kernel->header));
  for (const ptx::Statement& statement : kernel->body) {
    text += statement_text(statement);
  }
  return text + "}\n";
}

StateSpace space_of(const ptx::Variable& variable) {
  return space_named(variable.space).value_or(StateSpace::global);
}

/// Whether the variable's size is known, at the latest when the kernel is launched.
bool can_be_watched(const ptx::Variable& variable) {
  return variable.space == ".shared" ||
         (variable.size != 0 && variable.space != ".reg" && !variable.space.starts_with(".param"));
}

/// Whether the statement uses reserved shared memory. No variable covers that memory, and
/// cooperative groups use it for tiles of several warps.
bool finds_reserved_shared_memory(const ptx::Statement& statement) {
  return std::ranges::any_of(statement.tokens, [](const ptx::Token& token) {
    return token.text.starts_with("%reserved_smem_offset");
  });
}

/// Every recursion includes a call through a pointer, or a function that names itself or a function
/// earlier in the Reach. Returns whether the kernel has either.
bool may_recurse(const ptx::Module& module, const ptx::Reach& reach) {
  std::set<const ptx::Function*> earlier;
  const auto leads_back = [&](const ptx::Token& token) {
    return token.is(".callprototype") || token.is(".calltargets") ||
           (token.is_word() && earlier.contains(module.find_function(token.text)));
  };
  for (const ptx::Function* function : reach.functions) {
    if (function->is_defined) {
      earlier.insert(function);
    }
    for (const ptx::Statement& statement : function->body) {
      if (std::ranges::any_of(statement.tokens, leads_back)) {
        return true;
      }
    }
  }
  return false;
}

class Instrumenter {
 public:
  Instrumenter(const ptx::Module& module, const ptx::Function& kernel, Purpose purpose,
               int registers)
      : module_(module),
        reach_(reach_of(module, kernel)),
        logs_(purpose == Purpose::log_writes),
        registers_(registers) {
    std::ranges::copy_if(reach_.variables, std::back_inserter(outer_variables_),
                         [](const ptx::Variable* variable) { return can_be_watched(*variable); });
    watched_ = outer_variables_;
  }

  InstrumentedPtx run() {
    for (const ptx::Function* function : reach_.functions) {
      if (function->is_defined) {
        write_function(*function);
      } else if (function->name != "vprintf" && function->name != "__assertfail") {
        result_.has_other_memory = true;  // For example, the function may be malloc.
      }
    }
    for (const ptx::Variable* variable : watched_) {
      result_.variables.push_back(
          {std::string(variable->name), space_of(*variable), variable->size});
    }
    result_.may_recurse = may_recurse(module_, reach_);
    result_.ptx = preamble_text(module_) + declarations_text(module_, reach_) +
                  hooks_text(outer_variables_, has_other_shared_, result_.sites.size(), logs_) +
                  code_ + helper_kernel_text(module_, reach_, poison_kernel) +
                  helper_kernel_text(module_, reach_, guard_kernel);
    return std::move(result_);
  }

 private:
  /// The analyses of the function that is being instrumented.
  struct Scope {
    Decoder decoder;
    ptx::VariablesByName origins;
    ptx::LineTracker source;
  };

  template <class... Values>
  void write(fmt::format_string<Values...> line, Values&&... values) {
    fmt::format_to(std::back_inserter(code_), line, std::forward<Values>(values)...);
    code_ += '\n';
  }

  /// The module's variables, and the function's stack frame.
  [[nodiscard]] ptx::VariablesByName variables_in(const ptx::Function& function) const {
    ptx::VariablesByName variables;
    for (const ptx::Variable* variable : outer_variables_) {
      variables[variable->name] = variable;
    }
    for (const ptx::Statement& statement : function.body) {
      for (const ptx::Variable& variable : statement.declared) {
        if (variable.name.starts_with("__local_depot") && can_be_watched(variable)) {
          variables[variable.name] = &variable;
        }
      }
    }
    return variables;
  }

  void write_function(const ptx::Function& function) {
    Scope scope{Decoder(function), ptx::address_origins(function, variables_in(function)),
                ptx::LineTracker(module_)};
    write("{}", text_of(function.header));
    if (function.is_entry) {
      write(".maxnreg {}", registers_);  // Overrides a .maxnreg in the header.
    }
    write("{{\n.reg .b64 %warpdiff_address, %warpdiff_start, %warpdiff_size;");
    if (function.is_entry) {
      write("call warpdiff_enter, ();");
    }
    int depth = 0;
    for (const ptx::Statement& statement : function.body) {
      depth += statement.kind == ptx::StatementKind::open_scope ? 1 : 0;
      depth -= statement.kind == ptx::StatementKind::close_scope ? 1 : 0;
      if (!statement.declared.empty() && statement.declared.front().space == ".shared") {
        if (depth == 0) {
          continue;  // declarations_text() declares it at module level, where hooks can see it.
        }
        has_other_shared_ = true;
      }
      has_other_shared_ |= finds_reserved_shared_memory(statement);
      note_declaration(statement);
      if (statement.tokens.front().is(".loc")) {
        scope.source.read(statement.tokens);
      } else if (statement.kind == ptx::StatementKind::instruction) {
        write_hook(statement, scope);
      }
      // The hooks change how many registers each warp has, so it cannot trade them as it planned.
      code_ += statement.has_opcode("setmaxnreg") ? "" : statement_text(statement);
    }
    write("}}");
  }

  void note_declaration(const ptx::Statement& statement) {
    for (const ptx::Variable& variable : statement.declared) {
      if (variable.space == ".reg") {
        inner_variables_.erase(variable.name);
      } else {
        inner_variables_.insert(variable.name);
      }
    }
  }

  void write_hook(const ptx::Statement& statement, const Scope& scope) {
    const std::vector<SourceLine>& lines = scope.source.lines();
    const std::size_t site = result_.sites.size();
    const std::string_view guard = text_of(statement.guard);
    note_ordering(statement, result_.ordering);
    has_other_shared_ |= statement.has_opcode("mapa");
    if (is_asynchronous_step(statement)) {
      // It is no site, since recordings number the sites. Any number of its own seeds the delay.
      write("{} call warpdiff_delay, ({});", guard, code_.size());
    }
    if (is_barrier(statement)) {
      write("{} call warpdiff_delay, ({});", guard, site);
      if (logs_ && is_for_whole_block(statement)) {
        write("{} call warpdiff_count_barrier, ();", guard);
      }
      result_.sites.push_back({.operation = Operation::wait, .lines = lines});
    } else if (aborts(statement)) {
      write("{} call warpdiff_stop, ({}, 0, 0);", guard, site);
      result_.sites.push_back({.operation = Operation::execute, .lines = lines});
    } else if (const std::optional<Decoder::Accesses> accesses = scope.decoder.decode(statement)) {
      for (const MemoryInstruction& access : *accesses) {
        write_site(guard, access, scope);
      }
      // The address of a kernel parameter lies in no buffer or variable.
      result_.has_other_memory |= statement.has_opcode("cvta") && statement.has_modifier(".param");
    } else {
      const ptx::Tokens name(statement.opcode, statement.modifiers.size() + 1);
      result_.gaps.push_back({std::string(text_of(name)), lines});
    }
  }

  void write_site(std::string_view guard, const MemoryInstruction& access, const Scope& scope) {
    const auto origin = scope.origins.find(access.base);
    write_check(guard, access, origin != scope.origins.end() ? origin->second : nullptr);
    if (logs_ && access.operation != Operation::read && access.space != StateSpace::local) {
      write("{} call (%warpdiff_start), warpdiff_log, ({}, %warpdiff_address);", guard,
            result_.sites.size());
      if (!access.value.empty()) {
        write("{} st.global{} [%warpdiff_start], {};", guard, access.value_type, access.value);
      }
    }
    result_.sites.push_back(
        {access.operation, access.bytes, access.lane_bytes, scope.source.lines(), access.form});
  }

  void write_check(std::string_view guard, const MemoryInstruction& access,
                   const ptx::Variable* origin) {
    const std::string arguments = fmt::format("{}, %warpdiff_address, {}, {}", result_.sites.size(),
                                              access.bytes, access.used_bytes);
    write_address("%warpdiff_address", access.space, access.base, access.displacement, origin);
    if (origin != nullptr &&
        (access.space == StateSpace::generic || access.space == space_of(*origin))) {
      write_address("%warpdiff_start", access.space, origin->name, "0", origin);
      write("{}", size_instruction(*origin, "%warpdiff_size"));
      write("{} call warpdiff_check_within, ({}, {}, %warpdiff_start, %warpdiff_size);", guard,
            arguments, number_of(origin));
    } else if (access.space == StateSpace::shared) {
      write("{} call warpdiff_check_shared, ({});", guard, arguments);
    } else if (access.space == StateSpace::generic || access.space == StateSpace::global) {
      write("{} call warpdiff_check_generic, ({});", guard, arguments);
    } else {
      // The bounds are unknown, so only the alignment can be checked.
      write("{} call warpdiff_check_within, ({}, 0, 0, -1);", guard, arguments);
    }
  }

  /// Writes code that puts `base + displacement` in `destination`. `origin` is the variable that
  /// `base` points into, or null.
  void write_address(std::string_view destination, StateSpace space, std::string_view base,
                     std::string_view displacement, const ptx::Variable* origin) {
    // Shared, local and constant addresses wrap at 32 bits, whatever the width of their register.
    const bool is_narrow = space != StateSpace::generic && space != StateSpace::global;
    const bool is_variable = origin != nullptr && origin->name == base;
    if (is_variable && space == StateSpace::generic) {
      write("cvta{}.u64 {}, {};", origin->space, destination, base);
    } else if (is_narrow && !is_variable && !base.empty() && !inner_variables_.contains(base)) {
      write("cvt.u64.u32 {}, {};", destination, base);
    } else {
      write("mov.u64 {}, {};", destination, base.empty() ? "0" : base);
    }
    write("add.s64 {0}, {0}, {1};", destination, displacement);
    if (is_narrow) {
      write("cvt.s64.s32 {0}, {0};", destination);
    }
  }

  std::size_t number_of(const ptx::Variable* variable) {
    const std::size_t index = std::ranges::find(watched_, variable) - watched_.begin();
    if (index == watched_.size()) {
      watched_.push_back(variable);
    }
    return index + 1;
  }

  const ptx::Module& module_;
  ptx::Reach reach_;
  bool logs_;
  int registers_;
  std::vector<const ptx::Variable*> outer_variables_;
  /// The variables whose bounds are checked: `outer_variables_`, and then stack frames.
  std::vector<const ptx::Variable*> watched_;
  /// Some shared memory is not in `watched_`: it is reserved, declared inside inline PTX, or
  /// another block's.
  bool has_other_shared_ = false;
  /// The names of the variables, other than registers, that functions have declared so far.
  std::set<std::string_view> inner_variables_;
  std::string code_;
  InstrumentedPtx result_;
};

}  // namespace

InstrumentedPtx instrument(const ptx::Module& module, std::string_view kernel, Purpose purpose,
                           int registers) {
  const ptx::Function* entry = module.find_function(kernel);
  if (entry == nullptr || !entry->is_entry || !entry->is_defined) {
    throw Error(fmt::format("warpdiff: nvcc's PTX has no kernel `{}`", kernel));
  }
  return Instrumenter(module, *entry, purpose, registers).run();
}

}  // namespace warpdiff::detail::device::instrumentation
