// Kernels that run one tensor-core instruction, in each of some blocks of one warp. A block has an
// area of the input for each of A, B and C, and one of the output.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "tests/emu/ptx/conformance/cases.hpp"

namespace warpdiff::detail::conformance {
namespace {

constexpr unsigned matrix_blocks = 24;
constexpr unsigned area_words = 256;

struct NumberFormat {
  unsigned bits;
  unsigned exponent_bits = 0;
};

NumberFormat format_named(const std::string& type) {
  static const std::map<std::string, NumberFormat> formats{
      {"f16", {16, 5}}, {"bf16", {16, 8}}, {"tf32", {32, 8}}, {"f32", {32, 8}}, {"f64", {64, 11}},
      {"e4m3", {8, 4}}, {"e5m2", {8, 5}},  {"s8", {8}},       {"u8", {8}},      {"s4", {4}},
      {"u4", {4}},      {"s32", {32}},     {"b16", {16}}};
  return formats.at(type);
}

/// Blocks take turns: near 1, widely spread, tiny, huge, and with zeros, infinities and NaNs.
std::uint64_t matrix_element(Random& random, NumberFormat format, unsigned block) {
  const std::uint64_t any = random.bits() >> (64 - format.bits);
  if (format.exponent_bits == 0) {
    return format.bits == 32 && block % 2 == 0 ? 0x7fffff00 + random.below(512) : any;
  }
  const unsigned fraction_bits = format.bits - 1 - format.exponent_bits;
  const unsigned most = (1U << format.exponent_bits) - 1;
  const unsigned spread = std::min(most / 2, 14U);
  const std::array exponents{most / 2 - 1 + random.below(3),
                             most / 2 - spread / 2 + random.below(spread),
                             random.one_in(2) ? random.below(3) : random.below(most / 2),
                             most * 3 / 4 - 3 + random.below(4),
                             most / 2 - 1 + random.below(3),
                             most / 4 - std::min(most / 4, random.below(spread))};
  const std::uint64_t sign = any >> (format.bits - 1) << (format.bits - 1);
  const std::uint64_t fraction = any & ((std::uint64_t{1} << fraction_bits) - 1);
  if (block % exponents.size() == 4 && random.one_in(2)) {
    // PTX does not say which NaN a product of doubles gives.
    const bool is_special = format.bits != 64 && random.one_in(24);
    return sign | (is_special ? std::uint64_t{most} << fraction_bits | fraction % 2 : 0);
  }
  return sign | std::uint64_t{exponents.at(block % exponents.size())} << fraction_bits | fraction;
}

void add_elements(Words& words, Random& random, const std::string& type, unsigned count,
                  unsigned block) {
  const NumberFormat format = format_named(type);
  for (unsigned word = 0; word < count; ++word) {
    std::uint64_t& bits = words.emplace_back();
    for (unsigned shift = 0; shift < 64; shift += format.bits) {
      bits |= matrix_element(random, format, block) << shift;
    }
  }
}

/// `code` has the addresses of the block's areas in %a, %b, %c and %d, and those of the lane's own
/// 64 bytes of them in %own_a and so on.
Case matrix_case(const std::string& name, const std::array<std::string, 3>& types,
                 const std::string& code) {
  Case made{name, "", {matrix_blocks, 32}, {}, std::size_t{matrix_blocks} * area_words};
  made.body = fmt::format(R"(
    .reg .b64 %a, %b, %c, %d, %own_a, %own_b, %own_c, %own_d;
    .reg .b32 %block, %lane, %place;
    .reg .b{} %A<8>, %B<8>, %C<8>, %D<8>;
    .shared .align 16 .b8 tile[512];
    mov.u32 %block, %ctaid.x; mov.u32 %lane, %tid.x;
    ld.param.u64 %a, [input]; mad.wide.u32 %a, %block, 6144, %a;
    add.u64 %b, %a, 2048; add.u64 %c, %a, 4096;
    ld.param.u64 %d, [output]; mad.wide.u32 %d, %block, 2048, %d;
    mad.wide.u32 %own_a, %lane, 64, %a; mad.wide.u32 %own_b, %lane, 64, %b;
    mad.wide.u32 %own_c, %lane, 64, %c; mad.wide.u32 %own_d, %lane, 64, %d;
    {}
    ret;)",
                          types[0] == "f64" ? 64 : 32, code);
  Random random(made.body.size());
  for (unsigned block = 0; block < matrix_blocks; ++block) {
    for (const std::string& type : types) {
      add_elements(made.input, random, type, area_words, block);
    }
  }
  return made;
}

/// The registers that hold one operand.
struct Held {
  char name;
  std::string type;
  unsigned rows;
  unsigned columns;
  bool is_wmma = false;

