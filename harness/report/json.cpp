// Writes and reads the JSON report. Each struct has one `fields` function that lists its members,
// and both JsonWriter and JsonReader go through that list.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <warpdiff/error.hpp>

#include "core/findings/facts/common.hpp"
#include "core/findings/pictures.hpp"
#include "core/model/options.hpp"
#include "harness/report/formats.hpp"

namespace warpdiff::detail::harness {
namespace {

using core::to_string;

using Json = nlohmann::ordered_json;

[[noreturn]] void refuse_damage(std::string_view what) {
  throw Error(fmt::format("it is damaged: {}", what));
}

template <class T>
concept Triple = std::same_as<T, uint3> || std::same_as<T, dim3>;

template <class T, class Io>
concept HasFields = requires(Io& io, T& value) {
  fields(io, value);
};

/// Builds one JSON object.
struct JsonWriter {
  static constexpr bool reads = false;

  template <class T>
  void operator()(const char* key, T& value) {
    object[key] = encode(value);
  }
  /// For a member that a file must have.
  template <class T>
  void required(const char* key, T& value) {
    (*this)(key, value);
  }
  /// For a member that is left out when it is empty.
  template <class T>
  void optional(const char* key, T& value) {
    if (value != T{}) {
      (*this)(key, value);
    }
  }
  /// A nested object whose members `list` gives, which is left out unless `is_present`.
  template <class List>
  void group(const char* key, bool is_present, List list) {
    if (is_present) {
      JsonWriter inner{.with_pictures = with_pictures};
      list(inner);
      object[key] = std::move(inner.object);
    }
  }

  template <class T>
  Json encode(T& value) const {
    if constexpr (HasFields<T, JsonWriter>) {
      JsonWriter inner{.with_pictures = with_pictures};
      fields(inner, value);
      return std::move(inner.object);
    } else if constexpr (std::is_enum_v<T>) {
      return to_string(value);
    } else if constexpr (Triple<T>) {
      return Json::array({value.x, value.y, value.z});
    } else if constexpr (requires { value.has_value(); }) {
      return value ? encode(*value) : Json();
    } else if constexpr (requires { value.emplace_back(); }) {
      Json array = Json::array();
      for (auto& item : value) {
        array.push_back(encode(item));
      }
      return array;
    } else {
      return value;
    }
  }

  Json object = Json::object();
  bool with_pictures = false;
};

/// Takes the members of one JSON object. A member that is absent or null leaves its value alone.
struct JsonReader {
  static constexpr bool reads = true;
  static constexpr bool with_pictures = true;

  template <class T>
  void operator()(const char* key, T& value) const {
    if (const Json* json = find(key)) {
      decode(*json, key, value);
    }
  }
  template <class T>
  void required(const char* key, T& value) const {
    decode(object.at(key), key, value);
  }
  template <class T>
  void optional(const char* key, T& value) const {
    (*this)(key, value);
  }
  template <class List>
  void group(const char* key, bool /*is_present*/, List list) const {
    if (const Json* json = find(key)) {
      JsonReader inner{*json};
      list(inner);
    }
  }

  [[nodiscard]] const Json* find(const char* key) const {
    if (!object.is_object()) {
      refuse_damage(fmt::format("what should hold \"{}\" is not an object", key));
    }
    const auto found = object.find(key);
    return found == object.end() || found->is_null() ? nullptr : &*found;
  }

  template <class T>
  static void decode(const Json& json, const char* key, T& value) {
    if constexpr (HasFields<T, JsonReader>) {
      JsonReader inner{json};
      fields(inner, value);
    } else if constexpr (std::is_enum_v<T>) {
      value = enumerator<T>(json.get<std::string>(), key);
    } else if constexpr (Triple<T>) {
      const auto values = json.get<std::array<unsigned, 3>>();
      value = {values[0], values[1], values[2]};
    } else if constexpr (requires { value.has_value(); }) {
      decode(json, key, value.emplace());
    } else if constexpr (requires { value.emplace_back(); }) {
      for (const Json& item : json.get_ref<const Json::array_t&>()) {
        decode(item, key, value.emplace_back());
      }
    } else {
      json.get_to(value);
    }
  }

  /// Tries each enumerator in turn, until to_string() throws for the number past the last.
  template <class Enum>
  static Enum enumerator(const std::string& word, const char* key) try {
    int number = 0;
    while (to_string(static_cast<Enum>(number)) != word) {
      ++number;
    }
    return static_cast<Enum>(number);
  } catch (const std::exception&) {
    throw Error(
        fmt::format("it is damaged, or from a newer warpdiff: \"{}\" is no known {}", word, key));
  }

