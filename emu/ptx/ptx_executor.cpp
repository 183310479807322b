#include "emu/ptx/ptx_executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <warpdiff/error.hpp>

#include "core/findings/phrases.hpp"
#include "core/model/demangled_names.hpp"
#include "core/model/library_files.hpp"
#include "core/model/names.hpp"
#include "emu/ptx/ptx_block.hpp"
#include "emu/ptx/shared_layout.hpp"
#include "emu/ptx/steps.hpp"

namespace warpdiff::detail::emu {
namespace {

bool has_users_line(const PtxInstruction& instruction) {
  return std::ranges::any_of(ptx::call_chain(instruction.location),
                             [](const auto* at) { return !is_library_file(at->file); });
}

/// A load that nvcc has moved loses its line, and seems to belong to the instruction before it. If
/// that is a library's, the user's line that first takes the value is the better guess.
const ptx::SourceLocation* likely_location(const PtxInstruction& load) {
  if (load.step != step::load || load.has_own_line || has_users_line(load)) {
    return load.location;
  }
  for (const PtxInstruction* next = &load + 1; next->flow == PtxInstruction::Flow::next; ++next) {
    if (std::ranges::count(next->operands, load.operands.front()) != 0) {
      return has_users_line(*next) ? next->location : load.location;
    }
  }
  return load.location;
}

}  // namespace

PtxExecutor::PtxExecutor(const Build& build) : module_(LoadedModule::of(build)) {}

RunResult PtxExecutor::execute(const Job& job, const DeviceMemory& memory,
                               const RunSettings& settings,
                               std::span<const Observers> observers) const {
  const ptx::Function* entry = module_.syntax().find_function(job.kernel->gpu_symbol);
  if (entry == nullptr || !entry->is_entry || !entry->is_defined ||
      entry->parameters.size() != job.arguments.size()) {
    throw Error(
        fmt::format("warpdiff: the PTX has no kernel that matches `{}`", job.kernel->display_name));
  }
  const DecodedFunction& kernel = module_.decoded(*entry);
  const std::vector<FramePart>& parts = kernel.signature.parameters;
  const std::size_t parameter_bytes = parts.empty() ? 0 : parts.back().offset + parts.back().size;
  std::vector<Lanes<std::uint64_t>> storage(parameter_bytes / sizeof(Lanes<std::uint64_t>) + 1);
  const Address parameters = core::address_of(storage.data());
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Bytes& argument = job.arguments[index];
    std::copy_n(argument.begin(), std::min<std::size_t>(argument.size(), parts[index].size),
                pointer_at(parameters + parts[index].offset));
  }
  PtxRun ptx_run{module_,
                 kernel,
                 module_.stack_bytes(*entry) +
                     (kernel.makes_calls ? 4 * (job.stack_bytes - default_stack_bytes) : 0),
                 {.begin = parameters,
                  .size = parameter_bytes,
                  .space = Space::constant,
                  .name = "the kernel's parameters"},
                 DeviceHeap(job, memory.has_race_filter(), settings.fill)};
  const bool has_clusters = volume(job.shape.cluster) != 1;
  ptx_run.has_gates = has_clusters || job.kernel->is_asynchronous;
  if (has_clusters || job.kernel->uses_async_proxy) {
    ptx_run.packed_shared = pack_shared_variables(module_, *entry, job.shape.shared_bytes);
  }

  Run run(job, memory, settings, observers.size() == 1);
  std::vector<std::unique_ptr<Worker>> workers;
  for (const Observers& own : observers) {
    workers.push_back(std::make_unique<PtxWorker>(run, own, ptx_run));
  }
  RunResult result = run.execute(workers);
  result.heap = ptx_run.heap.result();
  return result;
}

std::vector<Frame> PtxExecutor::frames_at(CodeAddress site) const {
  const auto* instruction = pointer_at<const PtxInstruction>(site);
  std::vector<Frame> frames;
  for (const ptx::SourceLocation* at :
       ptx::call_chain(site != 0 ? likely_location(*instruction) : nullptr)) {
    const std::string_view symbol =
        at->function.empty() ? instruction->function->name : at->function;
    frames.push_back({ptx::unescaped_path(at->file), at->line, at->column,
                      cut_to_line(readable(without_parameters(function_name(symbol))))});
  }
  return frames;
}

std::optional<std::vector<std::string>> PtxExecutor::lines_never_run(const Kernel& kernel) const {
  const std::vector<PtxInstruction>& code =
      module_.decoded(*module_.syntax().find_function(kernel.gpu_symbol)).code;
  if (std::ranges::none_of(code, &PtxInstruction::has_run)) {
    return std::nullopt;
  }
  std::map<std::pair<std::string_view, int>, bool> has_run;
  for (const PtxInstruction& instruction : code) {
    for (const ptx::SourceLocation* at : ptx::call_chain(instruction.location)) {
      has_run[{at->file, at->line}] |= instruction.has_run;
    }
  }
  std::vector<std::string> lines;
  for (const auto& [place, is_covered] : has_run) {
    if (!is_covered && place.second != 0 && !is_library_file(place.first)) {
      lines.push_back(
          fmt::format("{}:{}", base_name(ptx::unescaped_path(place.first)), place.second));
    }
  }
  return lines;
}

Address PtxExecutor::address_of(const Variable& variable) const {
  return module_.address_of(variable);
}

bool PtxExecutor::is_aligned_barrier(CodeAddress site) const {
  return pointer_at<const PtxInstruction>(site)->immediate != 0;
}

std::size_t PtxExecutor::variable_margin() const {
  return variable_gap / 2;
}

const Contents& PtxExecutor::initial_bytes(const Variable& variable) const {
  return module_.initial_bytes(variable);
}

}  // namespace warpdiff::detail::emu
