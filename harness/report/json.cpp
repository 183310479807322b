#include "harness/report/formats.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/findings/pictures.hpp"
#include "core/model/option_checks.hpp"

namespace warpdiff::detail {
namespace {

using Json = nlohmann::ordered_json;

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, Convert convert) {
  Json array = Json::array();
  for (const Item& item : items) {
    array.push_back(convert(item));
  }
  return array;
}

void set_if_known(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) {
    object[key] = text;
  }
}

template <class Triple>
Json triple_json(const Triple& triple) {
  return Json::array({triple.x, triple.y, triple.z});
}

Json place_json(const SourcePlace& place) {
  return {{"file", place.file},
          {"line", place.line},
          {"function", place.function},
          {"text", place.text}};
}

Json access_json(const Access& access) {
  Json json{{"operation", to_string(access.operation)}};
  json.update(place_json(access.place));
  json["callers"] = array_of(access.callers, place_json);
  if (access.operation != Operation::call) {
    json["block"] = triple_json(access.block);
    json["thread"] = triple_json(access.thread);
  }
  set_if_known(json, "memory", access.memory);
  if (access.element) {
    json["element"] = *access.element;
  }
  return json;
}

Json consequence_json(const Consequence& consequence) {
  return {{"kind", to_string(consequence.kind)}, {"message", consequence.message}};
}

Json finding_json(const Diagnostic& diagnostic) {
  const Finding finding = render(diagnostic);
  Json json{{"kind", to_string(finding.kind)}, {"severity", to_string(finding.severity)}};
  set_if_known(json, "cause", finding.cause);
  json["message"] = finding.message;
  json["launch"] = finding.launch == Finding::no_launch ? Json() : Json(finding.launch);
  json["count"] = finding.count;
  json["accesses"] = array_of(finding.accesses, access_json);
  json["details"] = finding.details;
  json["consequences"] = array_of(finding.consequences, consequence_json);
  json["help"] = finding.help;
  return json;
}

Json launch_json(const LaunchInfo& launch) {
  return {{"kernel", launch.kernel},
          {"grid", triple_json(launch.shape.grid)},
          {"block", triple_json(launch.shape.block)},
          {"shared_bytes", launch.shape.shared_bytes},
          {"max_shared_bytes", launch.shape.max_shared_bytes}};
}

Json report_json(const ReportData& data) {
  Json json{{"schema", schema_version},
            {"verdict", to_string(verdict_of(data.findings))},
            {"gpu", to_string(data.gpu.source)},
            {"findings", array_of(data.findings, finding_json)},
            {"launches", array_of(data.launches, launch_json)}};
  if (data.gpu.source == GpuSource::none) {
    json["device"] = nullptr;
    json["no_gpu_reason"] = data.gpu.absence;
  } else {
    json["device"] = {{"name", data.gpu.name}, {"driver", data.gpu.driver}};
  }
  json["target"] = data.target;
  json["seed"] = data.seed;
  json["schedule"] = to_string(data.schedule);
  json["suppressed"] = data.suppressed;
  if (data.exploration) {
    json["exploration"] = {{"cases", data.exploration->cases},
                           {"case", data.exploration->failing_case}};
  }
  return json;
}

/// The cells' counts come in runs, each [length, count].
Json cells_json(const CellMap& map) {
  Json runs = Json::array();
  for (auto first = map.counts().begin(); first != map.counts().end();) {
    const auto end = std::find_if(first, map.counts().end(), [&](auto n) { return n != *first; });
    runs.push_back({end - first, *first});
    first = end;
  }
  return {{"columns", map.items().columns}, {"rows", map.items().rows}, {"runs", std::move(runs)}};
}

Json map_json(const MemoryMap& map) {
  Json json{{"memory", map.memory}, {"mark", to_string(map.mark)}};
  json.update(cells_json(map.elements));
  if (map.errors) {
    json["errors"] = {{"bins", map.errors->bins}, {"not_finite", map.errors->not_finite}};
  }
  return json;
}

Json pictures_json(const Pictures& pictures) {
  Json json{{"maps", array_of(pictures.maps, map_json)}};
  if (pictures.involved) {
    json["blocks"] = cells_json(pictures.involved->blocks);
    json["threads"] = cells_json(pictures.involved->threads);
  }
  return json;
}

std::string text_of(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

std::string render_json(const ReportData& data) {
  return text_of(report_json(data), /*indent=*/2);
}

std::string render_json(const TestRecord& record) {
  const ReportData& data = record.report;
  Json json = report_json(data);
  for (std::size_t index = 0; index < data.findings.size(); ++index) {
    json["findings"][index]["pictures"] = pictures_json(pictures_of(data.findings[index]));
  }
  json["program"] = data.program;
  set_if_known(json, "command", data.command);
  if (!record.test.empty()) {
    json["test"] = {{"name", record.test},
                    {"file", record.place.file},
                    {"line", record.place.line},
                    {"state", to_string(record.state)}};
  }
  json["totals"] = {{"seconds", record.seconds},
                    {"reports", record.reports},
                    {"launches", record.launches},
                    {"repeated", record.repeated},
                    {"omitted", record.omitted}};
  json["sources"] = record.sources;
  return text_of(json, /*indent=*/-1);
}

}  // namespace warpdiff::detail
