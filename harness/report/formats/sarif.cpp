#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <warpdiff/finding.hpp>
#include "core/findings/phrases.hpp"
#include "harness/report/escaping.hpp"
#include "harness/report/formats.hpp"
#include "harness/report/phrases.hpp"
#include "harness/report/test_record.hpp"

namespace warpdiff::detail::harness {
namespace {

/// What every finding of the kind means, as a sentence.
const char* summary_of(Kind kind) {
  switch (kind) {
    case Kind::out_of_bounds:
      return "An access lies outside its buffer, variable or array.";
    case Kind::misaligned:
      return "An address is not aligned for the type that is accessed.";
    case Kind::invalid_pointer:
      return "A pointer is null, wild, freed, or to memory of the other side.";
    case Kind::uninitialized_read:
      return "Memory is read that nothing has written.";
    case Kind::data_race:
      return "Two threads touch the same memory, one writes, and nothing orders them.";
    case Kind::barrier_divergence:
      return "Threads of one block wait at different barriers, or skip one.";
    case Kind::warp_mask:
      return "A warp operation's mask does not match the lanes that take part.";
    case Kind::deadlock:
      return "Every live thread waits for ever.";
    case Kind::timeout:
      return "The launch did not end in time, and was not fully checked.";
    case Kind::invalid_launch:
      return "The launch breaks a limit of the GPU.";
    case Kind::assertion:
      return "An assertion failed.";
    case Kind::stack_overflow:
      return "A thread needs more stack than the GPU gives it.";
    case Kind::undefined_arithmetic:
      return "An arithmetic operation has no defined result.";
    case Kind::restrict_alias:
      return "Memory that is written through a __restrict__ pointer is also reached through "
             "another.";
    case Kind::layout_mismatch:
      return "A type is laid out differently on the host and on the device.";
    case Kind::output_mismatch:
      return "Two results of one launch differ.";
    case Kind::error_mismatch:
      return "The launch failed on one side only.";
    case Kind::gpu_nondeterminism:
      return "The GPU's runs of one launch disagree.";
    case Kind::unsupported:
      return "The emulator reached something that it cannot run.";
    case Kind::unwritten_output:
      return "An output buffer is left partly unwritten.";
    case Kind::gpu_unavailable:
      return "A GPU was needed, and none could run the launch.";
    case Kind::unusable_recording:
      return "The launch's recording is missing, stale or damaged.";
    case Kind::invalid_copy:
      return "A copy is out of bounds, or in the wrong direction.";
    case Kind::invalid_free:
      return "Memory is freed that is not allocated, or by the wrong call.";
    case Kind::leak:
      return "Device memory is never freed.";
    case Kind::unchecked_error:
      return "The program never looks at an error that CUDA returned.";
    case Kind::not_checked:
      break;
  }
  return "A part of the test was not checked.";
}

using Json = nlohmann::ordered_json;

/// One SARIF result: a finding, and all the tests that have it.
struct Alert {
  const TestRecord* record = nullptr;
  const Diagnostic* finding = nullptr;
  std::set<std::string> tests;
};

/// A SARIF message. Braces and "[text](target)" are escaped, since SARIF reads them as a
/// placeholder and a link.
Json message_of(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "" : "\n") + printable(line);
  }
  return {{"text", replaced(replaced(replaced(text, "{", "{{"), "}", "}}"), "](", "] (")}};
}

Json rule_of(Kind kind) {
  const Json summary = {{"text", summary_of(kind)}};
  return {{"id", to_string(kind)},
          {"name", dashed(kind)},
          {"shortDescription", summary},
          {"fullDescription", summary},
          {"help",
           {{"text", fmt::format("{} warpdiff's docs/reference/findings.md gives the usual cure.",
                                 summary_of(kind))}}},
          {"properties", {{"tags", Json::array({"cuda", "correctness"})}}}};
}

Json location_of(const SourcePlace& place, SourcePaths& paths) {
  const std::filesystem::path& path = paths(place.file);
  const std::string uri = percent_encoded(path.string());
  Json physical{
      {"artifactLocation", path.is_absolute() ? Json{{"uri", "file://" + uri}}
                                              : Json{{"uri", uri}, {"uriBaseId", "%SRCROOT%"}}},
      {"region", {{"startLine", std::max(place.line, 1)}}}};
  if (!place.text.empty()) {
    physical["region"]["snippet"] = {{"text", place.text}};
  }
  return {{"physicalLocation", physical}};
}

/// Code scanning drops a result that has no location, so such a finding is placed at its test or
/// program.
SourcePlace main_place(const Alert& alert) {
  if (const std::vector<SourcePlace> places = places_of(*alert.finding); !places.empty()) {
    return places.front();
  }
  const TestRecord& record = *alert.record;
  return record.place.file.empty() ? SourcePlace{record.report.program} : record.place;
}

