// Writes random kernels of nested branches, loops, calls, barriers and warp operations.
//
// A kernel's result must not depend on how the GPU schedules it. So the kernel keeps the mask of
// the lanes that are at each depth of nesting, in %m0, %m1 and so on, and gives that mask to each
// warp operation. Barriers stand only where the whole block goes. Each value that a thread computes
// is mixed into %hash, which is its result.
//
// There is no recursion. ptxas 13.0 crashes on some recursive calls, and after others it runs a
// warp operation without waiting for the lanes in its mask.

#include <fmt/format.h>

#include <array>
#include <utility>

#include "tests/emu/ptx/conformance/cases.hpp"

namespace warpdiff::detail::conformance {
namespace {

// In the patterns, `<a,b>` is a random choice, and `$` and a letter is a random operand:
//
//   $r  a 32-bit register        $w  a 64-bit register     $p  a predicate
//   $v  $r, %hash or a constant  $f  a float               $g  a guard, or nothing
//   $n  a number below 32        $d  a double              $m  the mask of the lanes that are here
//
// A pattern leaves its result in %t, which then goes to %hash and to a register.

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
constexpr std::string_view computations[] = {
    "<add.u32,sub.s32,mul.lo.u32,mul.hi.s32,mul.hi.u32,min.s32,max.u32,and.b32,or.b32,xor.b32> %t, "
    "$r, $v;",
    "mov.b32 %t, $v; $g <mad.lo.s32,mad24.lo.u32,sad.s32,prmt.b32,shf.l.wrap.b32,dp4a.s32.u32> %t, "
    "$r, $r, $r;",
    "and.b32 %t, $r, 63; <shl.b32,shr.u32,shr.s32> %t, $r, %t;",
    "<popc.b32,clz.b32,brev.b32,bfind.u32,not.b32,neg.s32> %t, $r;",
    "bfe.<s,u>32 %t, $r, $n, $n;",
    "shr.u32 %t, $r, <1,8,20,28>; or.b32 %t, %t, 1; <div,rem>.<s,u>32 %t, $r, %t;",
    "setp.<eq,ne,lt,le,gt,ge>.<s,u>32 $p, $r, $v; selp.b32 %t, $v, $v, $p;",
    "setp.lt.<and,or,xor>.s32 %p0|%p1, $r, $v, <,!>%p2; <and,or,xor>.pred %p2, $p, $p; selp.b32 "
    "%t, $v, $v, $p;",
    "add.cc.u32 %t, $r, $v; addc.u32 %t, %t, $r;",
    "mad.wide.<s,u>32 $w, $r, $r, $w; $g <add.u64,sub.s64,mul.lo.u64,mul.hi.u64,xor.b64,max.s64> "
    "$w, $w, $w; "
    "<shl.b64,shr.u64,shr.s64> %x, $w, $n; mov.b64 {%t, %u}, %x; xor.b32 %t, %t, %u;",
    "mov.b32 {%h0, %h1}, $r; <add.s16,mul.lo.u16,min.s16,max.u16> %h0, %h0, %h1; "
    "cvt.<s32.s16,u32.u16,s32.s8> %t, %h0;",
    "cvt.<rn,rz,rp>.f32.<s,u>32 $f, $r; $g <add.rn,sub.rm,mul.rn,div.rn,min,max>.f32 $f, $f, $f; "
    "mov.b32 %t, $f;",
    "fma.<rn,rz>.f32 $f, $f, $f, $f; setp.<lt,geu>.f32 $p, $f, $f; cvt.<rzi,rni>.<s,u>32.f32 %t, "
    "$f;",
    "cvt.rn.f64.s32 $d, $r; $g <add,sub,mul>.rn.f64 $d, $d, $d; cvt.rzi.s64.f64 $w, $d; "
    "cvt.rn.f32.f64 $f, $d; cvt.u32.u64 %t, $w;",
    // Local and global memory.
    "and.b32 %t, $r, 28; cvt.u64.u32 %x, %t; add.u64 %x, %x, %local; $g st.local.<u8,u16,u32> "
    "[%x], $r; "
    "and.b32 %t, $r, 28; cvt.u64.u32 %x, %t; add.u64 %x, %x, %local; ld.local.<s8,u16,u32> %t, "
    "[%x];",
    "cvta.local.u64 %x, %local; st.v2.u32 [%x+<0,8,16,24>], {$r, $r}; ld.u32 %t, [%x+<0,4,12,28>];",
    "rem.u32 %t, $r, %threads; mad.wide.u32 %x, %t, 8, %in; mov.b32 %t, 0; $g "
    "ld.global<,.nc>.<u8,s16,u32> %t, [%x+<0,4>];",
    "and.b32 %t, $r, 1; mad.wide.u32 %x, %t, 4, %totals; $g red.global.add.u32 [%x], $r;",
    "{.param .b32 a; .param .b32 b; .param .b32 result; st.param.b32 [a], $r; st.param.b32 [b], "
    "$v; "
    "call (result), iterate, (a, b); ld.param.b32 %t, [result];}",
};

constexpr std::string_view warp_operations[] = {
    "vote.sync.ballot.b32 %t, <,!>$p, $m;",
    "vote.sync.<all,any,uni>.pred %q, $p, $m; selp.b32 %t, $v, $v, %q;",
    "and.b32 %t, $r, <1,3,7>; match.any.sync.b32 %t, %t, $m;",
    "and.b32 %t, $r, <0,1>; match.all.sync.b32 %t|$p, %t, $m;",
    "redux.sync.<add.u32,min.s32,max.u32,and.b32,or.b32,xor.b32> %t, $r, $m;",
    "mov.u32 %t, %lanemask_<lt,le,gt,ge,eq>; and.b32 %t, %t, $m;",
    // These two read from a random lane if it is here, and otherwise from their own.
    "and.b32 %u, $r, 31; bfe.u32 %t, $m, %u, 1; setp.ne.u32 %q, %t, 0; selp.u32 %u, %u, %lane, %q; "
    "shfl.sync.idx.b32 %t, $r, %u, 31, $m;",
    "and.b32 %u, $r, 31; bfe.u32 %t, $m, %u, 1; setp.ne.u32 %q, %t, 0; selp.u32 %u, %u, %lane, %q; "
    "sub.u32 %u, %u, %lane; mad.lo.u32 %u, %u, 4, %slot; st.shared.u32 [%slot], $r; bar.warp.sync "
    "$m; "
    "ld.shared.u32 %t, [%u]; bar.warp.sync $m;",
};

/// These need all 32 lanes.
constexpr std::string_view full_shuffles[] = {
    "shfl.sync.<down,bfly,idx>.b32 %t<,|$p>, $r, $n, <31,31,0x101f,0x181f>, -1;",
    "shfl.sync.up.b32 %t<,|$p>, $r, $n, <0,0,0x1000,0x1c00>, -1;",
    "and.b32 %u, $r, 31; shfl.sync.<down,bfly,idx>.b32 %t, $r, %u, 31, -1;",
};

constexpr std::string_view block_operations[] = {
    "st.shared.u32 [%slot], $r; bar.sync <0,1>; rem.u32 %u, $r, %threads; mad.lo.u32 %u, %u, 4, "
    "%slots; "
    "ld.shared.<u32,u32,s16,u8> %t, [%u]; bar.sync 0;",
    "bar.red.popc.u32 %t, 0, <,!>$p;",
    "bar.red.<and,or>.pred %q, 0, $p; selp.b32 %t, $v, $v, %q;",
    "st.shared.u32 [%slot], $r; bar.sync 0; and.b32 %u, $r, 7; mad.lo.u32 %u, %u, 4, %slots; "
    "$g red.shared.<add.u32,max.s32,min.u32,xor.b32> [%u], $r; bar.sync 0; ld.shared.u32 %t, [%u]; "
    "bar.sync 0;",
};

/// Lanes meet at one of these from both sides of a branch. The last needs the whole block.
constexpr std::string_view meetings[] = {
    "vote.sync.ballot.b32 %t, $p, $m;",
    "bfind.u32 %u, $m; shfl.sync.idx.b32 %t, $r, %u, 31, $m;",
    "st.shared.u32 [%slot], $r; bar.warp.sync $m; bfind.u32 %u, $m; sub.u32 %u, %u, %lane; "
    "mad.lo.u32 %u, %u, 4, %slot; ld.shared.u32 %t, [%u]; bar.warp.sync $m;",
    "st.shared.u32 [%slot], $r; barrier.sync 0; and.b32 %u, $r, 7; mad.lo.u32 %u, %u, 4, %slots; "
    "ld.shared.u32 %t, [%u]; barrier.sync 0;",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

/// None is a plain copy of a predicate. ptxas 13.0 takes that to keep its value on each side of the
/// branch, even in a loop that changes it.
constexpr std::string_view conditions[] = {
    "and.b32 %t, %hash, <256,768,0x1c00>; setp.<eq,ne>.u32 %q, %t, 0;",
    "setp.<lt,ge>.s32 %q, $r, $r;",
    "setp.<lt,ge,eq,ne>.u32 %q, %lane, $n;",
    "and.b32 %t, %thread, <1,2,16,32>; setp.eq.u32 %q, %t, 0;",
    "setp.lt.xor.s32 %q, %hash, 0, $p;",
};

constexpr std::string_view prologue = R"(
.reg .b32 %r<6>, %m<8>, %i<8>, %t, %u, %hash, %lane, %thread, %threads, %slot, %slots, %uniform;
.reg .b64 %w<2>, %x, %in, %out, %totals, %local;
.reg .b16 %h<2>;
.reg .f32 %f<3>;
.reg .f64 %d<2>;
.reg .pred %p<3>, %q;
.shared .align 4 .b32 slots[128];
.local .align 16 .b32 own[8];
mov.u32 %t, %tid.y; mov.u32 %u, %ntid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %thread, %t, %u, %thread;
mov.u32 %t, %ntid.y; mul.lo.u32 %threads, %t, %u;
mov.u32 %lane, %laneid;
sub.u32 %t, %thread, %lane; sub.u32 %t, %threads, %t; bmsk.clamp.b32 %m0, 0, %t;
mov.u32 %slots, slots; mad.lo.u32 %slot, %thread, 4, %slots;
ld.param.u64 %in, [input]; ld.param.u64 %out, [output];
mov.u32 %u, %ctaid.x; mad.wide.u32 %x, %u, 8, %in; ld.global.u32 %uniform, [%x];
mad.lo.u32 %t, %u, %threads, %thread;
mad.wide.u32 %x, %t, 8, %in; ld.global.u64 %w0, [%x];
mad.wide.u32 %totals, %u, 8, %out; mad.wide.u32 %out, %t, 8, %out;
mov.b64 {%r0, %r1}, %w0; mul.lo.u64 %w1, %w0, %w0; mov.b64 {%r2, %r3}, %w1;
shr.s32 %r4, %r0, 27; add.u32 %r5, %t, %r4; xor.b32 %hash, %r1, %r2;
cvt.rn.f32.s32 %f0, %r0; cvt.rn.f32.s32 %f1, %r4; cvt.rn.f32.s32 %f2, %r5;
cvt.rn.f64.s32 %d0, %r1; cvt.rn.f64.s32 %d1, %r4;
setp.lt.s32 %p0, %r0, 0; setp.lt.s32 %p1, %r1, 0; setp.lt.s32 %p2, %r3, 0;
mov.u64 %local, own;
st.local.v4.u32 [%local], {%r0, %r1, %r2, %r3}; st.local.v4.u32 [%local+16], {%r4, %r5, %r1, %r0};
)";

/// The first two words of the output are the blocks' totals.
constexpr std::string_view store_result = "st.global.v2.u32 [%out+16], {%hash, $r};";

/// Where in the kernel a statement stands.
struct Place {
  unsigned depth = 0;
  /// Every thread of the block comes here, unless it has exited.
  bool is_uniform = true;

