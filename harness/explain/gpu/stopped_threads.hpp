#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/findings/diagnostic.hpp"

#include "core/model/job.hpp"
#include "device/instrument/instrument.hpp"
#include "device/instrument/results.hpp"

namespace warpdiff::detail {

/// Those of the lines that lie in the user's files, or else the innermost.
std::vector<SourcePlace> places_of(std::span<const instrumentation::SourceLine> lines,
                                   const Image& image);

/// Of a variable that only the PTX describes, without its scope.
std::string bare_name(const instrumentation::WatchedVariable& variable);

/// A thread at a site, with no memory named.
Access access_of(const GpuThread& thread, const instrumentation::Site& site, const Job& job);
/// As in " at scan.cu:12", or empty for a place that is not known.
std::string at_line(const SourcePlace& place);
/// As in "block (1,0,0) thread (5,0,0) at scan.cu:12".
std::string actor_of(const Access& access);

/// A finding for each line and memory at which the instrumented kernel stopped threads, lowest
/// thread first. It has one access, and a message that starts with `where`. A trap's kind is
/// `assertion`.
std::vector<Diagnostic> findings_of_stops(const Job& job, std::span<const Stop> stops,
                                          const std::string& where);

}  // namespace warpdiff::detail
