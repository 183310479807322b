#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/findings/pictures.hpp"
#include "harness/report/formats/source_paths.hpp"
#include "harness/report/test_record.hpp"

// Each gives a piece of the page. Their arguments are plain text, which they escape.

namespace warpdiff::detail::html {

extern const std::string_view style_sheet;

/// "10,000,000".
std::string grouped(std::uint64_t number);
/// A sentence, with what stands in backticks as code.
std::string sentence(std::string_view text);

/// Its words beside its source. `launch` may be null.
std::string finding_view(const Diagnostic& finding, const LaunchInfo* launch,
                         const TestRecord& record, SourcePaths& paths);
/// The source alone.
std::string listings(const Diagnostic& finding, const TestRecord& record, SourcePaths& paths);

/// Maps of one memory, which must be of one size, drawn over each other.
std::string memory_figure(std::span<const MemoryMap* const> maps);
std::string thread_figures(const InvolvedThreads& involved);
std::string histogram_figure(const std::string& memory, const ErrorHistogram& histogram);

}  // namespace warpdiff::detail::html
