// Correct kernels with tensor cores, asynchronous work or clusters, and one change at a time that
// makes each wrong. Every verdict must be the same in every order of the threads.

#include <gmock/gmock.h>

#include <cstring>
#include <deque>

#include "core/model/tensor_map.hpp"
#include "tests/emu/ptx/conformance/modules.hpp"

namespace warpdiff::detail::conformance {
namespace {

struct Flaw {
  /// The first occurrence of `right` in the kernel becomes `wrong`.
  std::string right;
  std::string wrong;
  /// A regular expression for the report, in which each finding starts with its kind. Empty if the
  /// change is harmless.
  std::string report;
};

constexpr const char* common_start = R"(
.reg .b64 %in, %out, %w<2>; .reg .b32 %thread, %rank, %tile, %own, %gate, %x<8>; .reg .pred %first, %p;
.shared .align 1024 .b8 tile[4096]; .shared .align 8 .b64 gate;
ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; mov.u32 %rank, %cluster_ctarank;
mov.u32 %thread, %tid.x; setp.eq.u32 %first, %thread, 0;
mov.u32 %tile, tile; mov.u32 %gate, gate; mad.lo.u32 %own, %thread, 16, %tile;
)";

std::string report_of(const std::string& code, const Launch& shape, Schedule schedule) {
  Case subject{"subject", common_start + code + "ret;", shape, Words(512), 512, 0, true};
  const TensorMap map{.address = address_space::buffer_address(0) + 1024,
                      .sizes = {64, 8},
                      .strides = {64},
                      .box = {32, 4},
                      .steps = {1, 1},
                      .rank = 2};
  std::memcpy(subject.input.data(), &map, sizeof map);
  static std::deque<CaseModule> modules;
  const Job job = modules.emplace_back(std::span(&subject, 1)).job(0, subject);
  std::string text;
  for (const Diagnostic& finding :
       emulator_for(job, schedule).check([](const Diagnostic&) { return false; }).findings) {
    const Finding shown = render(finding);
    text.append(to_string(finding.kind)).append(": ").append(shown.message);
    for (const std::string& detail : shown.details) {
      text.append("; ").append(detail);
    }
    text += '\n';
  }
  return text;
}

void expect_reports(const std::string& code, const Launch& shape, const std::vector<Flaw>& flaws) {
  for (const Schedule schedule : {Schedule::forward, Schedule::reverse, Schedule::preemptive}) {
    EXPECT_EQ(report_of(code, shape, schedule), "");
    for (const auto& [right, wrong, report] : flaws) {
      std::string changed = code;
      changed.replace(changed.find(right), right.size(), wrong);
      EXPECT_THAT(report_of(changed, shape, schedule),
                  testing::ContainsRegex(report.empty() ? "^$" : report))
          << right << " -> " << wrong << ", in schedule " << static_cast<int>(schedule);
    }
  }
}

TEST(Findings, OfAWarpsProduct) {
  expect_reports(
      R"(
st.shared.v4.b32 [%own], {0, 0, 0, 0};
bar.sync 0;
setp.lt.u32 %p, %thread, 32; @%p ret;
ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%x0, %x1, %x2, %x3}, [%own+-512];
mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%x4, %x5, %x6, %x7}, {%x0, %x1, %x2, %x3}, {%x0, %x1}, {%x0, %x0, %x0, %x0};
wmma.store.d.sync.aligned.row.m16n16k16.f32 [%out], {%x4, %x5, %x6, %x7, %x4, %x5, %x6, %x7}, 16;)",
      {1, 64},
      {{"bar.sync 0;", "", "data.race"},
       {"%thread, 32;", "%thread, 33;", "warp.mask: .* without lane 0"},
       {"}, 16;", "}, 240;", "out.of.bounds"},
       {"+-512", "+-508", "misaligned"},
       {"v4.b32 [%own], {0, 0, 0, 0}", "v2.b32 [%own], {0, 0}", "uninitialized.read"},
       {"mma.sync", "mma.sp.sync", "unsupported: .*sparse matrices"},
       {"bar.sync 0;", "tcgen05.fence::before_thread_sync;", "unsupported: .*Blackwell.*tcgen05"}});
}

