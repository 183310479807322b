#pragma once

// The instruction forms. `<a,b>` stands for each choice in turn. `$` marks a source and `=` a
// result. After either comes its type: a name, or a number that counts the types in the form's
// text.

#include <string_view>

namespace warpdiff::detail::conformance {

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
inline constexpr std::string_view form_patterns[] = {
    // Integers.
    "<add,sub,mul.lo,mul.hi,div,rem,min,max>.<s,u><16,32,64> =1, $1, $1",
    "<mad.lo,mad.hi,sad>.<s,u><16,32,64> =1, $1, $1, $1",
    "<neg,abs>.s<16,32,64> =1, $1",
    "mul.wide.<s,u>16 =u32, $1, $1",
    "mul.wide.<s,u>32 =u64, $1, $1",
    "mad.wide.<s,u>16 =u32, $1, $1, $u32",
    "mad.wide.<s,u>32 =u64, $1, $1, $u64",
    "<add,sub>.sat.s32 =1, $1, $1",
    "<mad,mad24>.hi.sat.s32 =1, $1, $1, $1",
    "mul24.<lo,hi>.<s,u>32 =1, $1, $1",
    "mad24.<lo,hi>.<s,u>32 =1, $1, $1, $1",
    "<add,min,max>.<s,u>16x2 =1, $1, $1",
    "<min,max>.relu.<s32,s16x2> =1, $1, $1",
    "<dp4a,dp2a.lo,dp2a.hi>.<s,u>32.<s,u>32 =1, $1, $2, $1",
    "<add,sub>.cc.<s,u>32 =1, $1, $1; <addc,subc>.u32 =1, $1, $1",
    "<add,sub>.cc.<s,u>64 =1, $1, $1; <addc,subc>.u64 =1, $1, $1",
    "add.cc.u32 =1, $1, $1; addc.cc.<s,u>32 =1, $1, $1; addc.u32 =1, 0, 0",
    "add.cc.u64 =1, $1, $1; addc.cc.<s,u>64 =1, $1, $1; addc.u64 =1, 0, 0",
    "sub.cc.u32 =1, $1, $1; subc.cc.<s,u>32 =1, $1, $1; subc.u32 =1, 0, 0",
    "sub.cc.u64 =1, $1, $1; subc.cc.<s,u>64 =1, $1, $1; subc.u64 =1, 0, 0",
    "mad.<lo,hi>.cc.<s,u>32 =1, $1, $1, $1; madc.<lo,hi>.u32 =1, $1, $1, $1",
    "mad.<lo,hi>.cc.<s,u>64 =1, $1, $1, $1; madc.<lo,hi>.u64 =1, $1, $1, $1",
    "add.cc.u32 =1, $1, $1; madc.<lo,hi>.cc.<s,u>32 =1, $1, $1, $1; addc.u32 =1, 0, 0",
    "add.cc.u64 =1, $1, $1; madc.<lo,hi>.cc.<s,u>64 =1, $1, $1, $1; addc.u64 =1, 0, 0",

    // Bits.
    "<and,or,xor>.<pred,b16,b32,b64> =1, $1, $1",
    "not.<pred,b16,b32,b64> =1, $1",
    "cnot.b<16,32,64> =1, $1",
    "lop3.b32 =1, $1, $1, $1, <0x01,0x80,0x96,0xe8,0xca,0x1b,0xfe>",
    "lop3.<and,or>.b32 =1|=pred, $1, $1, $1, 0x80, $pred",
    "<shl.b,shr.b,shr.u,shr.s><16,32,64> =1, $1, $u32",
    "shf.<l,r>.<wrap,clamp>.b32 =1, $1, $1, $1",
    "<popc,clz>.b<32,64> =u32, $1",
    "bfind<,.shiftamt>.<s,u><32,64> =u32, $1",
    "brev.b<32,64> =1, $1",
    "bfe.<s,u>32 =1, $1, $u32, $u32",
    "bfe.<s,u>64 =1, $1, $byte, $byte",
    "bfi.b32 =1, $1, $1, $u32, $u32",
    "bfi.b64 =1, $1, $1, $byte, $byte",
    "fns.b32 =1, $1, $lane, $offset",
    "<szext.wrap.s,szext.wrap.u,szext.clamp.s,szext.clamp.u,bmsk.wrap.b,bmsk.clamp.b>32 =1, $1, $1",
    "prmt.b32<,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16> =1, $1, $1, $1",

    // Moves and selections.
    "mov.<pred,b16,s16,b32,f32,b64,f64> =1, $1",
    "mov.b32 =1, {$b16, $b16}",
    "mov.b64 =1, {$b32, $b32}",
    "mov.b64 =1, {$b16, $b16, $b16, $b16}",
    "mov.b32 {=b16, =b16}, $1",
    "mov.b32 {_, =b16}, $1",
    "mov.b64 {=b32, =b32}, $1",
    "mov.b64 {=b16, =b16, =b16, =b16}, $1",
    "{.reg .b8 a, b, c, d; mov.b32 {a, b, c, d}, $b32; mov.b32 =b32, {c, a, d, b};}",
    "{.reg .b8 a, b; mov.b16 {a, b}, $b16; mov.b16 =b16, {b, a};}",
    "selp.<b16,s16,b32,f32,b64,f64> =1, $1, $1, $pred",
    "slct.<s16,b32,f32,b64,f64>.<s32,f32> =1, $1, $1, $2",
    "slct.ftz.b32.f32 =1, $1, $1, $2",

    // Comparisons.
    "setp.<eq,ne,lt,le,gt,ge>.<s,u><16,32,64> =pred, $1, $1",
    "setp.<lo,ls,hi,hs>.u<16,32,64> =pred, $1, $1",
    "setp.<eq,ne>.b<16,32,64> =pred, $1, $1",
    "setp.<eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan>.<f32,ftz.f32,f64,f16,ftz.f16,bf16> "
    "=pred, $1, $1",
    "setp.<eq,lt,geu,nan>.<f16x2,ftz.f16x2,bf16x2> =pred|=pred, $1, $1",
    "setp.lt.<s16,u32,s64,f32,f64> =pred|=pred, $1, $1",
    "setp.ge.<and,or,xor>.<s32,u64,f32,f64,f16x2> =pred|=pred, $1, $1, <,!>$pred",
    "setp.ne.<and,or,xor>.<s16,u32,f64,f16> =pred, $1, $1, $pred",
    "set.<eq,lt>.<u32,s32,f32,f16,bf16>.<s16,u32,s64,f32,f64> =1, $2, $2",
    "set.<eq,lt>.<f16.f16,bf16.f16,bf16.bf16> =1, $2, $2",
    "set.<le,gtu>.<u16,s16,u32,s32>.<f16,bf16> =1, $2, $2",
    "set.<ne,ltu,nan>.<f16x2.f16x2,u32.f16x2,s32.f16x2,bf16x2.bf16x2,u32.bf16x2> =1, $2, $2",
    "set.gt.ftz.<u32.f32,f32.f32,f16.f16,f16x2.f16x2> =1, $2, $2",
    "set.le.<and,or,xor>.<u32.s32,f32.f64,f16x2.f16x2> =1, $2, $2, $pred",
    "testp.<finite,infinite,number,notanumber,normal,subnormal>.f<32,64> =pred, $1",

    // Floats.
    "<add,sub,mul><,.rn,.rz,.rm,.rp><,.ftz><,.sat>.f32 =1, $1, $1",
    "<add,sub,mul><,.rn,.rz,.rm,.rp>.f64 =1, $1, $1",
    "<fma,mad>.<rn,rz,rm,rp><.f32,.ftz.f32,.sat.f32,.ftz.sat.f32,.f64> =1, $1, $1, $1",
    "div.<rn,rz,rm,rp>.<f32,ftz.f32,f64> =1, $1, $1",
    "<rcp,sqrt>.<rn,rz,rm,rp>.<f32,ftz.f32,f64> =1, $1",
    "<neg,abs>.<f32,ftz.f32,f64,f16,ftz.f16,f16x2,ftz.f16x2,bf16,bf16x2> =1, $1",
    "<min,max,copysign>.f<32,64> =1, $1, $1",
    "<min,max>.ftz.f32 =1, $1, $1",
    "<min,max><,.ftz><.NaN,.xorsign.abs,.NaN.xorsign.abs>.f32 =1, $1, $1",
    "<min,max><,.ftz><,.NaN><,.xorsign.abs>.f16<,x2> =1, $1, $1",
    "<min,max><,.NaN><,.xorsign.abs>.bf16<,x2> =1, $1, $1",
    "<add,sub,mul><,.rn><,.ftz><,.sat>.f16<,x2> =1, $1, $1",
    "<add,sub,mul><,.rn>.bf16<,x2> =1, $1, $1",
    "fma.rn<,.ftz><,.sat,.relu>.f16<,x2> =1, $1, $1, $1",
    "fma.rn<,.relu>.bf16<,x2> =1, $1, $1, $1",

    // Approximations.
    "<rcp,sqrt,rsqrt,sin,cos,lg2,ex2>.approx<,.ftz>.f32 =1, $1",
    "div.<approx,full><,.ftz>.f32 =1, $1, $1",
    "<rcp.approx.ftz,rsqrt.approx,rsqrt.approx.ftz>.f64 =1, $1",
    "tanh.approx.<f32,f16,f16x2,bf16,bf16x2> =1, $1",
    "ex2.approx.<f16,f16x2,ftz.bf16,ftz.bf16x2> =1, $1",

    // Conversions.
    "cvt.<s,u><8,16,32,64>.<s,u><8,16,32,64> =1, $2",
    "cvt.<s8,u8,s16,u16>.<s8,s32,u64> =u32, $2",
    "cvt.<s16,s32,u32>.<s8,u16,s32> =u64, $u64",
    "cvt.sat.<s,u>8.<s,u><16,32,64> =1, $2",
    "cvt.sat.<s,u>16.<s,u><32,64> =1, $2",
    "cvt.sat.<s,u>32.<s,u>64 =1, $2",
    "cvt.sat.<s8.u8,u8.s8,s16.u16,u16.s8,u16.s16,s32.u32,u32.s16,u32.s32,s64.u64,u64.s32,u64.s64> "
    "=1, $2",
    "cvt.<rni,rzi,rmi,rpi>.<s,u><8,16,32,64>.<f16,f32,f64> =1, $2",
    "cvt.<rni,rzi,rmi,rpi>.<s,u><16,32,64>.bf16 =1, $2",
    "cvt.<rmi,rpi>.<ftz,sat>.<s16,s32,u32,s64>.f32 =1, $2",
    "cvt.<rn,rz,rm,rp>.<f16,f32,f64>.<s,u><8,16,32,64> =1, $2",
    "cvt.<rn,rz,rm,rp>.bf16.<s,u><16,32,64> =1, $2",
    "cvt.rn.sat.<f16,f32,f64>.<s32,u64> =1, $2",
    "cvt.<rni,rzi,rmi,rpi>.<f16.f16,bf16.bf16,f32.f32,ftz.f32.f32,sat.f32.f32,f64.f64> =1, $2",
    "cvt<,.sat>.<f16.f16,f32.f32,ftz.f32.f32,f64.f64> =1, $2",
    "cvt<,.sat>.<f32.f16,ftz.f32.f16,f64.f16,f64.f32,ftz.f64.f32> =1, $2",
    "cvt.<f32,ftz.f32,f64>.bf16 =1, $2",
    "cvt.<rn,rz,rm,rp><,.sat>.<f16.f32,ftz.f16.f32,f16.f64,f32.f64,ftz.f32.f64> =1, $2",
    "cvt.<rn,rz,rm,rp>.<bf16.f32,ftz.bf16.f32,bf16.f64,bf16.f16,f16.bf16> =1, $2",
    "cvt.<rn,rz><.relu,.satfinite,.relu.satfinite>.<f16,bf16>.f32 =1, $2",
    "cvt.<rn,rz><,.relu><,.satfinite>.<f16x2,bf16x2>.f32 =1, $2, $2",
    "cvt.<rna,rna.satfinite,rn,rz,rn.relu,rz.relu>.tf32.f32 =1, $2",
    "cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>.f32 =1, $2, $2",
    "cvt.rn.satfinite<,.relu>.<e4m3x2,e5m2x2>.f16x2 =1, $2",
    "cvt.rn<,.relu>.f16x2.<e4m3x2,e5m2x2> =1, $2",
    "cvt.pack.sat.<s,u>16.s32 =u32, $s32, $s32",
    "cvt.pack.sat.<s,u><2,4,8>.s32.b32 =u32, $s32, $s32, $u32",

    // Constants.
    "<add,mul>.rn.f<32,64> =1, $1, <0f3fc00001,0d3ff8000010000001,1.1,-2.5e-3,1e2>",
    "<add.s16,min.u16,max.s32,xor.b32,mul.hi.u64,add.s64> =1, $1, <-3,0x7f,0b101,017,9U,-(2+3)*4>",
    "selp.b32 =1, 0f3fc00001, $1, $pred",
    "and.pred =1, $1, <0,1,-1>",

    // Video instructions.
    "v<add,sub,absdiff,min,max>.<s,u>32.<s,u>32.<s,u>32 =1, $2, $3",
    "v<add,sub,absdiff,min,max>.s32.<s,u>32.<s,u>32.sat =1, $2, $3",
    "v<sub,absdiff,min,max>.u32.<s32.s32,u32.u32>.sat =1, $2, $3",
    "v<add,sub>.<s32.s32.s32,u32.u32.u32>.add =1, $2, $3, $1",
    "v<absdiff,min,max>.<s32.s32.s32,u32.u32.u32>.<add,min,max> =1, $2, $3, $1",
    "v<shl,shr>.<s32.s32,u32.u32>.u32.<clamp,wrap> =1, $2, $3",
    "vshr.<s32.s32,u32.u32>.u32.sat.<clamp,wrap> =1, $2, $3",
    "v<shl,shr>.<s32.s32,u32.u32>.u32.<clamp,wrap>.add =1, $2, $3, $1",
    "vset.<s,u>32.<s,u>32.<eq,ne,lt,le,gt,ge> =1, $1, $2",
    "v<add,sub,avrg,absdiff,min,max><2,4>.<s32.s32.s32,u32.u32.u32,s32.u32.s32><,.sat,.add> "
    "=1, $2, $3, $1",
    "vset<2,4>.<s32.s32,u32.u32>.<eq,ne,lt,le,gt,ge><,.add> =1, $1, $2, $1",

    // Atomics. The first source is stored in `cell` beforehand, and the last result is read from
    // it.
    "atom.<global,shared>.<add.u32,add.s32,add.u64,inc.u32,dec.u32,add.f32,add.f64> =1, [cell], $1",
    "atom.<global,shared>.<min,max>.<s,u><32,64> =1, [cell], $1",
    "atom.<global,shared>.<and,or,xor,exch>.b<32,64> =1, [cell], $1",
    "atom.<global,shared>.cas.b<16,32,64> =1, [cell], $1, $1",
    "<atom.global,atom.shared>.add.noftz.<f16,f16x2,bf16,bf16x2> =1, [cell], $1",
    "red.<global,shared>.<add.u32,min.s64,xor.b32,add.f32,add.f64,add.noftz.f16x2> [cell], $1",
    "st.global.b64 [%out], $b64; atom.global.add.v2.f32 {=f32, =f32}, [%out], {$f32, $f32}; "
    "ld.global.b64 =b64, [%out]",
    "st.global.b32 [%out], $f16x2; red.global.<add,min,max>.noftz.v2.f16 [%out], {$f16, $f16}; "
    "ld.global.b32 =b32, [%out]",
    "st.global.b32 [%out], $bf16x2; red.global.<add,min,max>.noftz.v2.bf16 [%out], {$bf16, $bf16}; "
    "ld.global.b32 =b32, [%out]",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

}  // namespace warpdiff::detail::conformance