  [[nodiscard]] unsigned width() const { return type == "f64" ? 64 : 32; }
  [[nodiscard]] unsigned count() const {
    return is_wmma && type == "f16" && name < 'C'
               ? 8
               : rows * columns * format_named(type).bits / 32 / width();
  }
  [[nodiscard]] std::string list() const {
    std::string text;
    for (unsigned index = 0; index < count(); ++index) {
      text += fmt::format("{}%{}{}", index == 0 ? "" : ",", name, index);
    }
    return "{" + text + "}";
  }
  /// Moves the registers from or to the lane's own bytes.
  [[nodiscard]] std::string transfer(bool is_store) const {
    std::string text;
    for (unsigned index = 0; index < count(); ++index) {
      text += is_store
                  ? fmt::format("st.b{} [%own_d+{}], %{}{};\n", width(), 8 * index, name, index)
                  : fmt::format("ld.b{} %{}{}, [%own_{}+{}];\n", width(), name, index, area(),
                                index * width() / 8);
    }
    return text;
  }
  /// The stride leaves a gap after each line.
  [[nodiscard]] std::string access(const std::string& shape, const std::string& layout) const {
    const unsigned stride = ((layout == "row" ? columns : rows) / 16 + 1) * 16;
    const std::string form = fmt::format("{}.sync.aligned.{}.{}.{}", area(), layout, shape, type);
    return name == 'D' ? fmt::format("wmma.store.{} [%d], {}, {};\n", form, list(), stride)
                       : fmt::format("wmma.load.{} {}, [%{}], {};\n", form, list(), area(), stride);
  }
  [[nodiscard]] char area() const { return static_cast<char>(name - 'A' + 'a'); }
};

/// A form is the opcode, M, N, K, the types of D, A, B and C, and any further modifier. For `wmma`,
/// the layouts of A, B and the sums follow.
Case product_case(const std::string& form) {
  std::istringstream words(form);
  std::string opcode;
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
  std::array<std::string, 8> rest;
  words >> opcode >> m >> n >> k;
  for (std::string& word : rest) {
    words >> word;
  }
  const auto& [d_type, a_type, b_type, c_type, extra, a_layout, b_layout, c_layout] = rest;
  const bool is_wmma = opcode == "wmma";
  const Held a{'A', a_type, m, k, is_wmma};
  const Held b{'B', b_type, k, n, is_wmma};
  const Held c{'C', c_type, m, n};
  const Held d{'D', d_type, m, n};
  const std::string shape = fmt::format("m{}n{}k{}", m, n, k);
  const std::string types = is_wmma && a_type == "f16"
                                ? fmt::format("{}.{}", d_type, c_type)
                                : fmt::format("{}.{}.{}.{}", d_type, a_type, b_type, c_type);
  const std::string tail = fmt::format("{}{} {}, {}, {}, {};\n", types, extra == "-" ? "" : extra,
                                       d.list(), a.list(), b.list(), c.list());
  return matrix_case(
      form, {a_type, b_type, c_type},
      is_wmma
          ? a.access(shape, a_layout) + b.access(shape, b_layout) + c.access(shape, c_layout) +
                fmt::format("wmma.mma.sync.aligned.{}.{}.{}.{}", a_layout, b_layout, shape, tail) +
                d.access(shape, c_layout)
          : a.transfer(false) + b.transfer(false) + c.transfer(false) +
                fmt::format("mma.sync.aligned.{}.row.col.{}", shape, tail) + d.transfer(true));
}

void add_move_cases(std::vector<Case>& cases) {
  const std::string own_row = "mov.u32 %place, tile; mad.lo.u32 %place, %lane, 16, %place;\n";
  const Held row{'B', "b16", 32, 8};
  const std::string fill = row.transfer(false) + own_row + "st.shared.v4.b32 [%place], " +
                           row.list() + "; bar.warp.sync -1;\n";
  const auto add = [&](const std::string& name, const std::string& code) {
    cases.push_back(matrix_case(name, {"b16", "b16", "b16"}, code));
  };
  for (const unsigned count : {1, 2, 4}) {
    const Held held{'A', "b16", 8 * count, 8};
    for (const char* transposed : {"", ".trans"}) {
      const std::string form =
          fmt::format("matrix.sync.aligned.m8n8.x{}{}.shared.b16", count, transposed);
      add("ld" + form,
          fmt::format("{}ld{} {}, [%place];\n{}", fill, form, held.list(), held.transfer(true)));
      add("st" + form,
          fmt::format("{}{}st{} [%place], {}; bar.warp.sync -1; ld.shared.v4.b32 {}, [%place];\n{}",
                      fill, held.transfer(false), form, held.list(), row.list(),
                      row.transfer(true)));
    }
  }
  const Held one{'A', "b16", 8, 8};
  add("movmatrix", one.transfer(false) + "movmatrix.sync.aligned.m8n8.trans.b16 %A0, %A0;\n" +
                       one.transfer(true));
}

/// The part of a descriptor beside its address. `layout` is the swizzle's width, or 16 for none,
/// with `t` after it for a transposed matrix. A `+` starts the matrix three rows into the swizzle's
/// pattern.
std::uint64_t descriptor_for(const std::string& layout) {
  const std::uint64_t width = std::stoul(layout);
  const std::uint64_t mode =
      std::map<std::uint64_t, std::uint64_t>{{16, 0}, {128, 1}, {64, 2}, {32, 3}}.at(width);
  const std::uint64_t first_row = layout.ends_with('+') ? 3 : 0;
  const std::uint64_t start = 128 * first_row + (width >= 64 && !layout.ends_with('t') ? 32 : 0);
  const std::uint64_t leading = width == 16 ? 128 : 16 * width;
  const std::uint64_t stride = width == 16 ? 256 : 8 * width;
  return start >> 4 | leading << 12 | stride << 28 | first_row << 49 | mode << 62;
}

/// A form is N, the types of D, A and B, the layout of A or `r` for registers, the layout of B, and
/// `add`, `set`, `negate` or `satfinite`. Each block has an area for A, one for B, and one for D.
Case group_product_case(const std::string& form) {
  constexpr unsigned blocks = 6;
  constexpr unsigned a_bytes = 10240;
  std::istringstream words(form);
  unsigned n = 0;
  std::array<std::string, 6> rest;
  words >> n >> rest[0] >> rest[1] >> rest[2] >> rest[3] >> rest[4] >> rest[5];
  const auto& [d_type, a_type, b_type, a_layout, b_layout, way] = rest;
  const NumberFormat format = format_named(a_type);
  const Held sums{'D', d_type, 16, n};
  const unsigned both_bytes = a_bytes + (n + 15) / 16 * 2048 + 2048;
  const unsigned sum_bytes = 128 * 4 * sums.count();
  std::string loads;
  std::string stores;
  for (unsigned index = 0; index < sums.count(); ++index) {
    loads += fmt::format("ld.global.b32 %D{}, [%own+{}];\n", index, both_bytes + 512 * index);
    stores += fmt::format("st.global.b32 [%d+{}], %D{};\n", 512 * index, index);
  }
  std::string flags = way == "set" ? "0" : "1";
  if (format.exponent_bits != 0) {
    flags += way == "negate" ? ", -1, 1" : ", 1, 1";
  }
  for (const std::string& layout : {a_layout, b_layout}) {
    flags += format.bits == 16 && layout != "r" ? fmt::format(", {:d}", layout.ends_with('t')) : "";
  }
  Case made{"wgmma " + form, "", {blocks, 128}, {}, std::size_t{blocks} * sum_bytes / 8, 0, true};
  made.body =
      fmt::format(R"(
.reg .b64 %in, %own, %d, %a, %b; .reg .b32 %block, %thread, %at, %place, %A<4>, %D<128>; .reg .pred %more;
.shared .align 1024 .b8 tile[{0}];
mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x;
ld.param.u64 %in, [input]; mad.wide.u32 %in, %block, {0}+{1}, %in;
ld.param.u64 %d, [output]; mad.wide.u32 %d, %block, {1}, %d; mad.wide.u32 %d, %thread, 4, %d;
mul.lo.u32 %at, %thread, 16;
$fill: mad.wide.u32 %own, %at, 1, %in; ld.global.v4.b32 {{%A0, %A1, %A2, %A3}}, [%own];
mov.u32 %place, tile; add.u32 %place, %place, %at; st.shared.v4.b32 [%place], {{%A0, %A1, %A2, %A3}};
add.u32 %at, %at, 2048; setp.lt.u32 %more, %at, {0}; @%more bra $fill;
mad.wide.u32 %own, %thread, 16, %in; ld.global.v4.b32 {{%A0, %A1, %A2, %A3}}, [%own];
mad.wide.u32 %own, %thread, 4, %in;
{2}fence.proxy.async; bar.sync 0;
mov.u64 %a, tile; shr.u64 %a, %a, 4; add.u64 %b, %a, {3}; add.u64 %a, %a, {4};
wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.m64n{5}k{6}{7}.{8}.{9}.{10} {11}, {12}, %b, {13};
wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
{14}ret;)",
                  both_bytes, sum_bytes, loads, descriptor_for(b_layout) + a_bytes / 16,
                  a_layout == "r" ? 0 : descriptor_for(a_layout), n, 256 / format.bits,
                  way == "satfinite" ? ".satfinite" : "", d_type, a_type, b_type, sums.list(),
                  a_layout == "r" ? "{%A0, %A1, %A2, %A3}" : "%a", flags, stores);
  Random random(made.body.size());
  for (unsigned block = 0; block < blocks; ++block) {
    add_elements(made.input, random, a_type, a_bytes / 8, block);
    add_elements(made.input, random, b_type, (both_bytes - a_bytes) / 8, block);
    add_elements(made.input, random, d_type, sum_bytes / 8, block);
  }
  return made;
}

}  // namespace