TEST(Findings, OfSmallCopies) {
  const std::string copy = "cp.async.ca.shared.global [%own], [%w0], 4;";
  const std::string commit = "cp.async.commit_group;";
  const std::string pending = "`tile.* while an asynchronous copy may be writing";
  const std::string code = "mad.wide.u32 %w0, %thread, 4, %out;" + copy + commit + R"(
bar.sync 0;
cp.async.wait_group 0; ld.shared.b32 %x0, [%own]; st.global.b32 [%w0], %x0;)";
  const std::vector<Flaw> flaws{
      {commit, "", pending},
      {"wait_group 0", "wait_group 1", pending},
      {commit, "cp.async.wait_all;", ""},
      {commit, copy + commit, pending},
      {"bar.sync 0;", "st.shared.b32 [%own], 1;", pending},
      {"bar.sync 0;", "bar.sync 0; @%first st.shared.b32 [%own+16], 1; bar.sync 0;", pending},
      {"bar.sync 0;", "st.global.b32 [%w0], 7;",
       "`output.* while an asynchronous copy may be reading"},
      {"cp.async.wait_group 0; ld.shared.b32 %x0, [%own]; st.global.b32 [%w0], %x0;", "", ""},
      {"cp.async.wait_group 0; ld.shared.b32 %x0, [%own]; st.global.b32 [%w0], %x0;",
       "st.shared.b32 [%own], 1;", pending},
      {"ld.shared.b32 %x0, [%own];", "xor.b32 %x1, %own, 16; ld.shared.b32 %x0, [%x1];", pending},
      {"ld.shared.b32 %x0, [%own];",
       "bar.warp.sync -1; xor.b32 %x1, %own, 16; ld.shared.b32 %x0, [%x1];", ""}};
  expect_reports(code, {1, 64}, flaws);
}

TEST(Findings, OfMbarriers) {
  const std::string arrive = "mbarrier.arrive.shared.b64 _, [%gate];";
  expect_reports(
      R"(
@%first mbarrier.init.shared.b64 [%gate], 64;
bar.sync 0;
st.shared.b32 [%own], %thread;)" +
          arrive + R"(
$wait: mbarrier.try_wait.parity.shared.b64 %p, [%gate], 0; @!%p bra $wait;
xor.b32 %x0, %own, 512; ld.shared.b32 %x0, [%x0]; mad.wide.u32 %w0, %thread, 4, %out; st.global.b32 [%w0], %x0;)",
      {1, 64},
      {{"bar.sync 0;", "", "used before it is initialised|data.race: .*`gate"},
       {"@%first mbarrier.init.shared.b64 [%gate], 64;", "",
        "byte 0 of shared `gate` is used before it is init"},
       {"], 64;", "], 65;", "deadlock: .*`gate` is in phase 0, has 64 of 65 arrivals"},
       {"], 64;", "], 0;", "count is 0"},
       {"], 64;", "], 63;", "data.race"},
       {arrive, arrive + "bar.sync 0;" + arrive + "bar.sync 0;" + arrive + "bar.sync 0;",
        "ends several phases with no wait between them"},
       {arrive,
        arrive + "mbarrier.expect_tx.shared.b64 [%gate], 16;"
                 "mbarrier.complete_tx.shared.b64 [%gate], 16;",
        "told to expect bytes when its phase may already have ended"},
       {"[%gate], 0;", "[%gate], 1;", "data.race|deadlock"},
       {"_, [%gate];", "_, [%gate], 65;",
        "deadlock: an mbarrier gets 1 arrival that its phase does not"},
       {"arrive.shared", "arrive.relaxed.cta.shared", "data.race"},
       {arrive, "fence.acq_rel.cta; mbarrier.arrive.relaxed.cta.shared.b64 _, [%gate];", ""},
       {"parity.shared", "parity.relaxed.cta.shared", "data.race"},
       {arrive, "mbarrier.arrive.b64 _, [%out];", "not in the shared memory"},
       {"st.shared.b32 [%own], %thread;", "cp.async.ca.shared.global [%own], [%in], 4;",
        "asynchronous copy"},
       {"st.shared.b32 [%own], %thread;" + arrive,
        "cp.async.ca.shared.global [%own], [%in], 4; cp.async.mbarrier.arrive.noinc.shared.b64 "
        "[%gate];",
        ""}});
}

