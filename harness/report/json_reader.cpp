#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <warpdiff/error.hpp>

#include "core/findings/facts/common.hpp"
#include "core/findings/kinds.hpp"
#include "core/findings/pictures.hpp"
#include "core/model/option_checks.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail {
namespace {

using Json = nlohmann::ordered_json;

[[noreturn]] void refuse_damage(std::string_view what) {
  throw Error(fmt::format("it is damaged: {}", what));
}

[[noreturn]] void refuse_word(const char* key, const std::string& word) {
  throw Error(
      fmt::format("it is damaged, or from a newer warpdiff: \"{}\" is no known {}", word, key));
}

/// Null if the member is absent or null.
const Json* member(const Json& object, const char* key) {
  if (!object.is_object()) {
    refuse_damage(fmt::format("what should hold \"{}\" is not an object", key));
  }
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

/// Leaves `value` alone if the member is absent.
template <class Value>
void read(const Json& object, const char* key, Value& value) {
  if (const Json* found = member(object, key)) {
    found->get_to(value);
  }
}

template <class Convert>
auto read_array(const Json& object, const char* key, Convert convert) {
  std::vector<decltype(convert(object))> items;
  if (const Json* array = member(object, key)) {
    for (const Json& item : array->get_ref<const Json::array_t&>()) {
      items.push_back(convert(item));
    }
  }
  return items;
}

template <class Enum>
Enum read_enum(const Json& object, const char* key, Enum last) {
  const auto word = object.at(key).get<std::string>();
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (to_string(static_cast<Enum>(value)) == word) {
      return static_cast<Enum>(value);
    }
  }
  refuse_word(key, word);
}

Kind read_kind(const Json& object) {
  const auto word = object.at("kind").get<std::string>();
  const std::optional<Kind> kind = kind_named(word);
  if (!kind) {
    refuse_word("kind", word);
  }
  return *kind;
}

template <class Triple>
void read_triple(const Json& object, const char* key, Triple& triple) {
  if (const Json* found = member(object, key)) {
    const auto values = found->get<std::array<unsigned, 3>>();
    triple = {values[0], values[1], values[2]};
  }
}

SourcePlace read_place(const Json& json) {
  SourcePlace place;
  read(json, "file", place.file);
  read(json, "line", place.line);
  read(json, "function", place.function);
  read(json, "text", place.text);
  return place;
}

Access read_access(const Json& json) {
  Access access{.operation = read_enum(json, "operation", Operation::call),
                .place = read_place(json),
                .callers = read_array(json, "callers", read_place)};
  read_triple(json, "block", access.block);
  read_triple(json, "thread", access.thread);
  read(json, "memory", access.memory);
  if (const Json* element = member(json, "element")) {
    access.element = element->get<std::int64_t>();
  }
  return access;
}

CellMap read_cells(const Json& json) {
  const Extent items{json.at("columns").get<std::uint64_t>(), json.at("rows").get<std::uint64_t>()};
  const Extent cells = CellMap(items).cells();
  std::vector<std::uint64_t> counts;
  for (const Json& run : json.at("runs")) {
    const auto length = run.at(0).get<std::size_t>();
    if (length > cells.columns * cells.rows - counts.size()) {
      refuse_damage("a map has too many cells");
    }
    counts.insert(counts.end(), length, run.at(1).get<std::uint64_t>());
  }
  if (!counts.empty() && counts.size() != cells.columns * cells.rows) {
    refuse_damage("a map has too few cells");
  }
  return {items, std::move(counts)};
}

MemoryMap read_map(const Json& json) {
  MemoryMap map{.mark = read_enum(json, "mark", Mark::unwritten), .elements = read_cells(json)};
  read(json, "memory", map.memory);
  if (const Json* errors = member(json, "errors")) {
    map.errors.emplace();
    read(*errors, "bins", map.errors->bins);
    read(*errors, "not_finite", map.errors->not_finite);
  }
  return map;
}

Pictures read_pictures(const Json& json) {
  Pictures pictures{.maps = read_array(json, "maps", read_map)};
  if (const Json* blocks = member(json, "blocks")) {
    pictures.involved = {read_cells(*blocks), read_cells(json.at("threads"))};
  }
  return pictures;
}

Symptom read_consequence(const Json& json) {
  return {read_kind(json), fact::Stored{json.at("message").get<std::string>()}};
}

Diagnostic read_finding(const Json& json) {
  fact::Stored stored;
  read(json, "message", stored.message);
  read(json, "help", stored.help);
  Diagnostic finding{.kind = read_kind(json),
                     .severity = read_enum(json, "severity", Severity::note),
                     .fact = stored,
                     .launch = Finding::no_launch,
                     .accesses = read_array(json, "accesses", read_access),
                     .details = read_array(json, "details",
                                           [](const Json& detail) -> Fact {
                                             return fact::Stored{detail.get<std::string>()};
                                           }),
                     .consequences = read_array(json, "consequences", read_consequence)};
  std::string cause;
  read(json, "cause", cause);
  finding.cause = cause_named(cause.substr(0, cause.find(' '))).value_or(Cause::none);
  read(json, "launch", finding.launch);
  read(json, "count", finding.count);
  if (const Json* pictures = member(json, "pictures")) {
    add_pictures(finding, read_pictures(*pictures));
  }
  return finding;
}

LaunchInfo read_launch(const Json& json) {
  LaunchInfo launch;
  read(json, "kernel", launch.kernel);
  read_triple(json, "grid", launch.shape.grid);
  read_triple(json, "block", launch.shape.block);
  read(json, "shared_bytes", launch.shape.shared_bytes);
  read(json, "max_shared_bytes", launch.shape.max_shared_bytes);
  return launch;
}

ReportData read_report(const Json& json) {
  ReportData data{.launches = read_array(json, "launches", read_launch),
                  .findings = read_array(json, "findings", read_finding),
                  .gpu = {read_enum(json, "gpu", GpuSource::recorded)}};
  if (member(json, "findings") == nullptr ||
      read_enum(json, "verdict", Verdict::inconclusive) != verdict_of(data.findings)) {
    refuse_damage("its findings do not give its verdict");
  }
  if (const Json* device = member(json, "device")) {
    read(*device, "name", data.gpu.name);
    read(*device, "driver", data.gpu.driver);
  }
  read(json, "no_gpu_reason", data.gpu.absence);
  read(json, "target", data.target);
  read(json, "seed", data.seed);
  if (member(json, "schedule") != nullptr) {
    data.schedule = read_enum(json, "schedule", Schedule::preemptive);
  }
  read(json, "suppressed", data.suppressed);
  read(json, "program", data.program);
  read(json, "command", data.command);
  if (const Json* exploration = member(json, "exploration")) {
    data.exploration.emplace();
    read(*exploration, "cases", data.exploration->cases);
    read(*exploration, "case", data.exploration->failing_case);
  }
  return data;
}

TestRecord read_record(const Json& json) {
  TestRecord record{.reports = 1, .report = read_report(json)};
  record.launches = record.report.launches.size();
  if (const Json* test = member(json, "test")) {
    read(*test, "name", record.test);
    record.place = read_place(*test);
    record.state = read_enum(*test, "state", TestState::failed);
  }
  if (const Json* totals = member(json, "totals")) {
    read(*totals, "seconds", record.seconds);
    read(*totals, "reports", record.reports);
    read(*totals, "launches", record.launches);
    read(*totals, "repeated", record.repeated);
    read(*totals, "omitted", record.omitted);
  }
  read(json, "sources", record.sources);
  return record;
}

/// The library copies values by recursion, so a deep one would overflow the stack.
bool refuse_deep_nesting(int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
  constexpr int deepest = 64;
  if (depth > deepest) {
    throw Error("it is not a warpdiff report: its JSON nests too deeply");
  }
  return true;
}

void check_schema(const Json& json) {
  if (!json.is_object() || !json.contains("schema") || !json["schema"].is_number_unsigned() ||
      json["schema"] == 0) {
    throw Error("it is not a warpdiff report: it has no \"schema\" number");
  }
  if (const auto schema = json["schema"].get<std::uint64_t>(); schema != schema_version) {
    throw Error(fmt::format("it is from a newer warpdiff: its schema is {}, and this one reads {}",
                            schema, schema_version));
  }
}

}  // namespace

TestRecord parse_record(std::string_view text) {
  if (text.empty()) {
    throw Error("it is empty");
  }
  try {
    const Json json = Json::parse(text, refuse_deep_nesting);
    check_schema(json);
    return read_record(json);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) {
      refuse_damage("its JSON is cut short");
    }
    throw Error(fmt::format("it is not valid JSON, at byte {}", error.byte));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    refuse_damage(what.substr(what.find("] ") + 2));  // Past the library's own label.
  }
}

}  // namespace warpdiff::detail