Json related_locations(const Diagnostic& finding, SourcePaths& paths) {
  Json locations = Json::array();
  const auto add = [&](const SourcePlace& place, const std::string& words) {
    if (!place.file.empty()) {
      Json location = location_of(place, paths);
      location["id"] = locations.size();
      location["message"] = message_of({words});
      locations.push_back(std::move(location));
    }
  };
  for (const Access& access : finding.accesses) {
    const std::string memory = access.memory.empty() ? "" : " of " + element_of(access);
    add(access.place,
        fmt::format("{}{} by {}", to_string(access.operation), memory, performer_of(access)));
    for (const SourcePlace& caller : access.callers) {
      add(caller, "called from here");
    }
  }
  return locations;
}

Json result_message(const Alert& alert) {
  const Diagnostic& finding = *alert.finding;
  const ReportData& data = alert.record->report;
  const Finding worded = render(finding);
  std::vector<std::string> lines = further_lines(worded);
  if (const LaunchInfo* launch = launch_of(finding, data)) {
    lines.insert(lines.begin(), launch_line(*launch));
  }
  lines.insert(lines.begin(), worded.message.empty() ? summary_of(finding.kind) : worded.message);
  if (!worded.help.empty()) {
    lines.push_back("help: " + worded.help);
  }
  lines.push_back("replay: " + replay_command(data, alert.record->test));
  return message_of(lines);
}

Json result_of(const Alert& alert, SourcePaths& paths) {
  const Diagnostic& finding = *alert.finding;
  Json result{{"ruleId", to_string(finding.kind)},
              {"level", to_string(finding.severity)},
              {"message", result_message(alert)},
              {"locations", Json::array({location_of(main_place(alert), paths)})},
              {"relatedLocations", related_locations(finding, paths)},
              {"properties", {{"tests", alert.tests}}}};
  if (const LaunchInfo* launch = launch_of(finding, alert.record->report)) {
    result["properties"]["kernel"] = launch->kernel;
  }
  return result;
}

/// The text whose hash lets code scanning recognise a result in later commits: the finding's kind,
/// cause, kernel, memory and source text. It has no line number, so edits elsewhere leave it alone.
std::string fingerprint_text(const Diagnostic& finding, const TestRecord& record) {
  std::set<std::string> subjects;
  for (const Access& access : finding.accesses) {
    subjects.insert(fmt::format("{}\t{}\t{}", base_name(access.place.file),
                                trimmed_source(access.place), access.memory));
  }
  if (subjects.empty()) {
    // The result is shown at its test, so each test has its own.
    subjects.insert(finding.memory + finding.fact.subject() + '\n' + name_of(record));
  }
  return fmt::format("{}\n{}\n{}\n{}", to_string(finding.kind), render(finding).cause,
                     kernel_of(finding, record.report), fmt::join(subjects, "\n"));
}

/// The alerts, sorted by their fingerprint's text and then by their key.
auto alerts_of(const TestRun& run) {
  std::map<std::pair<std::string, FindingKey>, Alert> alerts;
  for (const TestRecord& record : run.records) {
    for (const Diagnostic& finding : record.report.findings) {
      const std::pair key(fingerprint_text(finding, record), key_of(finding));
      alerts.try_emplace(key, Alert{&record, &finding}).first->second.tests.insert(name_of(record));
    }
  }
  return alerts;
}

Json invocation_of(const TestRun& run) {
  Json notifications = Json::array();
  for (const BadFile& file : run.bad_files) {
    notifications.push_back(
        {{"level", "error"},
         {"message", message_of({fmt::format("cannot use {}: {}", file.path, file.cause)})}});
  }
  return {{"executionSuccessful", run.bad_files.empty()},
          {"toolExecutionNotifications", notifications}};
}

}  // namespace

std::string render_sarif(const TestRun& run, const std::filesystem::path& root) {
  SourcePaths paths(root);
  Json rules = Json::array();
  Json results = Json::array();
  std::map<Kind, std::size_t> rule_indices;
  std::map<std::string, int> occurrences;
  for (const auto& [key, alert] : alerts_of(run)) {
    const auto [rule, is_new] = rule_indices.emplace(alert.finding->kind, rules.size());
    if (is_new) {
      rules.push_back(rule_of(rule->first));
    }
    Json result = result_of(alert, paths);
    result["ruleIndex"] = rule->second;
    // GitHub matches results across commits by this fingerprint. Results with the same text get a
    // counter.
    const std::string& text = key.first;
    result["partialFingerprints"]["primaryLocationLineHash"] =
        fmt::format("{:016x}:{}", XXH3_64bits(text.data(), text.size()), ++occurrences[text]);
    results.push_back(std::move(result));
  }
  const Json driver{{"name", "warpdiff"}, {"version", WARPDIFF_VERSION}, {"rules", rules}};
  const Json sarif_run{{"tool", {{"driver", driver}}},
                       {"invocations", Json::array({invocation_of(run)})},
                       {"results", results},
                       {"properties", {{"verdict", to_string(verdict_of(run))}}}};
  const Json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"},
                 {"runs", Json::array({sarif_run})}};
  return log.dump(/*indent=*/2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace warpdiff::detail::harness
