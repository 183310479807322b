#include "core/findings/phrases.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace warpdiff::detail::inline core {

std::string coordinates(uint3 index) {
  return fmt::format("({},{},{})", index.x, index.y, index.z);
}

std::string performer_of(const Access& access) {
  if (access.operation == Operation::call) {
    return "host";
  }
  return fmt::format("block {} thread {}", coordinates(access.block), coordinates(access.thread));
}

std::string short_place(const SourcePlace& place) {
  if (place.file.empty()) {
    return place.function.empty() ? "(unknown line)" : "in " + place.function;
  }
  const std::string name(base_name(place.file));
  return place.line == 0 ? name : fmt::format("{}:{}", name, place.line);
}

std::string at_line(const SourcePlace& place) {
  return place.line != 0 ? " at " + short_place(place) : "";
}

std::string performer_at_line(const Access& access) {
  return performer_of(access) + at_line(access.place);
}

std::string in_quotes(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace warpdiff::detail::inline core