  [[nodiscard]] Place inside(bool stays_uniform = false) const {
    return {depth + 1, is_uniform && stays_uniform};
  }
};

class KernelWriter {
 public:
  KernelWriter(Random& random, bool has_full_warps) : random_(random), is_whole_(has_full_warps) {}

  std::string write() {
    code_ = prologue;
    for (budget_ = 12 + static_cast<int>(random_.below(20)); budget_ > 0;) {
      statement({});
    }
    emit(store_result, {});
    return code_ + "ret;\n" + distant_code_;
  }

 private:
  static constexpr unsigned deepest = 4;

  std::string operand(char letter, Place place) {
    static constexpr std::array<std::pair<char, unsigned>, 5> registers{
        {{'r', 6}, {'w', 2}, {'f', 3}, {'d', 2}, {'p', 3}}};
    for (const auto& [name, count] : registers) {
      if (letter == name) {
        return fmt::format("%{}{}", name, random_.below(count));
      }
    }
    switch (letter) {
      case 'm':
        return fmt::format("%m{}", place.depth);
      case 'n':
        return std::to_string(random_.below(32));
      case 'g':
        return resolve("<,,@$p,@!$p>", place);
      default:
        return resolve(fmt::format("<$r,$r,%hash,$n,{}>", static_cast<int>(random_.bits())), place);
    }
  }

