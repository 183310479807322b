#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "harness/report/escaping.hpp"
#include "harness/report/formats/html/drawing.hpp"
#include "harness/report/formats/html/parts.hpp"

namespace warpdiff::detail::harness::html {
namespace {

constexpr double memory_map_width = 512;
constexpr double thread_map_width = 256;

/// The least and the greatest of some numbers.
class Bounds {
 public:
  void include(std::uint64_t cell, std::uint64_t cell_length, std::uint64_t items) {
    least_ = std::min(least_, cell * cell_length);
    greatest_ = std::max(greatest_, std::min(items, (cell + 1) * cell_length) - 1);
  }

  /// "row 3", or "rows 3 to 5".
  [[nodiscard]] std::string text(std::string_view noun) const {
    return least_ == greatest_
               ? fmt::format("{} {}", noun, grouped(least_))
               : fmt::format("{}s {} to {}", noun, grouped(least_), grouped(greatest_));
  }

 private:
  std::uint64_t least_ = UINT64_MAX;
  std::uint64_t greatest_ = 0;
};

/// The range of the marked items in words, such as ", in rows 3 to 5, column 0".
std::string range_text(const CellMap& map, const char* item) {
  Bounds columns;
  Bounds rows;
  for (std::size_t index = 0; index < map.counts().size(); ++index) {
    if (map.counts()[index] != 0) {
      columns.include(index % map.cells().columns, map.cell().columns, map.items().columns);
      rows.include(index / map.cells().columns, map.cell().rows, map.items().rows);
    }
  }
  if (map.total() == 0) {
    return "";
  }
  return map.items().rows == 1
             ? ", in " + columns.text(item)
             : fmt::format(", in {}, {}", rows.text("row"), columns.text("column"));
}

std::string size_text(Extent extent) {
  return extent.rows == 1 ? grouped(extent.columns)
                          : grouped(extent.rows) + " × " + grouped(extent.columns);
}

bool is_one_to_one(const CellMap& map) {
  return map.cell() == Extent{1, 1};
}

std::string scale_note(const CellMap& map, const char* item) {
  if (is_one_to_one(map)) {
    return "";
  }
  return fmt::format(
      R"(<p class="quiet">A cell is {} {}s, and fainter where fewer are marked.</p>)",
      size_text(map.cell()), item);
}

std::string legend_line(const Layer& layer, const std::string& words) {
  return fmt::format(R"(<p><i class="swatch {}"></i>{}</p>)", layer.name, words);
}

/// Two findings may mark the same elements, so a cell keeps the greater count.
CellMap either_of(const CellMap& first, const CellMap& second) {
  std::vector<std::uint64_t> counts = first.counts();
  counts.resize(std::max(counts.size(), second.counts().size()));
  for (std::size_t index = 0; index < second.counts().size(); ++index) {
    counts[index] = std::max(counts[index], second.counts()[index]);
  }
  return {first.items(), std::move(counts)};
}

std::string thread_figure(const CellMap& map, const char* title, const char* item) {
  const auto marked = std::ranges::count_if(map.counts(), [](auto count) { return count != 0; });
  const std::string words =
      fmt::format("{}{} of {}{}", is_one_to_one(map) ? "" : "at least ", grouped(marked),
                  grouped(map.items().columns * map.items().rows), range_text(map, item));
  const Layer layer{"guilty", map};
  return fmt::format(R"(<figure class="{}s"><figcaption>{}</figcaption>{}{}{}</figure>)", item,
                     title, draw({&layer, 1}, thread_map_width, title + (": " + words)),
                     legend_line(layer, words), scale_note(map, item));
}

}  // namespace

std::string memory_figure(std::span<const MemoryMap* const> maps) {
  std::map<Mark, std::vector<const CellMap*>> by_mark;
  for (const MemoryMap* map : maps) {
    by_mark[map->mark].push_back(&map->elements);
  }
  std::vector<Layer> layers;
  std::string legend;
  std::string description = "Map of " + maps.front()->memory;
  for (const auto& [mark, parts] : by_mark) {
    Layer& layer = layers.emplace_back(Layer{to_string(mark), *parts.front()});
    for (const CellMap* part : parts) {
      layer.map = either_of(layer.map, *part);
    }
    const bool is_exact = parts.size() == 1 || is_one_to_one(layer.map);
    const std::string words =
        fmt::format("{}{} {}{}", is_exact ? "" : "at least ", grouped(layer.map.total()),
                    layer.name, range_text(layer.map, "element"));
    legend += legend_line(layer, words);
    description += "; " + words;
  }
  const CellMap& any = layers.front().map;
  return fmt::format(
      R"(<figure class="memory"><figcaption><code>{}</code> <span class="quiet">{} element{}</span>)"
      "</figcaption>{}{}{}</figure>",
      markup(maps.front()->memory), size_text(any.items()), any.items() == Extent{1} ? "" : "s",
      draw(layers, memory_map_width, description), legend, scale_note(any, "element"));
}

std::string thread_figures(const InvolvedThreads& involved) {
  return thread_figure(involved.blocks, "Guilty blocks of the grid", "block") +
         thread_figure(involved.threads, "Guilty threads of a block", "thread");
}

}  // namespace warpdiff::detail::harness::html