TEST(Findings, OfBulkCopies) {
  const std::string finish = "cp.async.bulk.wait_group 0;";
  expect_reports(
      R"(
mbarrier.init.shared.b64 [%gate], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%gate], 128;
cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%tile], [%in, {16, 6}], [%gate];
$wait: mbarrier.try_wait.parity.shared.b64 %p, [%gate], 0; @!%p bra $wait;
st.shared.b32 [%tile+4], 5; fence.proxy.async;
cp.async.bulk.global.shared::cta.bulk_group [%out], [%tile], 128; cp.async.bulk.commit_group;)" +
          finish + R"(
st.shared.b32 [%tile], 1; ld.global.b32 %x0, [%out]; st.global.b32 [%out+256], %x0;)",
      {1, 1},
      {{"], 128;", "], 144;", "deadlock: .*has 1 of 1 arrival, and expects 16 bytes more"},
       {"], 128;", "], 64;", "deadlock: .*got 64 bytes more"},
       {"$wait: mbarrier.try_wait.parity.shared.b64 %p, [%gate], 0; @!%p bra $wait;", "",
        "written while a bulk copy may be writing"},
       {"fence.proxy.async;", "fence.acq_rel.gpu;",
        "a bulk copy then reads it with no proxy fence"},
       {"mbarrier.init", "st.global.b32 [%in+1424], 1; mbarrier.init",
        "`input.* with no proxy fence"},
       {"mbarrier.init", "st.global.b32 [%in+1424], 1; fence.proxy.async.global; mbarrier.init",
        ""},
       {finish, "", "`tile.* is written while a bulk copy may be reading"},
       {finish, "cp.async.bulk.wait_group.read 0;",
        "^data.race: `output.* is read while a bulk copy may be writing[^\n]*\n$"},
       {"[%tile], 128; cp", "[%tile], 120; cp", "misaligned: .*120 bytes"},
       {"[%tile], 128; cp", "[%tile], 144; cp", "uninitialized.read"},
       {"[%out], [%tile]", "[%out+4000], [%tile]", "out.of.bounds"},
       {"[%tile], [%in,", "[%tile+64], [%in,", "misaligned"},
       {"{16, 6}", "{17, 6}", "misaligned: .*17 bytes into a row"},
       {"[%in, {", "[%out, {", "not made by cuTensorMapEncodeTiled"}});
}

TEST(Findings, OfAWarpGroupsProduct) {
  const std::string wait = "wgmma.wait_group.sync.aligned 0;";
  expect_reports(R"(
st.shared.v4.b32 [%own], {0, 0, 0, 0}; fence.proxy.async; bar.sync 0;
cvt.u64.u32 %w0, %tile; shr.u64 %w0, %w0, 4; add.u64 %w0, %w0, 0x1000080000;
wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%x0, %x1, %x2, %x3}, %w0, %w0, 0, 1, 1, 0, 0;
wgmma.commit_group.sync.aligned; mov.b32 %x4, %x0;)" +
                     wait + R"(
@%first st.shared.b32 [%tile+2000], 1;
mad.wide.u32 %out, %thread, 4, %out; st.global.b32 [%out], %x4;)",
                 {1, 128},
                 {{"fence.proxy.async; bar.sync 0;", "bar.sync 0;",
                   "a wgmma then reads it with no proxy fence"},
                  {"fence.proxy.async; bar.sync 0;", "bar.sync 0; fence.proxy.async;", ""},
                  {"bar.sync 0;", "", "while a wgmma may be reading"},
                  {wait, "bar.sync 0;", "is written while a wgmma may be reading"},
                  {"mov.b32 %x4, %x0;", "add.f32 %x4, %x0, %x1;", "an accumulator is used"},
                  {", 0, 1, 1, 0, 0;", ", 1, 1, 1, 0, 0;", "uninitialized.read"},
                  {"v4.b32 [%own], {0, 0, 0, 0}", "v2.b32 [%own], {0, 0}", "uninitialized.read"},
                  {"0x1000080000", "0x4000080000", "out.of.bounds"},
                  {"wgmma.fence", "setp.ge.u32 %p, %thread, 96; @%p ret; wgmma.fence",
                   "warp 3 does not run it"}});
}

