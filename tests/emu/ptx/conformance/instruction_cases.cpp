#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/model/serial.hpp"
#include "tests/emu/ptx/conformance/cases.hpp"
#include "tests/emu/ptx/conformance/forms.hpp"

namespace warpdiff::detail::conformance {
namespace {

constexpr std::size_t edge_count = 32;
constexpr std::size_t random_rows = 1024;
constexpr unsigned threads_per_block = 32;

constexpr std::uint64_t ones(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

struct OperandType {
  std::string_view name;
  /// Of one element.
  unsigned bits;
  /// 0 for an integer.
  unsigned fraction_bits = 0;
  unsigned elements = 1;

  [[nodiscard]] unsigned register_bits() const { return std::max(bits * elements, 16U); }
};

/// `byte`, `lane` and `offset` are for operands that PTX restricts to a range.
constexpr OperandType operand_types[] = {
    {"pred", 1},          {"s8", 16},          {"u8", 16},          {"b16", 16},
    {"s16", 16},          {"u16", 16},         {"b32", 32},         {"s32", 32},
    {"u32", 32},          {"b64", 64},         {"s64", 64},         {"u64", 64},
    {"s16x2", 16, 0, 2},  {"u16x2", 16, 0, 2}, {"f16", 16, 10},     {"bf16", 16, 7},
    {"f32", 32, 23},      {"tf32", 32, 23},    {"f64", 64, 52},     {"f16x2", 16, 10, 2},
    {"bf16x2", 16, 7, 2}, {"e4m3x2", 8, 0, 2}, {"e5m2x2", 8, 0, 2}, {"byte", 32},
    {"lane", 32},         {"offset", 32},
};

const OperandType* find_type(std::string_view name) {
  const auto* found = std::ranges::find(operand_types, name, &OperandType::name);
  return found == std::end(operand_types) ? nullptr : found;
}

std::string_view word_at(std::string_view text, std::size_t start) {
  std::size_t end = start;
  while (end < text.size() && std::isalnum(text[end]) != 0) {
    ++end;
  }
  return text.substr(start, end - start);
}

std::vector<const OperandType*> types_in(std::string_view form) {
  std::vector<const OperandType*> types;
  for (std::size_t dot = form.find('.'); dot != form.npos; dot = form.find('.', dot + 1)) {
    if (const OperandType* type = find_type(word_at(form, dot + 1))) {
      types.push_back(type);
    }
  }
  return types;
}

std::uint64_t integer_edge(unsigned bits, std::size_t index) {
  const std::uint64_t top = std::uint64_t{1} << (bits - 1);
  const std::uint64_t middle = std::uint64_t{1} << bits / 2;
  const std::uint64_t edges[edge_count] = {
      0,       1,       2,      7,          8,          15,       16,       24,
      31,      32,      33,     63,         64,         127,      128,      255,
      256,     ~0ULL,   ~1ULL,  ~6ULL,      ~127ULL,    ~128ULL,  top,      top - 1,
      top + 1, top / 2, middle, middle - 1, middle / 2, 0x7fffff, 0x800000, 0x80ff7f0180ff7f01};
  return edges[index];
}

/// Sixteen magnitudes, each with both signs.
std::uint64_t float_edge(const OperandType& type, std::size_t index) {
  const std::uint64_t normal = std::uint64_t{1} << type.fraction_bits;
  const std::uint64_t infinity = ones(type.bits - 1) - (normal - 1);
  const std::uint64_t one = ones(type.bits - 2) - (normal - 1);
  const std::uint64_t edges[edge_count / 2] = {0,
                                               1,
                                               normal - 1,
                                               normal,
                                               normal + 1,
                                               one - normal,
                                               one - 2,
                                               one - 1,
                                               one,
                                               one + 1,
                                               one + normal / 2,
                                               one + normal + normal / 4,
                                               infinity - 1,
                                               infinity,
                                               infinity + normal / 8 + 1,
                                               infinity + normal / 2 + normal / 4 + 2};
  return edges[index / 2] | std::uint64_t{index % 2} << (type.bits - 1);
}

std::uint64_t edge_value(const OperandType& type, std::size_t index) {
  return type.fraction_bits != 0 ? float_edge(type, index) : integer_edge(type.bits, index);
}

/// Favours the exponents at which some format or integer ends, and fractions that make ties.
std::uint64_t random_float(const OperandType& type, Random& random) {
  static constexpr int exponents[] = {0,  0,  0,  0,  0,  -3,  3,   7,    9,    15,
                                      22, 31, 52, 63, -8, -15, -24, -126, -149, 127};
  const auto bias = static_cast<int>(ones(type.bits - type.fraction_bits - 2));
  int exponent = bias + random.among(exponents);
  exponent = std::clamp(exponent + static_cast<int>(random.below(5)) - 2, 0, 2 * bias);
  std::uint64_t fraction = random.bits() & ones(type.fraction_bits);
  const std::uint64_t tail = ones(random.below(type.fraction_bits + 1));
  const std::uint64_t fractions[] = {fraction, fraction & ~tail, fraction & ~tail, fraction | tail,
                                     fraction | (ones(type.fraction_bits) & ~tail)};
  fraction = random.among(fractions);
  return (random.bits() << (type.bits - 1)) |
         static_cast<std::uint64_t>(exponent) << type.fraction_bits | fraction;
}

std::uint64_t random_value(const OperandType& type, Random& random) {
  const std::uint64_t bits = random.bits();
  const unsigned kind = random.below(8);
  if (kind < 2) {
    return kind == 0 ? edge_value(type, bits % edge_count) : bits;
  }
  if (type.fraction_bits != 0) {
    return random_float(type, random);
  }
  const std::uint64_t shorter = bits & ones(random.below(type.bits) + 1);
  const std::uint64_t values[] = {bits, bits % 70, shorter, 0 - shorter,
                                  bits << random.below(type.bits)};
  return random.among(values);
}

std::uint64_t operand_value(const OperandType& type, std::optional<std::size_t> edge,
                            Random& random) {
  std::uint64_t value =
      (edge ? edge_value(type, *edge) : random_value(type, random)) & ones(type.bits);
  if (type.elements == 2) {
    value |= (random_value(type, random) & ones(type.bits)) << type.bits;
  }
  if (type.name == "offset") {
    return (value % 41 - 20) & ones(32);
  }
  return value & ones(type.name == "byte" ? 8 : type.name == "lane" ? 5 : 64);
}

/// First comes each pair of edge values for the first two sources, and then random rows.
Words operand_rows(const std::vector<const OperandType*>& sources, std::uint64_t seed) {
  Random random(seed);
  const std::size_t edge_rows = sources.size() == 1 ? edge_count : edge_count * edge_count;
  Words words;
  for (std::size_t row = 0; row < edge_rows + random_rows; ++row) {
    for (std::size_t index = 0; index < sources.size(); ++index) {
      const std::size_t edges[] = {row % edge_count, row / edge_count, random.below(edge_count)};
      const std::size_t edge = edges[std::min<std::size_t>(index, 2)];
      words.push_back(operand_value(*sources[index],
                                    row < edge_rows ? std::optional(edge) : std::nullopt, random));
    }
  }
  return words;
}

/// Puts a store to `cell` before an atomic instruction, and a load after it.
std::string with_cell(const std::string& form) {
  return fmt::format("st.{0}.b{1} [cell], $1; {2}; ld.{0}.b{1} =1, [cell]",
                     form.find(".shared") != form.npos ? "shared" : "global",
                     types_in(form).front()->register_bits(), form);
}

/// The form with registers in place of its marks, and the code that loads and stores them.
struct Filled {
  std::string loads;
  std::string instructions;
  std::string stores;
  std::vector<const OperandType*> sources;
  std::vector<const OperandType*> results;

  void add_source(const OperandType& type) {
    const std::size_t index = sources.size();
    sources.push_back(&type);
    instructions += fmt::format("%source{}", index);
    loads += fmt::format(
        type.name == "pred"
            ? fmt::runtime(".reg .pred %source{0}; ld.global.b32 %word, [%in+{1}]; "
                           "setp.ne.b32 %source{0}, %word, 0;\n")
            : fmt::runtime(".reg .b{2} %source{0}; ld.global.b{2} %source{0}, [%in+{1}];\n"),
        index, 8 * index, type.register_bits());
  }

  void add_result(const OperandType& type) {
    const std::size_t index = results.size();
    results.push_back(&type);
    instructions += fmt::format("%result{}", index);
    if (type.name == "pred") {
      loads += fmt::format(".reg .pred %result{};\n", index);
      stores += fmt::format("@%result{} st.global.b32 [%out+{}], 1;\n", index, 8 * index);
    } else {
      loads += fmt::format(".reg .b{} %result{};\n", type.register_bits(), index);
      stores += fmt::format("st.global.b{} [%out+{}], %result{};\n", type.register_bits(),
                            8 * index, index);
    }
  }
};

Filled fill_in(std::string_view text, const std::vector<const OperandType*>& types) {
  Filled filled;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '$' && text[at] != '=') {
      filled.instructions += text[at];
      continue;
    }
    const std::string_view name = word_at(text, at + 1);
    const OperandType& type =
        std::isdigit(name[0]) != 0 ? *types.at(name[0] - '1') : *find_type(name);
    text[at] == '$' ? filled.add_source(type) : filled.add_result(type);
    at += name.size();
  }
  filled.instructions += text.starts_with('{') ? "" : ";";
  return filled;
}

constexpr std::string_view instruction_body = R"(
.reg .b32 %word, %row;
.reg .b64 %in, %out, cell;
.shared .align 8 .b64 cells[{threads}];
mov.u32 %word, %ctaid.x;
mov.u32 %row, %tid.x;
mov.u64 cell, cells;
mad.wide.u32 cell, %row, 8, cell;
mad.lo.u32 %row, %word, {threads}, %row;
ld.param.u64 %in, [input];
ld.param.u64 %out, [output];
mad.wide.u32 %in, %row, {in_bytes}, %in;
mad.wide.u32 %out, %row, {out_bytes}, %out;
{loads}{instructions}
{stores}ret;
)";

}  // namespace