  std::string resolve(std::string_view pattern, Place place) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (pattern[at] == '<') {
        const std::size_t close = pattern.find('>', at);
        text += resolve(random_.among(expand_choices(pattern.substr(at, close + 1 - at))), place);
        at = close;
      } else if (pattern[at] == '$') {
        text += operand(pattern[++at], place);
      } else {
        text += pattern[at];
      }
    }
    return text;
  }

  void emit(std::string_view pattern, Place place) { code_ += resolve(pattern, place) + "\n"; }

  void compute(std::string_view pattern, Place place) {
    emit(pattern, place);
    emit("mad.lo.u32 %hash, %hash, 0x9e3779b1, %t; mov.b32 $r, %t;", place);
  }

  std::string new_label() { return fmt::format("L{}", labels_++); }

  void block(Place place) {
    for (unsigned count = 1 + random_.below(3); count > 0; --count) {
      statement(place);
    }
  }

  /// Gives the next depth the lanes for which %q is as stated.
  void split_mask(Place place, bool wanted) {
    emit(fmt::format("vote.sync.ballot.b32 %m{}, {}%q, $m;", place.depth + 1, wanted ? "" : "!"),
         place);
  }

  /// Calls `side` for each side of a branch. The second may lie after the kernel's end, as
  /// compilers place code that is seldom run.
  void branch(Place place, bool is_uniform, const auto& side) {
    const std::string other = new_label();
    const std::string end = new_label();
    emit(is_uniform ? "bfe.u32 %t, %uniform, $n, 1; setp.eq.u32 %q, %t, 0;"
                    : random_.among(conditions),
         place);
    split_mask(place, true);
    emit(fmt::format("@!%q bra{} {};", is_uniform ? "<,.uni>" : "", other), place);
    side();
    const bool is_distant = random_.one_in(3);
    std::string near =
        is_distant ? std::exchange(code_, "") : std::exchange(code_, "") + "bra " + end + ";\n";
    emit(fmt::format("{0}: xor.b32 %m{1}, %m{1}, $m;", other, place.depth + 1), place);
    side();
    if (is_distant) {
      distant_code_ += std::exchange(code_, "") + "bra " + end + ";\n";
    }
    code_ = near + code_ + end + ":\n";
  }

