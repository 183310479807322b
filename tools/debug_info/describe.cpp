#include "tools/debug_info/describe.hpp"

#include <algorithm>

#include "core/model/names.hpp"
#include "tools/debug_info/conflicts.hpp"
#include "tools/debug_info/flatten.hpp"
#include "tools/debug_info/kernels.hpp"
#include "tools/debug_info/passes.hpp"
#include "tools/debug_info/pointees.hpp"
#include "tools/debug_info/spelling.hpp"
#include "tools/debug_info/variables.hpp"

namespace warpdiff::detail {
namespace {

/// The T of a type_anchor<T>(T*); null if the compiler left it out or did not describe it.
const Type* anchored_type(Program& program, const ElfSymbol* anchor) {
  if (anchor == nullptr) {
    return nullptr;
  }
  const std::vector<TypedName> parameters = program.parameters_of(*anchor);
  const Type* type = parameters.size() == 1 ? parameters.front().type->target : nullptr;
  return type != nullptr && type->size != 0 ? type : nullptr;
}

std::optional<ElementDescription> describe_element(Passes& passes, const MarkedFunction& anchor) {
  const Type* host = anchored_type(passes.host, anchor.symbol);
  if (host == nullptr) {
    return std::nullopt;
  }
  ElementDescription element{.name = anchor.name, .layout = flatten(*host)};
  const ElfSymbol* device_anchor = passes.emulator.find_function(anchor.symbol->name);
  if (const Type* device = anchored_type(passes.emulator, device_anchor)) {
    ConflictFinder finder;
    finder.compare(*host, *device, "an element");
    if (!finder.conflicts().empty()) {
      element.conflict = finder.conflicts().front();
    }
  }
  return element;
}

std::vector<ElementDescription> describe_elements(Passes& passes,
                                                  const std::vector<MarkedFunction>& anchors) {
  std::vector<ElementDescription> elements;
  for (const MarkedFunction& anchor : anchors) {
    // Types of one name in two blocks of a function cannot be told apart at run time.
    if (std::ranges::count(anchors, anchor.name, &MarkedFunction::name) > 1) {
      continue;
    }
    if (std::optional<ElementDescription> element = describe_element(passes, anchor)) {
      elements.push_back(std::move(*element));
      describe_pointees(*anchored_type(passes.host, anchor.symbol), elements);
    }
  }
  return elements;
}

void describe_parameter_pointees(Program& host, const MarkedFunction& kernel,
                                 std::vector<ElementDescription>& elements) {
  if (kernel.symbol == nullptr) {
    return;
  }
  for (const TypedName& parameter : host.parameters_of(*kernel.symbol)) {
    describe_pointees(*parameter.type, elements);
  }
}

/// The frame of each function that ptxas assembled on its own, by function_name().
std::map<std::string, std::size_t> gpu_frames(const Passes& passes) {
  std::map<std::string, std::size_t> frames;
  if (passes.resources.empty()) {
    return frames;
  }
  const ResourceTable& newest = passes.resources.rbegin()->second;
  for (const auto& [symbol, resources] : newest) {
    const ptx::Function* function = passes.gpu.find_function(symbol);
    if (function != nullptr && !function->is_entry) {
      std::size_t& frame = frames[function_name(symbol)];
      frame = std::max(frame, resources.frame_bytes);
    }
  }
  return frames;
}

/// A function's symbol without the suffix that g++ gives a specialised copy, such as `.isra.0`.
/// Empty for a piece that was split off a function, which is no call of its own.
std::string_view original_symbol(std::string_view symbol) {
  const bool is_piece = symbol.find(".cold") != std::string_view::npos ||
                        symbol.find(".part.") != std::string_view::npos;
  return is_piece ? std::string_view() : symbol.substr(0, symbol.find('.'));
}

std::vector<DeviceFunction> describe_functions(const Passes& passes) {
  const std::map<std::string, std::size_t> frames = gpu_frames(passes);
  // By address, since a function may have several symbols.
  std::map<std::uint64_t, DeviceFunction> found;
  for (const ElfSymbol& symbol : passes.emulator.symbols()) {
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

void describe_build(const PassOutputs& outputs, Build& build) {
  Passes passes{.host = Program(outputs.host_object),
                .emulator = Program(outputs.emulator_image),
                .gpu = ptx::Module(outputs.ptx),
                .ptxas_options = outputs.ptxas_options};
  for (const auto& [architecture, log] : outputs.ptxas_logs) {
    passes.resources[architecture] = parse_ptxas_log(log);
  }

  std::vector<MarkedFunction> kernels;
  std::vector<MarkedFunction> anchors;
  for (const MarkedFunction& function : marked_functions(passes.host)) {
    (instantiates(function.name, "type_anchor") ? anchors : kernels).push_back(function);
  }
  build.elements = describe_elements(passes, anchors);
  for (const MarkedFunction& kernel : kernels) {
    describe_parameter_pointees(passes.host, kernel, build.elements);
  }
  build.variables = describe_variables(passes);
  build.kernels = describe_kernels(passes, kernels, build.variables);
  build.functions = describe_functions(passes);
}

std::set<std::string> files_with_code(const std::filesystem::path& emulator_image) {
  return files_with_code(ElfFile(emulator_image));
}

}  // namespace warpdiff::detail
