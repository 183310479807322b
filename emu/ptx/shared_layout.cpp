#include "emu/ptx/shared_layout.hpp"

#include <algorithm>

#include "core/ptx/reach.hpp"
#include "emu/ptx/constants.hpp"

namespace warpdiff::detail::emu {
namespace {

constexpr std::size_t widest_swizzle = 1024;

/// In ptxas's order: the functions' own variables, and then the module's, each as they are
/// declared.
std::vector<const ptx::Variable*> shared_variables_of(const ptx::Reach& reach) {
  std::vector<const ptx::Variable*> variables;
  for (const ptx::Function* function : reach.functions) {
    for (const ptx::Statement& statement : function->body) {
      for (const ptx::Variable& variable : statement.declared) {
        variables.push_back(&variable);
      }
    }
  }
  std::vector<const ptx::Variable*> outer = reach.variables;
  std::erase_if(outer, [&](const ptx::Variable* variable) {
    return std::ranges::count(variables, variable) != 0;
  });
  std::ranges::sort(outer, {}, [](const ptx::Variable* variable) { return variable->name.data(); });
  variables.insert(variables.end(), outer.begin(), outer.end());
  std::erase_if(variables,
                [](const ptx::Variable* variable) { return variable->space != ".shared"; });
  return variables;
}

/// ptxas takes the widest alignment that any kernel of the module asks for.
std::size_t dynamic_alignment(const ptx::Module& module) {
  std::size_t widest = 16;
  for (const auto& [name, variable] : module.variables()) {
    if (variable.space == ".shared" && variable.size == 0) {
      widest = std::max(widest, alignment_of(variable.declaration));
    }
  }
  return widest;
}

}  // namespace

std::vector<PackedVariable> pack_shared_variables(LoadedModule& module, const ptx::Function& kernel,
                                                  std::size_t dynamic_bytes) {
  const ptx::Reach reach = reach_of(module.syntax(), kernel);
  std::vector<PackedVariable> packed;
  std::size_t end = reserved_shared.bytes;
  const ptx::Variable* dynamic = nullptr;
  for (const ptx::Variable* variable : shared_variables_of(reach)) {
    if (variable->size == 0) {
      dynamic = variable;
    } else {
      end = round_up(end, alignment_of(variable->declaration));
      packed.push_back(
          {&module.shared_declaration(*variable, kernel), static_cast<std::uint32_t>(end)});
      end += variable->size;
    }
  }
  if (dynamic != nullptr) {
    end = round_up(end, dynamic_alignment(module.syntax()));
    packed.push_back(
        {&module.shared_declaration(*dynamic, kernel), static_cast<std::uint32_t>(end)});
    end += dynamic_bytes;
  }
  const std::size_t spare = packed_bytes - std::min<std::size_t>(end, packed_bytes);
  const std::size_t gap = spare / (packed.size() + 1) / widest_swizzle * widest_swizzle;
  for (std::size_t index = 0; index < packed.size(); ++index) {
    packed[index].offset += (index + 1) * gap;
  }
  if (reach.canonical_text.find(reserved_shared_register) != std::string::npos) {
    packed.push_back({&reserved_shared, 0});
  }
  return packed;
}

}  // namespace warpdiff::detail::emu