TEST(Findings, OfNamedBarriers) {
  expect_reports(
      R"(
setp.ge.u32 %p, %thread, 64; @%p ret;
setp.ge.u32 %p, %thread, 32; @%p bra $consume;
st.shared.b32 [%own], 1; bar.arrive 3, 64; ret;
$consume: bar.sync 3, 64; ld.shared.b32 %x0, [%own+-512]; mad.wide.u32 %w0, %thread, 4, %out; st.global.b32 [%w0], %x0;)",
      {1, 128},
      {{"bar.arrive 3", "bar.arrive 4", "deadlock: .*named barrier 3 has 32 of 64 threads"},
       {"st.shared.b32 [%own], 1; bar.arrive 3, 64;", "bar.arrive 3, 64; st.shared.b32 [%own], 1;",
        "data.race"},
       {"bar.arrive 3, 64", "bar.arrive 3, 96", "gets an arrival that counts to"},
       {"bar.sync 3, 64", "bar.sync 3, 48", "no multiple of 32"},
       {"bar.sync 3", "bar.sync 16", "must be below 16"}});
  expect_reports(
      R"(
st.shared.b32 [%own], 1; shr.u32 %x1, %thread, 6; add.u32 %x1, %x1, 1; bar.sync %x1, 64;
xor.b32 %x0, %own, 512; ld.shared.b32 %x0, [%x0]; mad.wide.u32 %w0, %thread, 4, %out; st.global.b32 [%w0], %x0;)",
      {1, 128},
      {{"%x1, 64", "1, 64", "named barrier 1 while other warps may still be meeting"},
       {"%x1, 64", "%x1", "deadlock: .*named barrier . has 64 of 128"},
       {"bar.sync %x1, 64;", "setp.eq.u32 %p, %x1, 1; @%p bar.sync 5, 128; @!%p bar.sync 5;", ""}});
}

TEST(Findings, OfClusters) {
  const std::string meet = "barrier.cluster.arrive; barrier.cluster.wait;";
  const std::string relaxed = "barrier.cluster.arrive.relaxed; barrier.cluster.wait;";
  expect_reports(
      "st.shared.b32 [%own], %rank;" + meet + R"(
xor.b32 %x0, %rank, 1; mapa.shared::cluster.u32 %x0, %own, %x0; ld.shared::cluster.b32 %x1, [%x0];
red.global.gpu.add.u32 [%out], %x1;)" +
          relaxed,
      {.grid = 4, .block = 64, .cluster = 2},
      {{meet, "bar.sync 0;", "may not have started"},
       {meet, relaxed, "data.race: two threads touch shared `tile"},
       {meet, "fence.acq_rel.cluster;" + relaxed, ""},
       {meet, "fence.acq_rel.cta;" + relaxed, "data.race: two threads touch shared `tile"},
       {meet, "fence.mbarrier_init.release.cluster;" + relaxed, "two threads touch shared `tile"},
       {relaxed, "bar.sync 0;", "may have ended"},
       {relaxed, "bar.sync 1, 64;" + relaxed, ""},
       {meet, "barrier.cluster.wait;", "deadlock: .*cluster's barrier has 0 of 128"},
       {"%rank, 1;", "%rank, 2;", "past the last of a cluster of 2"},
       {"[%x0];", "[%x0+4096];", "out.of.bounds: .*`tile`"},
       {".gpu.add.u32 [%out]", ".cluster.add.u32 [%out]", "data.race"},
       {"red.global.gpu",
        "mov.u32 %x2, %clusterid.x; mad.wide.u32 %out, %x2, 4, %out; red.global.cluster", ""},
       {"red.global.gpu",
        "mov.u32 %x2, %clusterid.x; mad.wide.u32 %out, %x2, 4, %out; red.global.cta",
        "data.race"}});
}

}  // namespace
}  // namespace warpdiff::detail::conformance