  void meet_from_both_sides(Place place) {
    const std::string_view meeting =
        meetings[random_.below(std::size(meetings) - (place.is_uniform && is_whole_ ? 0 : 1))];
    branch(place, false, [&] {
      statement(place.inside());
      compute(meeting, place);
      statement(place.inside());
    });
  }

  /// Takes the lanes for which %q is false out of the mask, and sends them to the label.
  void leave_unless(Place place, const std::string& label) {
    emit(fmt::format("vote.sync.ballot.b32 $m, %q, $m; @!%q bra {};", label), place);
  }

  void loop(Place place, bool is_uniform) {
    const Place body = place.inside(is_uniform);
    const std::string start = new_label();
    const std::string end = new_label();
    emit(fmt::format("mov.b32 %m{0}, $m; bfe.u32 %i{0}, {1}, $n, 2;", body.depth,
                     is_uniform ? "%uniform" : "%hash"),
         place);
    const std::string test =
        fmt::format("setp.ne.u32 %q, %i{0}, 0; sub.u32 %i{0}, %i{0}, 1;", body.depth);
    const bool tests_first = random_.one_in(2);
    code_ += start + ":\n";
    if (tests_first) {
      emit(test, body);
      leave_unless(body, end);
    }
    block(body);
    if (!is_uniform && random_.one_in(2)) {
      emit(random_.among(conditions), body);
      leave_unless(body, end);
      block(body);
    }
    if (!tests_first) {
      emit(test + " vote.sync.ballot.b32 $m, %q, $m;", body);
    }
    code_ += fmt::format("{}bra {};\n{}:\n", tests_first ? "" : "@%q ", start, end);
  }