std::vector<std::string> expand_choices(std::string_view pattern) {
  const std::size_t open = pattern.find('<');
  if (open == pattern.npos) {
    return {std::string(pattern)};
  }
  const std::size_t close = pattern.find('>', open);
  const std::vector<std::string> tails = expand_choices(pattern.substr(close + 1));
  std::vector<std::string> texts;
  for (std::size_t start = open + 1; start <= close;) {
    const std::size_t end = pattern.find_first_of(",>", start);
    for (const std::string& tail : tails) {
      texts.push_back(
          fmt::format("{}{}{}", pattern.substr(0, open), pattern.substr(start, end - start), tail));
    }
    start = end + 1;
  }
  return texts;
}

std::vector<std::string> instruction_forms() {
  std::vector<std::string> forms;
  for (const std::string_view pattern : form_patterns) {
    std::ranges::move(expand_choices(pattern), std::back_inserter(forms));
  }
  return forms;
}

Case instruction_case(const std::string& form) {
  const auto has = [&](std::string_view text) { return form.find(text) != form.npos; };
  Filled filled = fill_in(has("[cell]") ? with_cell(form) : form, types_in(form));
  if (has("[cell]") && has(".global")) {
    filled.loads += "mov.u64 cell, %out;\n";
  }
  Case made{.name = form, .input = operand_rows(filled.sources, checksum(bytes_of(form)))};
  const std::size_t rows = made.input.size() / filled.sources.size();
  made.body =
      fmt::format(instruction_body, fmt::arg("threads", threads_per_block),
                  fmt::arg("in_bytes", 8 * filled.sources.size()),
                  fmt::arg("out_bytes", 8 * filled.results.size()), fmt::arg("loads", filled.loads),
                  fmt::arg("instructions", filled.instructions), fmt::arg("stores", filled.stores));
  made.shape = {.grid = dim3(rows / threads_per_block), .block = dim3(threads_per_block)};
  made.output_words = rows * filled.results.size();
  made.approximate_bits = has(".approx") || has(".full") ? filled.results[0]->bits : 0;
  return made;
}

}  // namespace warpdiff::detail::conformance
