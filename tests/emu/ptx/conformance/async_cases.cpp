// Kernels that copy asynchronously, or that meet at mbarriers, named barriers or in clusters.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/model/tensor_map.hpp"
#include "tests/emu/ptx/conformance/cases.hpp"

namespace warpdiff::detail::conformance {
namespace {

constexpr unsigned tile_bytes = 4096;

/// `code` runs in blocks of 128 threads, once `tile` holds the input's second 4 KiB and `gate` is
/// an mbarrier for one arrival. If `keeps_tile`, each block's tile then becomes its output.
Case async_case(const std::string& name, const std::string& code, bool keeps_tile = true,
                dim3 cluster = {}) {
  const unsigned blocks = cluster.x * cluster.y == 1 ? 1 : 2 * cluster.x * cluster.y;
  Case made{name,
            "",
            {.grid = {blocks / cluster.y, cluster.y},
             .block = 128,
             .shared_bytes = 16,
             .cluster = cluster},
            Words(4 * tile_bytes / 8),
            std::size_t{blocks} * tile_bytes / 8,
            0,
            true};
  made.body = fmt::format(
      R"(
.reg .b64 %in, %out, %own_in, %own_out, %w<4>; .reg .b32 %thread, %rank, %tile, %own, %gate, %x<4>;
.reg .pred %first, %p, %q; .reg .b16 %mask;
.shared .align 1024 .b8 tile[4096]; .shared .align 8 .b64 gate;
mov.u32 %thread, %tid.x; setp.eq.u32 %first, %thread, 0; mov.u32 %rank, %cluster_ctarank;
mov.u32 %tile, tile; mov.u32 %gate, gate; mad.lo.u32 %own, %thread, 32, %tile;
mov.u32 %x0, %ctaid.y; mov.u32 %x1, %nctaid.x; mov.u32 %x2, %ctaid.x; mad.lo.u32 %x0, %x0, %x1, %x2;
ld.param.u64 %in, [input]; mad.wide.u32 %own_in, %thread, 32, %in;
ld.param.u64 %out, [output]; mad.wide.u32 %out, %x0, 4096, %out; mad.wide.u32 %own_out, %thread, 32, %out;
ld.global.v2.b64 {{%w0, %w1}}, [%own_in+4096]; st.shared.v2.b64 [%own], {{%w0, %w1}};
ld.global.v2.b64 {{%w0, %w1}}, [%own_in+4112]; st.shared.v2.b64 [%own+16], {{%w0, %w1}};
@%first mbarrier.init.shared.b64 [%gate], 1;
fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
{}
barrier.cluster.arrive; barrier.cluster.wait;
{}
ret;)",
      code,
      keeps_tile ? R"(ld.shared.v2.b64 {%w0, %w1}, [%own]; st.global.v2.b64 [%own_out], {%w0, %w1};
ld.shared.v2.b64 {%w0, %w1}, [%own+16]; st.global.v2.b64 [%own_out+16], {%w0, %w1};)"
                 : "");
  Random random(1);
  // Some floats are subnormal, some are NaNs, and some lie halfway between two tf32 numbers.
  std::ranges::generate(made.input, [&] {
    const std::uint64_t any = random.bits();
    return random.among(std::array{any, any & 0x80ffffff80ffffff,
                                   (any & ~std::uint64_t{0x1fff}) | 0x1000, any | 0x7f800000});
  });
  return made;
}

std::string awaiting(unsigned bytes) {
  return fmt::format(R"(
@%first mbarrier.arrive.expect_tx.shared.b64 _, [%gate], {};
$wait: mbarrier.try_wait.parity.shared.b64 %p, [%gate], 0; @!%p bra $wait;)",
                     bytes);
}

constexpr const char* finish_stores = "\ncp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
constexpr const char* to_shared = ".shared::cluster.global.mbarrier::complete_tx::bytes";

struct Tile {
  CUtensorMapDataType type;
  std::vector<unsigned> sizes;
  std::vector<unsigned> box;
  std::vector<int> start;
  std::uint8_t swizzle = 0;
  std::uint8_t step = 1;
  bool fills_with_nan = false;
  /// Where it lies in `tile`.
  unsigned offset = 0;
};

