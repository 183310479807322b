// The instrumenter, on PTX that is written by hand or damaged at random.

#include <gmock/gmock.h>

#include <random>
#include <string>

#include <warpdiff/error.hpp>

#include "device/instrument/instrument.hpp"

namespace warpdiff::detail::device::instrumentation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string module_with(const std::string& body) {
  return R"(.version 8.0
.target sm_80
.address_size 64
.shared .align 16 .b8 first[64];
.extern .shared .align 16 .b8 dynamic[];
.global .align 4 .b8 table[12];
.func helper(.param .b64 pointer) { .reg .b64 %a; ld.param.b64 %a, [pointer]; st.u8 [%a], 1; ret; }
.func endless() { call endless, (); ret; }
.entry neighbour() { st.global.u32 [table], 1; ret; }
.entry kernel(.param .u64 out) {
.reg .pred %p<2>;
.reg .b32 %r<9>;
.reg .b64 %rd<9>;
.shared .align 4 .b8 second[8];
)" + body +
         R"(
ret;
}
.file 1 "/caf\303\251/a.cu"
.file 2 "/b.cuh"
)";
}

InstrumentedPtx instrumented(const std::string& body, Purpose purpose = Purpose::check_accesses) {
  const std::string text = module_with(body);
  return instrument(ptx::Module(text), "kernel", purpose);
}

/// The variable that the body's last access is checked against, or else the hook that checks it.
std::string check_for(const std::string& body) {
  const InstrumentedPtx code = instrumented(body);
  const std::size_t start = code.ptx.rfind("call warpdiff_check_") + sizeof("call warpdiff_check");
  const std::string call = code.ptx.substr(start, code.ptx.find(';', start) - start);
  for (std::size_t index = 0; index < code.variables.size(); ++index) {
    if (call.ends_with(", " + std::to_string(index + 1) + ", %warpdiff_start, %warpdiff_size)")) {
      return code.variables[index].symbol;
    }
  }
  return call.substr(0, call.find(','));
}

TEST(Instrumenter, KeepsOnlyWhatTheKernelReaches) {
  EXPECT_THAT(instrumented("").ptx,
              testing::AllOf(Not(HasSubstr("neighbour")), Not(HasSubstr("helper")),
                             Not(HasSubstr("table"))));
  const InstrumentedPtx calling =
      instrumented("{ .param .b64 a; st.param.b64 [a], %rd1; call helper, (a); }");
  EXPECT_THAT(calling.sites, ElementsAre(testing::Field(&Site::operation, Operation::write)));
}

TEST(Instrumenter, TellsWhatEachSiteDoes) {
  const InstrumentedPtx code = instrumented(R"(
    ld.param.u64 %rd1, [out];
    ld.global.nc.L2::128B.v4.f32 {%r1, %r2, %r3, %r4}, [%rd1+-16];
    @!%p1 st.volatile.shared::cta.u16 [%r1], %r2;
    atom.acq_rel.gpu.cas.b64 %rd2, [%rd1], 0, 1;
    red.global.add.noftz.f16x2 [%rd1], %r1;
    barrier.sync.aligned 0;
    prefetch.global.L2 [%rd1];
    trap;)");
  const auto site = [](Operation operation, std::size_t bytes) {
    return testing::AllOf(testing::Field(&Site::operation, operation),
                          testing::Field(&Site::bytes, bytes));
  };
  EXPECT_THAT(code.sites, ElementsAre(site(Operation::read, 16), site(Operation::write, 2),
                                      site(Operation::atomic, 8), site(Operation::atomic, 4),
                                      site(Operation::wait, 0), site(Operation::execute, 0)));
  EXPECT_THAT(code.ptx, HasSubstr("@!%p1 call warpdiff_check_shared, (1,"));
  EXPECT_THAT(code.gaps, IsEmpty());
}

TEST(Instrumenter, ChecksNoLaneThatTheProgramDrops) {
  EXPECT_THAT(instrumented("ld.v4.u32 {%r1, %r2, %r3, _}, [%rd1]; add.u32 %r5, %r1, %r2;").ptx,
              HasSubstr("(0, %warpdiff_address, 16, 8)"));
}

