#include "tools/debug_info/debug_info.hpp"

#include <algorithm>

#include "core/model/demangled_names.hpp"
#include "core/model/names.hpp"
#include "tools/debug_info/outputs.hpp"

namespace warpdiff::detail::tools {
namespace {

/// The type that the pointer at `offset` within `type` points to. Null if no pointer lies there.
const Type* target_at(const Type& type, std::size_t offset) {
  if (type.form == Type::Form::pointer) {
    return &innermost_element(*type.target);
  }
  if (type.form == Type::Form::array) {
    return target_at(*type.target, offset % type.target->size);
  }
  for (const Member& member : type.members) {
    if (offset - member.offset < member.type->size) {
      if (const Type* target = target_at(*member.type, offset - member.offset)) {
        return target;
      }
    }
  }
  return nullptr;
}

/// Adds every type that `holder` leads to through any chain of pointers, under its pointee_name().
/// The harness uses these types for memory that was allocated as plain bytes.
void add_pointees(const Type& holder, std::vector<ElementDescription>& elements) {
  const Layout layout = flatten(holder);
  for (const Field& field : layout.fields) {
    const Type* target =
        field.scalar == Scalar::pointer ? target_at(holder, field.offset) : nullptr;
    if (target == nullptr || target->size == 0) {
      continue;
    }
    std::string name = pointee_name(layout, field);
    if (std::ranges::count(elements, name, &ElementDescription::name) == 0) {
      elements.push_back({std::move(name), flatten(*target)});
      add_pointees(*target, elements);
    }
  }
}

/// The type T of the function type_anchor<T>(T*). Null if the function or the type's definition is
/// missing from the debug information.
const Type* anchored_type(CompiledFile& program, const ElfSymbol* anchor) {
  if (anchor == nullptr) {
    return nullptr;
  }
  const std::vector<TypedParameter> parameters = program.parameters_of(*anchor);
  const Type* type = parameters.size() == 1 ? parameters.front().type->target : nullptr;
  return type != nullptr && type->size != 0 ? type : nullptr;
}

/// `emulator` may be null. If it is not, a type that it lays out differently gets a conflict.
std::vector<ElementDescription> read_elements(CompiledFile& program, CompiledFile* emulator,
                                              const std::vector<MarkedFunction>& anchors) {
  std::vector<ElementDescription> elements;
  for (const MarkedFunction& anchor : anchors) {
    // Two local types with the same name in one function cannot be told apart at run time.
    if (std::ranges::count(anchors, anchor.name, &MarkedFunction::name) > 1) {
      continue;
    }
    const Type* host = anchored_type(program, anchor.symbol);
    if (host == nullptr) {
      continue;
    }
    ConflictFinder finder;
    const Type* device =
        emulator != nullptr ? anchored_type(*emulator, emulator->find_function(anchor.symbol->name))
                            : nullptr;
    if (device != nullptr) {
      finder.compare(*host, *device, "an element");
    }
    elements.push_back({.name = anchor.name, .layout = flatten(*host)});
    if (!finder.conflicts().empty()) {
      elements.back().conflict = finder.conflicts().front();
    }
    add_pointees(*host, elements);
  }
  return elements;
}

/// The stack frame size of each device function that was not inlined, by function_name().
std::map<std::string, std::size_t> gpu_frames(const OpenedOutputs& opened) {
  std::map<std::string, std::size_t> frames;
  if (opened.resources.empty()) {
    return frames;
  }
  const ResourceTable& newest = opened.resources.rbegin()->second;
  for (const auto& [symbol, resources] : newest) {
    const ptx::Function* function = opened.gpu.find_function(symbol);
    if (function != nullptr && !function->is_entry) {
      std::size_t& frame = frames[function_name(symbol)];
      frame = std::max(frame, resources.frame_bytes);
    }
  }
  return frames;
}

/// A function's symbol without the suffix that g++ gives a specialised copy, such as `.isra.0`.
/// Empty for a fragment that g++ split off a function, since entering a fragment is not a call.
std::string_view original_symbol(std::string_view symbol) {
  const bool is_piece = symbol.find(".cold") != std::string_view::npos ||
                        symbol.find(".part.") != std::string_view::npos;
  return is_piece ? std::string_view() : symbol.substr(0, symbol.find('.'));
}

std::vector<DeviceFunction> read_functions(const OpenedOutputs& opened) {
  const std::map<std::string, std::size_t> frames = gpu_frames(opened);
  // The map is keyed by address, because one function may have several symbols.
  std::map<std::uint64_t, DeviceFunction> found;
  for (const ElfSymbol& symbol : opened.emulator.symbols()) {
    const auto frame = frames.find(function_name(original_symbol(symbol.name)));
    if (symbol.is_function && frame != frames.end()) {
      found[symbol.address] = {.emulator_address = symbol.address,
                               .emulator_bytes = symbol.size,
                               .frame_bytes = frame->second};
    }
  }
  std::vector<DeviceFunction> functions;
  functions.reserve(found.size());
  for (const auto& [address, function] : found) {
    functions.push_back(function);
  }
  return functions;
}

}  // namespace

std::vector<ElementDescription> read_element_types(const std::filesystem::path& host_object) {
  CompiledFile program(host_object);
  return read_elements(program, nullptr, marked_functions(program));
}

void read_debug_info(const PassOutputs& outputs, Build& build) {
  OpenedOutputs opened{.host = CompiledFile(outputs.host_object),
                       .emulator = CompiledFile(outputs.emulator_image),
                       .gpu = ptx::Module(outputs.ptx),
                       .ptxas_options = outputs.ptxas_options};
  for (const auto& [architecture, log] : outputs.ptxas_logs) {
    opened.resources[architecture] = parse_ptxas_log(log);
  }

  std::vector<MarkedFunction> kernels;
  std::vector<MarkedFunction> anchors;
  for (const MarkedFunction& function : marked_functions(opened.host)) {
    (instantiates(function.name, "type_anchor") ? anchors : kernels).push_back(function);
  }
  build.elements = read_elements(opened.host, &opened.emulator, anchors);
  for (const MarkedFunction& kernel : kernels) {
    if (kernel.symbol != nullptr) {
      for (const TypedParameter& parameter : opened.host.parameters_of(*kernel.symbol)) {
        add_pointees(*parameter.type, build.elements);
      }
    }
  }
  build.variables = read_variables(opened);
  build.kernels = read_kernels(opened, kernels, build.variables);
  add_ptx_variables(opened.gpu, build.variables);
  build.functions = read_functions(opened);
}

}  // namespace warpdiff::detail::tools