/// `operation` is "load", "store", or a reduction such as ".add". The map starts the input.
Case tensor_case(const Tile& tile, const std::string& operation) {
  const bool is_load = operation == "load";
  TensorMap map{.address = is_load ? address_space::buffer_address(0) + 2 * std::size_t{tile_bytes}
                                   : address_space::buffer_address(1),
                .rank = static_cast<std::uint8_t>(tile.sizes.size()),
                .type = static_cast<std::uint8_t>(tile.type),
                .swizzle = tile.swizzle,
                .fill = static_cast<std::uint8_t>(tile.fills_with_nan)};
  unsigned bytes = map.element_bytes();
  std::uint64_t stride = map.element_bytes();
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    map.sizes[axis] = tile.sizes[axis];
    map.box[axis] = tile.box[axis];
    map.steps[axis] = axis == 0 ? 1 : tile.step;
    bytes *= (tile.box[axis] + map.steps[axis] - 1) / map.steps[axis];
    if (axis != 0) {
      map.strides[axis - 1] = stride = (stride * tile.sizes[axis - 1] + 15) / 16 * 16;
    }
  }
  const std::string tensor = fmt::format("[%in, {{{}}}]", fmt::join(tile.start, ", "));
  const std::string place = fmt::format("[%tile+{}]", tile.offset);
  const std::string copy = fmt::format("@%first cp{}.async.bulk.tensor.{}d",
                                       operation[0] == '.' ? ".reduce" : "", map.rank);
  const std::string code =
      is_load
          ? fmt::format("{}{} {}, {}, [%gate];{}", copy, to_shared, place, tensor, awaiting(bytes))
          : fmt::format("{0}.global.shared::cta{1}.bulk_group {2}, {3};{4}", copy,
                        operation[0] == '.' ? operation : "", tensor, place, finish_stores);
  // A reduction starts from the tile's own values, moved by 128 bytes.
  const std::string preset = operation[0] != '.'
                                 ? ""
                                 : fmt::format(
                                       "@%first cp.async.bulk.global.shared::cta.bulk_group "
                                       "[%out], [%tile+128], 3968;{}\n",
                                       finish_stores);
  Case made = async_case(
      fmt::format("tensor {} of type {}, sizes {}, box {} at {}, swizzle {}, step {}", operation,
                  map.type, tile.sizes, tile.box, tile.start, tile.swizzle, tile.step),
      preset + code, is_load);
  std::memcpy(made.input.data(), &map, sizeof map);
  return made;
}

void add_tensor_cases(std::vector<Case>& cases) {
  constexpr auto half = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  for (const Tile& tile : std::vector<Tile>{
           {CU_TENSOR_MAP_DATA_TYPE_UINT8, {100}, {128}, {16}},
           {half, {75, 20}, {16, 12}, {64, 10}},
           {half, {75, 20}, {16, 16}, {8, 1}, 1},
           {half, {75, 20}, {32, 16}, {48, 8}, 2},
           {half, {75, 20}, {64, 16}, {16, 7}, 3},
           {half, {75, 20}, {64, 16}, {0, 0}, 3, 1, false, 384},
           {half, {75, 20}, {32, 16}, {0, 0}, 3},
           {half, {75, 20}, {8, 16}, {0, 0}, 2},
           {half, {75, 20}, {32, 16}, {0, 2}, 0, 3},
           {CU_TENSOR_MAP_DATA_TYPE_INT32, {10, 5, 6}, {8, 4, 4}, {4, 2, 3}, 1},
           {CU_TENSOR_MAP_DATA_TYPE_FLOAT64, {3, 3, 4, 5}, {4, 2, 3, 4}, {0, 2, 0, 1}, 0, 2},
           {CU_TENSOR_MAP_DATA_TYPE_UINT16, {16, 3, 2, 3, 4}, {8, 2, 2, 2, 2}, {8, 2, 0, 1, 3}},
           {CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, {32, 32}, {32, 32}, {0, 0}},
           {CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ, {32, 32}, {32, 32}, {0, 0}},
           {CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ, {32, 32}, {32, 32}, {0, 0}},
       }) {
    cases.push_back(tensor_case(tile, "load"));
    cases.push_back(tensor_case(tile, "store"));
  }
  for (const auto type : {half, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
                          CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
                          CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ, CU_TENSOR_MAP_DATA_TYPE_FLOAT64}) {
    cases.push_back(tensor_case({type, {13, 9}, {24, 16}, {-8, -3}, 0, 1, true}, "load"));
    cases.push_back(tensor_case({type, {16, 32}, {16, 32}, {0, 0}}, ".add"));
  }
  cases.push_back(tensor_case({half, {30, 9}, {32, 16}, {0, 0}, 2}, ".max"));
  for (const char* operation : {".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor"}) {
    cases.push_back(
        tensor_case({CU_TENSOR_MAP_DATA_TYPE_UINT32, {30, 9}, {32, 16}, {0, 0}}, operation));
  }
}