TEST(Instrumenter, ReportsWhatItLeavesAlone) {
  const std::string copy = "cp.async.ca.shared.global [%r1], [%rd1], 16, %r3;";
  const InstrumentedPtx code = instrumented(copy + "ld.shared::cluster.u32 %r1, [%r2];");
  EXPECT_THAT(code.ptx, HasSubstr(copy));
  EXPECT_THAT(code.sites, IsEmpty());
  EXPECT_THAT(code.gaps, ElementsAre(testing::Field(&Gap::opcode, "cp.async.ca.shared.global"),
                                     testing::Field(&Gap::opcode, "ld.shared::cluster.u32")));
}

TEST(Instrumenter, ChecksBothEndsOfAnAsynchronousCopy) {
  const InstrumentedPtx code = instrumented(R"(
    cp.async.cg.shared.global.L2::cache_hint [first+16], [%rd1], 16, 8, %rd2;
    cp.async.ca.shared.global [%r1], [%rd1], 4, 0;
    cp.async.wait_group 0;)");
  const auto does = [](Operation operation) { return testing::Field(&Site::operation, operation); };
  EXPECT_THAT(code.sites,
              ElementsAre(does(Operation::read), does(Operation::write), does(Operation::write)));
  EXPECT_THAT(code.ptx, HasSubstr("warpdiff_check_generic, (0, %warpdiff_address, 16, 8)"));
  EXPECT_THAT(code.gaps, IsEmpty());
}

TEST(Instrumenter, DelaysTheWaitsForAsynchronousWork) {
  for (const char* wait :
       {"cp.async.wait_group 0;", "cp.async.bulk.wait_group.read 0;", "wgmma.fence.sync.aligned;",
        "mbarrier.try_wait.parity.shared.b64 %p1, [%r1], 0;"}) {
    EXPECT_THAT(instrumented(wait).ptx,
                testing::ContainsRegex(std::string("warpdiff_delay, .[0-9]+.;\\s*") +
                                       std::string(wait, 12)));
  }
}

TEST(Instrumenter, LogsValuesOnlyWhenAsked) {
  const std::string body = R"(
    @%p1 st.volatile.shared.v2.u32 [%r1], {%r2, 5};
    red.global.add.noftz.bf16x2 [%rd1], %r3;
    st.local.u32 [%rd2], %r4;)";
  EXPECT_THAT(instrumented(body).ptx, Not(HasSubstr("warpdiff_log")));
  EXPECT_THAT(instrumented(body, Purpose::log_writes).ptx,
              testing::AllOf(HasSubstr("@%p1 st.global.v2.u32 [%warpdiff_start], {%r2, 5};"),
                             HasSubstr("st.global.b32 [%warpdiff_start], %r3;"),
                             Not(HasSubstr("[%warpdiff_start], %r4"))));
}

TEST(Instrumenter, TellsWhatMayOrderThreads) {
  const auto ordering_of = [](const char* body) {
    const WriteOrdering ordering = instrumented(body).ordering;
    return std::string(ordering.within_warps ? "warp" : "") +
           (ordering.by_other_means ? "any" : "");
  };
  EXPECT_EQ(ordering_of("bar.sync 0; bar.red.or.pred %p1, 0, %p1; red.add.u32 [%rd1], 1;"), "");
  EXPECT_EQ(ordering_of("bar.warp.sync -1;"), "warp");
  for (const char* body : {"membar.gl;", "bar.sync 1, 64;", "st.release.gpu.u32 [%rd1], 1;"}) {
    EXPECT_EQ(ordering_of(body), "any") << body;
  }
}

