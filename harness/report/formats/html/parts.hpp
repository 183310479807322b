#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/findings/pictures.hpp"
#include "harness/report/formats.hpp"

// Each function returns a piece of the page as HTML, and escapes the text that it is given.

namespace warpdiff::detail::harness::html {

extern const std::string_view style_sheet;

/// A number with thousands separators: "10,000,000".
std::string grouped(std::uint64_t number);
/// A sentence, with the text between backticks set as code.
std::string sentence(std::string_view text);

/// A finding's text beside its source listing. `launch` may be null.
std::string finding_view(const Diagnostic& finding, const LaunchInfo* launch,
                         const TestRecord& record, SourcePaths& paths);

/// Draws several maps of one buffer over each other. They must all have the same size.
std::string memory_figure(std::span<const MemoryMap* const> maps);
std::string thread_figures(const InvolvedThreads& involved);
std::string timeline_figure(std::span<const TimelineStep> steps);
std::string histogram_figure(const std::string& memory, const ErrorHistogram& histogram);

}  // namespace warpdiff::detail::harness::html