void add_copy_cases(std::vector<Case>& cases) {
  cases.push_back(async_case("cp.async", R"(
rem.u32 %x0, %thread, 17; setp.lt.u32 %p, %thread, 50;
cp.async.cg.shared.global [%own], [%own_in], 16, %x0; cp.async.commit_group;
cp.async.ca.shared.global [%own+16], [%own_in+16], 8, %p; cp.async.commit_group;
cp.async.wait_group 1; ld.shared.b32 %x1, [%own+4]; st.shared.b32 [%own+28], %x1;
cp.async.ca.shared.global [%own+24], [%own_in], 4; cp.async.mbarrier.arrive.shared.b64 [%gate];
bar.sync 0;)" + awaiting(0)));
  cases.push_back(async_case(
      "bulk load", fmt::format("@%first cp.async.bulk{} [%tile+48], [%in+16], 1040, [%gate];{}",
                               to_shared, awaiting(1040))));
  for (const std::string& form : expand_choices(
           "<add.f16,add.bf16,add.f32,add.f64,add.u64,min.s32,max.bf16,xor.b64,inc.u32>")) {
    cases.push_back(
        async_case("bulk store and " + form,
                   fmt::format(R"(
@%first cp.async.bulk.global.shared::cta.bulk_group [%out+16], [%tile+32], 4000;{0}
@%first cp.reduce.async.bulk.global.shared::cta.bulk_group.{1}{2} [%out], [%tile], 4096;{0})",
                               finish_stores,
                               form.starts_with("add") && form.ends_with("16") ? "add.noftz"
                                                                               : form.substr(0, 3),
                               form.substr(3)),
                   false));
  }
}