  void jump_table(Place place) {
    const std::string name = new_label();
    emit(fmt::format("{0}: .branchtargets {0}a, {0}b, {0}c; rem.u32 %u, %hash, 3; "
                     "match.any.sync.b32 %m{1}, %u, $m; brx.idx %u, {0};",
                     name, place.depth + 1),
         place);
    for (const char target : {'a', 'b', 'c'}) {
      code_ += fmt::format("{}{}:\n", name, target);
      statement(place.inside());
      code_ += fmt::format("bra {}end;\n", name);
    }
    code_ += name + "end:\n";
  }

  void exit_early() {
    emit(store_result, {});
    emit(
        "and.b32 %t, %hash, 0x3000; setp.ne.u32 %q, %t, 0; vote.sync.ballot.b32 $m, %q, $m; @!%q "
        "<ret,exit>;",
        {});
    is_whole_ = false;
  }

  void nest(Place place) {
    const unsigned kind = random_.below(12);
    if (kind < 5) {
      branch(place, kind == 0, [&] { block(place.inside(kind == 0)); });
    } else if (kind < 9) {
      loop(place, kind == 5);
    } else if (kind == 9) {
      jump_table(place);
    } else if (kind == 10 && place.depth == 0 && random_.one_in(2)) {
      exit_early();
    } else {
      meet_from_both_sides(place);
    }
  }

  void statement(Place place) {
    --budget_;
    const unsigned kind = random_.below(12);
    if (kind < 3 && place.depth < deepest && budget_ > 0) {
      nest(place);
    } else if (kind == 3 && place.is_uniform && is_whole_) {
      compute(random_.among(full_shuffles), place);
    } else if (kind == 4 && place.is_uniform && is_whole_) {
      compute(random_.among(block_operations), place);
    } else if (kind == 4 && place.is_uniform) {
      code_ += "barrier.sync 0;\n";
    } else {
      compute(kind < 7 ? random_.among(warp_operations) : random_.among(computations), place);
    }
  }

  Random& random_;
  /// Every warp has 32 lanes, and no thread has exited.
  bool is_whole_;
  int budget_ = 0;
  unsigned labels_ = 0;
  std::string code_;
  std::string distant_code_;
};

}  // namespace

const std::string_view device_functions = R"(
.func (.param .b32 result) iterate(.param .b32 a, .param .b32 b) {
  .reg .b32 %count, %value;
  .reg .pred %p;
  ld.param.b32 %count, [a];
  ld.param.b32 %value, [b];
  and.b32 %count, %count, 3;
again:
  st.param.b32 [result], %value;
  setp.eq.u32 %p, %count, 0;
  @%p ret;
  mad.lo.u32 %value, %value, 69069, %count;
  sub.u32 %count, %count, 1;
  bra again;
}
)";

Case random_kernel(std::uint64_t seed) {
  static constexpr std::pair<unsigned, unsigned> blocks[] = {{32, 1}, {64, 1}, {16, 4}, {96, 1},
                                                             {8, 16}, {40, 1}, {7, 3}};
  Random random(seed);
  const auto [width, height] = random.among(blocks);
  const unsigned grid = 1 + random.below(2);
  Case made{.name = fmt::format("the kernel of seed {}", seed),
            .body = KernelWriter(random, width * height % 32 == 0).write(),
            .shape = {.grid = dim3(grid), .block = dim3(width, height)},
            .input = Words(grid * width * height),
            .output_words = 2 + grid * width * height};
  for (std::uint64_t& word : made.input) {
    word = random.bits();
  }
  return made;
}

}  // namespace warpdiff::detail::conformance