  const Json& object;
};

void fields(auto& io, SourcePlace& place) {
  io("file", place.file);
  io("line", place.line);
  io("function", place.function);
  io("text", place.text);
}

void fields(auto& io, Access& access) {
  io.required("operation", access.operation);
  fields(io, access.place);
  io("callers", access.callers);
  if (access.operation != Operation::call) {
    io("block", access.block);
    io("thread", access.thread);
  }
  io.optional("memory", access.memory);
  io.optional("element", access.element);
}

void fields(auto& io, Consequence& consequence) {
  io.required("kind", consequence.kind);
  io.required("message", consequence.message);
}

/// The cells' counts are run-length encoded, each run as [length, count].
template <class Io>
void fields(Io& io, CellMap& map) {
  Extent items = map.items();
  std::vector<std::array<std::uint64_t, 2>> runs;
  for (const std::uint64_t count : map.counts()) {
    if (runs.empty() || runs.back()[1] != count) {
      runs.push_back({0, count});
    }
    ++runs.back()[0];
  }
  io.required("columns", items.columns);
  io.required("rows", items.rows);
  io.required("runs", runs);
  if constexpr (Io::reads) {
    const Extent cells = CellMap(items).cells();
    std::vector<std::uint64_t> counts;
    for (const auto& [length, count] : runs) {
      if (length > cells.columns * cells.rows - counts.size()) {
        refuse_damage("a map has too many cells");
      }
      counts.insert(counts.end(), length, count);
    }
    if (!counts.empty() && counts.size() != cells.columns * cells.rows) {
      refuse_damage("a map has too few cells");
    }
    map = {items, std::move(counts)};
  }
}

/// For a member of an optional struct, which reading creates.
template <class T>
T& made(std::optional<T>& value) {
  return value ? *value : value.emplace();
}

void fields(auto& io, MemoryMap& map) {
  io("memory", map.memory);
  io.required("mark", map.mark);
  fields(io, map.elements);
  io.group("errors", map.errors.has_value(), [&](auto& errors) {
    errors("bins", made(map.errors).bins);
    errors("not_finite", map.errors->not_finite);
  });
}

void fields(auto& io, TimelineStep& step) {
  io("lane", step.lane);
  io("name", step.name);
  io("line", step.line);
  io("races", step.races);
}

void fields(auto& io, Pictures& pictures) {
  io("maps", pictures.maps);
  io.optional("timeline", pictures.timeline);
  std::optional<InvolvedThreads>& involved = pictures.involved;
  io.group("blocks", involved.has_value(),
           [&](auto& blocks) { fields(blocks, made(involved).blocks); });
  if (involved) {
    io.required("threads", involved->threads);
  }
}

/// A file holds a finding's words but not its facts, so each sentence becomes a fact::Stored.
Diagnostic stored(const Finding& finding, const Pictures& pictures) {
  Diagnostic diagnostic{
      .kind = finding.kind,
      .severity = finding.severity,
      .cause = cause_named(finding.cause.substr(0, finding.cause.find(' '))).value_or(Cause::none),
      .fact = fact::Stored{finding.message, finding.help,
                           finding.accesses.empty() && pictures.maps.empty()},
      .launch = finding.launch,
      .count = finding.count,
      .accesses = finding.accesses,
      .memory =
          finding.accesses.empty() && !pictures.maps.empty() ? pictures.maps.front().memory : ""};
  for (const std::string& detail : finding.details) {
    diagnostic.details.emplace_back(fact::Stored{detail});
  }
  for (const Consequence& consequence : finding.consequences) {
    diagnostic.consequences.push_back({consequence.kind, fact::Stored{consequence.message}});
  }
  add_pictures(diagnostic, pictures);
  return diagnostic;
}

template <class Io>
void fields(Io& io, Diagnostic& diagnostic) {
  Finding finding = render(diagnostic);
  Pictures pictures = pictures_of(diagnostic);
  std::optional<std::size_t> launch;
  if (!Io::reads && finding.launch != Finding::no_launch) {
    launch = finding.launch;
  }
  io.required("kind", finding.kind);
  io.required("severity", finding.severity);
  io.optional("cause", finding.cause);
  io("message", finding.message);
  io("launch", launch);
  io("count", finding.count);
  io("accesses", finding.accesses);
  io("details", finding.details);
  io("consequences", finding.consequences);
  io("help", finding.help);
  if (io.with_pictures) {
    io("pictures", pictures);
  }
  if constexpr (Io::reads) {
    finding.launch = launch.value_or(Finding::no_launch);
    diagnostic = stored(finding, pictures);
  }
}

void fields(auto& io, LaunchInfo& launch) {
  io("kernel", launch.kernel);
  io("grid", launch.shape.grid);
  io("block", launch.shape.block);
  io("shared_bytes", launch.shape.shared_bytes);
  io("max_shared_bytes", launch.shape.max_shared_bytes);
}

void fields(auto& io, ExecutorCounts& counts) {
  io("source", counts.source);
  io("ptx", counts.ptx);
  io("second_opinions", counts.second_opinions);
  io("gpu_equals_ptx", counts.gpu_equals_ptx);
}

void fields(auto& io, KernelCoverage& coverage) {
  io("kernel", coverage.kernel);
  io("launches", coverage.launches);
  io("checked_launches", coverage.checked_launches);
  io("blocks", coverage.blocks);
  io("checked_blocks", coverage.checked_blocks);
  io("lines_never_run", coverage.lines_never_run);
}

template <class Io>
void fields(Io& io, ReportData& data) {
  int schema = schema_version;
  Verdict verdict = verdict_of(data.findings);
  io("schema", schema);
  io.required("verdict", verdict);
  io.required("gpu", data.gpu.source);
  io("findings", data.findings);
  io("launches", data.launches);
  io.optional("unlisted_launches", data.unlisted_launches);
  io.optional("coverage", data.coverage);
  if constexpr (Io::reads) {
    if (io.find("findings") == nullptr || verdict != verdict_of(data.findings)) {
      refuse_damage("its findings do not give its verdict");
    }
  } else {
    io.object["device"] = nullptr;
  }
  io.group("device", data.gpu.source != GpuSource::none, [&](auto& device) {
    device("name", data.gpu.name);
    device("driver", data.gpu.driver);
  });
  if (data.gpu.source == GpuSource::none) {
    io("no_gpu_reason", data.gpu.absence);
  }
  io("target", data.target);
  io("seed", data.seed);
  io("schedule", data.schedule);
  io.optional("executor", data.executor);
  io.group("executors", data.executors.source + data.executors.ptx != 0,
           [&](auto& counts) { fields(counts, data.executors); });
  io("suppressed", data.suppressed);
  io.optional("library_calls", data.library_calls);
  io.group("exploration", data.exploration.has_value(), [&](auto& exploration) {
    exploration("cases", made(data.exploration).cases);
    exploration("case", data.exploration->failing_case);
  });
}

template <class Io>
void fields(Io& io, TestRecord& record) {
  fields(io, record.report);
  if constexpr (Io::reads) {
    // A file that holds a single report has no totals.
    record.reports = 1;
    record.launches = record.report.launch_count();
  }
  io("program", record.report.program);
  io.optional("command", record.report.command);
  io.group("test", !record.test.empty(), [&](auto& test) {
    test("name", record.test);
    test("file", record.place.file);
    test("line", record.place.line);
    test.required("state", record.state);
  });
  io.group("totals", true, [&](auto& totals) {
    totals("seconds", record.seconds);
    totals("reports", record.reports);
    totals("launches", record.launches);
    totals("repeated", record.repeated);
    totals("omitted", record.omitted);
  });
  io("sources", record.sources);
}

template <class T>
std::string json_text(T value, bool with_pictures, int indent) {
  const Json json = JsonWriter{.with_pictures = with_pictures}.encode(value);
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

/// nlohmann::json copies values by recursion, so a deeply nested one would overflow the stack.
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

std::string render_json(const ReportData& data) {
  return json_text(data, /*with_pictures=*/false, /*indent=*/2);
}

std::string render_json(const TestRecord& record) {
  return json_text(record, /*with_pictures=*/true, /*indent=*/-1);
}

TestRecord parse_record(std::string_view text) {
  if (text.empty()) {
    throw Error("it is empty");
  }
  try {
    const Json json = Json::parse(text, refuse_deep_nesting);
    check_schema(json);
    TestRecord record;
    JsonReader::decode(json, "report", record);
    return record;
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) {
      refuse_damage("its JSON is cut short");
    }
    throw Error(fmt::format("it is not valid JSON, at byte {}", error.byte));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    refuse_damage(what.substr(what.find("] ") + 2));  // Skips "[json.exception.NAME] ".
  }
}

}  // namespace warpdiff::detail::harness
