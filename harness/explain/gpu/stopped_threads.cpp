#include "harness/explain/gpu/stopped_threads.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "core/findings/phrases.hpp"
#include "core/model/names.hpp"
#include "harness/explain/gpu/instrumented_kernels.hpp"
#include "harness/report/phrases.hpp"

namespace warpdiff::detail {
namespace {

/// The memory that a stop's offset is measured from.
struct Anchorage {
  /// Empty for a stack frame.
  std::string name;
  /// As in "shared `tile`".
  std::string phrase;
  std::size_t size = 0;
  /// 0 where only the emulator knows the type.
  std::size_t element_bytes = 0;
};

Anchorage anchorage_of(const std::string& name, std::size_t size, const Layout& element) {
  return {name, fmt::format("`{}`", name), size, element.size};
}

Anchorage anchorage_of(const instrumentation::WatchedVariable& variable, const Job& job) {
  if (variable.space == instrumentation::StateSpace::local) {
    return {.phrase = "a stack frame", .size = variable.size};
  }
  const std::vector<Variable>& known = job.build->variables;
  if (const auto found = std::ranges::find(known, variable.symbol, &Variable::gpu_symbol);
      found != known.end()) {
    return anchorage_of(found->name, found->size, found->element);
  }
  const std::string name = bare_name(variable);
  const char* space = variable.space == instrumentation::StateSpace::shared ? "shared " : "";
  return {.name = name,
          .phrase = fmt::format("{}`{}`", space, name),
          .size = variable.size != 0 ? variable.size : job.shape.shared_bytes};
}

std::optional<Anchorage> anchorage_of(const Stop& stop, const Job& job) {
  const std::vector<instrumentation::WatchedVariable>& variables =
      instrumented_kernel(job).code().variables;
  if (stop.anchor == Stop::Anchor::buffer && stop.index < job.regions.size()) {
    const Region& region = job.regions[stop.index];
    return anchorage_of(region.name, region.bytes.size(), region.element);
  }
  if (stop.anchor == Stop::Anchor::variable && stop.index < variables.size()) {
    return anchorage_of(variables[stop.index], job);
  }
  return std::nullopt;
}

uint3 unflattened(std::uint64_t index, const dim3& extent) {
  return {static_cast<unsigned>(index % extent.x),
          static_cast<unsigned>(index / extent.x % extent.y),
          static_cast<unsigned>(index / extent.x / extent.y)};
}

std::string stray_pointer(const Stop& stop) {
  if (stop.misaligned) {
    return "at a misaligned address";
  }
  if (stop.anchor != Stop::Anchor::null) {
    return "through a pointer to none of the launch's memory";
  }
  return stop.offset == 0 ? "through a null pointer"
                          : fmt::format("through a null pointer plus {} bytes", stop.offset);
}

/// Says where in the memory the access lay, and tells the Access too.
std::string locate_in(const Anchorage& memory, const Stop& stop, const instrumentation::Site& site,
                      Access& access) {
  const bool starts_inside = stop.offset >= 0 && !stop.misaligned;
  const std::int64_t offset =
      starts_inside ? std::max(stop.offset, static_cast<std::int64_t>(memory.size)) : stop.offset;
  const auto unit = static_cast<std::int64_t>(
      memory.element_bytes != 0 ? memory.element_bytes : std::max<std::size_t>(site.lane_bytes, 1));
  const std::int64_t element = offset / unit - (offset % unit < 0 ? 1 : 0);
  if (!memory.name.empty()) {
    access.memory = memory.name;
    access.element = element;
  }
  if (stop.misaligned) {
    return fmt::format("at byte {} of {}, which is misaligned", offset, memory.phrase);
  }
  if (memory.element_bytes == 0) {
    return fmt::format("at byte {} of {}, which has {}", offset, memory.phrase,
                       counted(memory.size, "byte"));
  }
  return fmt::format("at element {} of {}, which has {}", element, memory.phrase,
                     counted(memory.size / memory.element_bytes, "element"));
}

Diagnostic finding_of_stop(const Stop& stop, const instrumentation::Site& site, const Job& job,
                           const std::string& where) {
  Diagnostic finding{.count = stop.threads, .accesses = {access_of(stop.lowest, site, job)}};
  Access& access = finding.accesses.front();
  if (site.operation == Operation::execute) {
    finding.kind = Kind::assertion;
    finding.fact = fmt::format("{}, {} trapped or failed an assert", where, actor_of(access));
    return finding;
  }
  const std::optional<Anchorage> memory = anchorage_of(stop, job);
  finding.kind = memory ? Kind::out_of_bounds : Kind::invalid_pointer;
  finding.kind = stop.misaligned ? Kind::misaligned : finding.kind;
  const std::string target = memory ? locate_in(*memory, stop, site, access) : stray_pointer(stop);
  finding.fact = fmt::format("{}, {} of {} {}, by {}", where, to_string(site.operation),
                             counted(site.bytes, "byte"), target, actor_of(access));
  return finding;
}

/// An unrolled loop makes several sites of one line.
bool is_same_bug(const Diagnostic& first, const Diagnostic& second) {
  const Access& one = first.accesses.front();
  const Access& other = second.accesses.front();
  return first.kind == second.kind && one.memory == other.memory &&
         one.place.line == other.place.line && one.place.file == other.place.file;
}

}  // namespace

std::vector<SourcePlace> places_of(std::span<const instrumentation::SourceLine> lines,
                                   const Image& image) {
  std::vector<SourcePlace> places;
  for (const instrumentation::SourceLine& line : lines) {
    // The two compilers may spell one path differently.
    const auto path = std::filesystem::path(line.file).lexically_normal();
    for (const auto& [file, text] : image.sources) {
      if (std::filesystem::path(file).lexically_normal() == path) {
        const auto index = static_cast<std::size_t>(line.line) - 1;
        places.push_back(
            {.file = file, .line = line.line, .text = index < text.size() ? text[index] : ""});
        break;
      }
    }
  }
  if (places.empty() && !lines.empty()) {
    places.push_back({.file = lines.front().file, .line = lines.front().line});
  }
  return places;
}

std::string bare_name(const instrumentation::WatchedVariable& variable) {
  const std::string name = function_name(variable.symbol);
  return name.substr(name.rfind(':') + 1);
}

Access access_of(const GpuThread& thread, const instrumentation::Site& site, const Job& job) {
  Access access{.operation = site.operation,
                .block = unflattened(thread.block, job.shape.grid),
                .thread = unflattened(thread.thread, job.shape.block)};
  if (const std::vector<SourcePlace> places = places_of(site.lines, *job.image); !places.empty()) {
    access.place = places.front();
    access.callers.assign(places.begin() + 1, places.end());
  }
  return access;
}

std::string actor_of(const Access& access) {
  return performer_of(access) + at_line(access.place);
}

std::vector<Diagnostic> findings_of_stops(const Job& job, std::span<const Stop> stops,
                                          const std::string& where) {
  std::vector<Stop> ranked(stops.begin(), stops.end());
  std::ranges::stable_sort(ranked, {}, &Stop::lowest);
  std::vector<Diagnostic> findings;
  for (const Stop& stop : ranked) {
    const std::vector<instrumentation::Site>& sites = instrumented_kernel(job).code().sites;
    if (stop.site >= sites.size()) {
      continue;
    }
    Diagnostic finding = finding_of_stop(stop, sites[stop.site], job, where);
    const auto same = std::ranges::find_if(
        findings, [&](const Diagnostic& earlier) { return is_same_bug(earlier, finding); });
    if (same != findings.end()) {
      same->count += finding.count;
    } else {
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

}  // namespace warpdiff::detail