TEST(Instrumenter, FollowsAnAddressBackToItsVariable) {
  const std::string both = "mov.u32 %r1, first; mov.u32 %r2, second;";
  const std::string load = "ld.shared.u32 %r8, [%r3+4];";
  EXPECT_EQ(check_for("ld.shared.u32 %r1, [dynamic+4];"), "dynamic");
  EXPECT_EQ(check_for(both + "mad.lo.s32 %r3, %r4, 4, %r2;" + load), "second");
  EXPECT_EQ(check_for(both + "mov.u32 %r3, %r1; again: add.s32 %r3, %r3, 4;" + load), "first");
  EXPECT_EQ(check_for("cvta.global.u64 %rd1, table; st.u32 [%rd1], 0;"), "table");
  EXPECT_EQ(check_for(both + "selp.b32 %r3, %r1, %r2, %p1;" + load), "shared");
  EXPECT_EQ(check_for(both + "sub.s32 %r4, %r2, %r1; add.s32 %r3, %r1, %r4;" + load), "shared");
  EXPECT_EQ(check_for(both + "mov.u32 %r3, %r1; @%p1 ld.u32 %r3, [%rd1];" + load), "shared");
  EXPECT_EQ(check_for("ld.global.u64 %rd1, [table]; st.u32 [%rd1], 0;"), "generic");
}

TEST(Instrumenter, LetsAKernelUseTheReservedSharedMemory) {
  const std::string access = "st.shared.u32 [first], 0; st.shared.u32 [%r1], 0;";
  const auto holds_it_against_variables = HasSubstr("mov.u64 %candidate, first;");
  EXPECT_THAT(instrumented(access).ptx, holds_it_against_variables);
  EXPECT_THAT(instrumented("mov.u32 %r1, %reserved_smem_offset_1;" + access).ptx,
              Not(holds_it_against_variables));
}

TEST(Instrumenter, TellsACallThatMayRecurse) {
  EXPECT_FALSE(instrumented("call helper, (a); call helper, (a);").may_recurse);
  EXPECT_TRUE(instrumented("call endless, ();").may_recurse);
  EXPECT_TRUE(instrumented("form: .callprototype ()_ (); call %rd1, (), form;").may_recurse);
}

TEST(Instrumenter, FollowsLinesThroughInlining) {
  const InstrumentedPtx code = instrumented(R"(
    .loc 1 30 3
    .loc 1 20 5, function_name $a, inlined_at 1 30 3
    .loc 2 7 1, function_name $b, inlined_at 1 20 5
    st.u32 [%rd1], 0;
    .loc 1 0 3
    st.u32 [%rd1], 0;)");
  EXPECT_THAT(code.sites.at(0).lines,
              ElementsAre(SourceLine{"/b.cuh", 7}, SourceLine{"/café/a.cu", 20},
                          SourceLine{"/café/a.cu", 30}));
  EXPECT_THAT(code.sites.at(1).lines, IsEmpty());
}

TEST(Instrumenter, SurvivesDamagedInput) {
  const std::string original = module_with(R"(
    .local .align 4 .b8 __local_depot0[16];
    .loc 2 7 1, function_name $b, inlined_at 1 20 5
    mov.u64 %rd3, __local_depot0; st.local.v2.u32 [%rd3+8], {%r1, %r2};
    mov.u32 %r1, second; again: mad.lo.s32 %r1, %r2, 4, %r1; selp.b32 %r3, %r1, 0, %p1;
    @!%p1 ld.shared.v2.u32 {%r4, _}, [%r1+-4]; bar.sync 0; atom.add.u32 %r5, [table], 1;
    cp.async.ca.shared.global [%r1], [%rd1], 8, 4; red.add.f32 [%rd1], %r2;
    { .param .b64 a; st.param.b64 [a], %rd1; call helper, (a); } @%p1 bra again; trap;)");
  const std::vector<ptx::Token> tokens = ptx::tokenize(original);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must be repeatable.
  int accepted = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    // Whole tokens are replaced, so that much of the damage gets past the parser.
    std::string text;
    for (const ptx::Token& token : tokens) {
      const bool is_damaged = random() % 150 == 0;
      const ptx::Token& other = tokens[random() % tokens.size()];
      text += &token != tokens.data() && (&token - 1)->line != token.line ? "\n" : " ";
      text += is_damaged ? other.text.substr(0, random() % 3 * other.text.size()) : token.text;
    }
    try {
      const InstrumentedPtx code = instrument(ptx::Module(text), "kernel", Purpose::log_writes);
      ++accepted;
      EXPECT_THAT(code.ptx, HasSubstr("warpdiff_ledger"));
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("PTX"));
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace warpdiff::detail::device::instrumentation