std::vector<Case> group_product_cases() {
  std::vector<Case> cases;
  for (const std::string_view pattern : {
           "128 f32 f16 f16 <16 16t,32 32t,64 64t,128 128t> add",
           "128 f32 f16 f16 <16t 16,32t 32,64t 64,128t 128,128+ 128+> add",
           "<8,24,256> f32 bf16 bf16 <r,128> 128 add",
           "32 <f16 f16 f16,f32 f16 f16,f32 bf16 bf16,f32 tf32 tf32> <r,64> 32 <add,set,negate>",
           "32 <f32,f16> <e4m3,e5m2> <e4m3,e5m2> <r 16 add,128 64 negate>",
           "32 s32 <s8,u8> <s8,u8> <r 32 add,16 128 satfinite>",
       }) {
    for (const std::string& form : expand_choices(pattern)) {
      cases.push_back(group_product_case(form));
    }
  }
  return cases;
}

std::vector<Case> matrix_cases() {
  std::vector<Case> cases;
  for (const std::string_view pattern : {
           "mma 16 8 <8,16> <f16 f16 f16 f16,f32 f16 f16 f32,f32 bf16 bf16 f32> -",
           "mma 16 8 <4,8> f32 tf32 tf32 f32 -",
           "mma <8 8 4,16 8 4,16 8 8,16 8 16> f64 f64 f64 f64 -",
           "mma <8 8 16,16 8 16,16 8 32> s32 <s8,u8> <s8,u8> s32 <-,.satfinite>",
           "mma <8 8 32,16 8 32,16 8 64> s32 <s4,u4> <s4,u4> s32 -",
           "mma 16 8 <16,32> f32 <e4m3,e5m2> <e4m3,e5m2> f32 -",
           "mma 16 8 <16,32> f16 <e4m3,e5m2> <e4m3,e5m2> f16 -",
           "wmma <16 16,32 8,8 32> 16 <f16,f32> f16 f16 <f16,f32> - <row col row,col row col>",
           "wmma <16 16,32 8,8 32> 16 f32 bf16 bf16 f32 - <row row col,col col row>",
           "wmma <16 16,32 8,8 32> 16 s32 <s8 s8,u8 u8> s32 <- row col row,.satfinite col row col>",
           "wmma <16 16 8 f32 tf32 tf32 f32,8 8 4 f64 f64 f64 f64> - <row col row,col row col>",
       }) {
    for (const std::string& form : expand_choices(pattern)) {
      cases.push_back(product_case(form));
    }
  }
  // PTX leaves the layout of a `wmma` fragment open, but programs rely on these.
  for (const Held& held : {Held{'A', "f16", 16, 16, true}, Held{'B', "f16", 16, 16, true},
                           Held{'C', "f16", 16, 16}, Held{'C', "f32", 16, 16}}) {
    cases.push_back(matrix_case(fmt::format("fragment {} {}", held.name, held.type),
                                {held.type, held.type, held.type},
                                held.access("m16n16k16", "row") + held.transfer(true)));
  }
  add_move_cases(cases);
  return cases;
}

}  // namespace warpdiff::detail::conformance