void add_barrier_cases(std::vector<Case>& cases) {
  cases.push_back(async_case("mbarrier counts", R"(
@!%first bra $done;
mbarrier.inval.shared.b64 [%gate]; mbarrier.init.shared.b64 [%gate], 9;
mbarrier.arrive.noComplete.shared.b64 %w0, [%gate], 2; mbarrier.pending_count.b64 %x0, %w0; st.shared.b32 [%own], %x0;
mbarrier.arrive_drop.noComplete.shared.b64 %w0, [%gate], 3; mbarrier.expect_tx.shared.b64 [%gate], 64;
mbarrier.arrive.shared.b64 %w0, [%gate], 4;
mbarrier.test_wait.shared.b64 %p, [%gate], %w0; selp.b32 %x0, 1, 0, %p; st.shared.b32 [%own+4], %x0;
mbarrier.test_wait.parity.shared.b64 %p, [%gate], 1; selp.b32 %x0, 1, 0, %p; st.shared.b32 [%own+8], %x0;
mbarrier.complete_tx.shared.b64 [%gate], 64;
mbarrier.test_wait.shared.b64 %p, [%gate], %w0; selp.b32 %x0, 1, 0, %p; st.shared.b32 [%own+12], %x0;
mbarrier.arrive.noComplete.shared.b64 %w0, [%gate], 1; mbarrier.pending_count.b64 %x0, %w0; st.shared.b32 [%own+16], %x0;
$done:)"));
  cases.push_back(async_case("named barriers and elect", R"(
elect.sync %x0|%p, -1; selp.b32 %x1, 7, 8, %p; st.shared.v2.b32 [%own], {%x0, %x1};
and.b32 %x0, %thread, 28; setp.eq.u32 %q, %x0, 12;
@%q elect.sync %x0|%p, 0xf000; st.shared.b32 [%own+8], %x0;
shr.u32 %x0, %thread, 6; add.u32 %x0, %x0, 3; setp.lt.u32 %p, %thread, 75;
bar.red.popc.u32 %x1, %x0, 64, %p; bar.red.and.pred %q, %x0, 64, %p; selp.b32 %x2, 1, 0, %q;
st.shared.v2.b32 [%own+16], {%x1, %x2};
setp.lt.u32 %p, %thread, 64; @%p bar.arrive 1, 128; @%p bra $done;
bar.sync 1, 128; ld.shared.b32 %x0, [%own+-2032]; st.shared.b32 [%own+24], %x0;
$done:)"));
  cases.push_back(async_case("offsets of shared variables", R"(
.shared .align 1 .b8 small[3]; .shared .align 128 .b8 wide[200]; .shared .align 4 .b8 middle[20];
mov.u32 %x0, middle; mov.u32 %x1, wide; mov.u32 %x2, small; mov.u32 %x3, dynamic_shared;
@%first st.volatile.shared.b8 [%x0], 1; @%first st.volatile.shared.b8 [%x1], 1; @%first st.volatile.shared.b8 [%x2], 1;
rem.u32 %x0, %x0, 1024; rem.u32 %x1, %x1, 1024; rem.u32 %x2, %x2, 1024; rem.u32 %x3, %x3, 1024;
st.shared.v4.b32 [%own], {%x0, %x1, %x2, %x3};)"));
}

void add_cluster_cases(std::vector<Case>& cases) {
  const auto add = [&](const char* name, const std::string& code) {
    cases.push_back(
        async_case(name, "add.u32 %x3, %rank, 1; and.b32 %x3, %x3, 3;\n" + code, true, {2, 2}));
  };
  add("cluster registers", R"(
mov.u32 %x0, %clusterid.x; mov.u32 %x1, %cluster_ctaid.y; mov.u32 %x2, %nclusterid.x;
st.shared.v4.b32 [%own], {%x0, %x1, %x2, %rank};
mapa.shared::cluster.u32 %x0, %own, %x3; getctarank.shared::cluster.u32 %x1, %x0; shr.u32 %x0, %x0, 24;
cvta.shared.u64 %w0, tile; mapa.u64 %w0, %w0, %x3;
isspacep.shared %p, %w0; selp.b32 %x2, 1, 0, %p; isspacep.shared::cluster %p, %w0; selp.b32 %x3, 1, 0, %p;
st.shared.v4.b32 [%own+16], {%x0, %x1, %x2, %x3};)");
  add("distributed shared memory", R"(
mapa.shared::cluster.u32 %x0, %own, %x3; ld.shared::cluster.b32 %x1, [%x0+4]; add.u32 %x1, %x1, %rank;
st.shared::cluster.b32 [%x0], %x1;
cvta.shared.u64 %w0, tile; mapa.u64 %w0, %w0, 0; red.cluster.add.u32 [%w0+8], %thread;)");
  add("multicast", fmt::format(R"(
mad.wide.u32 %w0, %rank, 512, %in; mad.lo.u32 %x0, %rank, 512, %tile; mov.b16 %mask, 15;
@%first cp.async.bulk{}.multicast::cluster [%x0], [%w0], 512, [%gate], %mask;{})",
                               to_shared, awaiting(2048)));
  add("copies between blocks", R"(
mapa.shared::cluster.u32 %x0, %tile, %x3; mapa.shared::cluster.u32 %x1, %gate, %x3;
@%first cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%x0], [%tile+2048], 256, [%x1];
@%first cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%x0+256], [%tile+2048], 64, [%x1];
@%first st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%x0+512], {%rank, %x3}, [%x1];
red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%x0+640], %thread, [%x1];)" +
                                   awaiting(256 + 64 + 8 + 512));
}

}  // namespace

std::vector<Case> async_cases() {
  std::vector<Case> cases;
  add_tensor_cases(cases);
  add_copy_cases(cases);
  add_barrier_cases(cases);
  add_cluster_cases(cases);
  return cases;
}

}  // namespace warpdiff::detail::conformance
