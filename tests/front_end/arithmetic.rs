//! Tests of the arithmetic instructions that the front end expands into several operations.

use crate::interpreter::run;
use crate::tools::{glsl, module, translate};
use tachylite::ir::{Flags, Op};

/// Checks that GLSL conditions hold. They can use `z` and `f`, an integer and a float zero that cannot be folded.
fn check(conditions: &[&str]) {
    let stores: String = (0..).zip(conditions).map(|(at, each)| format!("words[{at}] = uint({each});\n")).collect();
    let source = format!(
        "#define near(x, y) (distance(x, y) < 1e-5)
        void main() {{ int z = int(words[0]); float f = z; float nan = f / f; {stores} }}"
    );
    let results = run(&translate(&glsl(&source)), &vec![0; conditions.len()]);
    let failed: Vec<_> = conditions.iter().zip(results).filter(|&(_, held)| held != 1).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn integers() {
    check(&[
        "(z - 7) % 3 == 2 && (z + 7) % -3 == -2 && (z - 6) % 3 == 0",
        "(z - 7) % 4 == 1 && (z + 7) % 3 == 1 && (z - 7) % (z + 3) == 2 && int16_t(z - 7) % 5s == 3s && (z - 7) % 1 == 0",
        "abs(z - 5) == 5 && sign(ivec3(z - 5, z, z + 5)) == ivec3(-1, 0, 1)",
        "clamp(z - 5, -2, 3) == -2 && clamp(uint(z - 5), 2u, 3u) == 3u",
        "bitfieldExtract(z + 0xab0, 4, 8) == -85 && bitfieldExtract(uint(z + 0xab0), 4, 8) == 0xabu",
        "bitfieldExtract(z - 1, 32, 0) == 0 && bitfieldExtract(z - 9, 0, 32) == -9",
        "bitfieldExtract(uint(z - 1), 0, 32) == ~0u && bitfieldExtract(uint(z - 1), 3, 0) == 0u",
        "bitfieldInsert(z - 1, 0x15, 4, 4) == -161 && bitfieldInsert(z + 1, 6, 0, 32) == 6",
        "findLSB(ivec2(z, z + 12)) == ivec2(-1, 2) && findMSB(uvec2(z, z - 1)) == ivec2(-1, 31)",
        "findMSB(ivec3(z - 1, z - 9, z + 9)) == ivec3(-1, 3, 3)",
        "int64_t(z + 1) << 40 == 1099511627776l && uint8_t(z + 0x81) >> 7 == uint8_t(1)",
        "pack64(u16vec4(z + 1, 2, 3, 4)) == 0x0004000300020001ul && unpack8(uint(z + 0x04030201)) == u8vec4(1, 2, 3, 4)",
        "unpack16(uint64_t(z) + 0x0004000300020001ul) == u16vec4(1, 2, 3, 4)",
        "ivec3(4, 5, 6)[z + 2] == 6",
    ]);
}

#[test]
fn min_max_and_clamp_ignore_a_nan() {
    check(&[
        "max(nan, 0.0) == 0 && max(0.0, nan) == 0 && min(nan, 1.0) == 1 && min(1.0, nan) == 1",
        "max(nan, f - 2) == -2 && max(f - 2, nan) == -2 && min(nan, f + 2) == 2 && min(f + 2, nan) == 2",
        "max(double(nan), f + 3) == 3 && min(float16_t(f + 3), float16_t(nan)) == 3.0hf",
        "clamp(nan, 0.0, 1.0) == 0 && clamp(f + 2, nan, 5.0) == 2 && clamp(f + 2, 0.0, nan) == 2",
        "isnan(max(nan, -nan)) && max(f + 1, f + 2) == 2 && min(3.0, f + 2) == 2",
    ]);
}

#[test]
fn extended_arithmetic() {
    let source = "void main() {
        uint x = words[0], y = words[1];
        int high, low;
        words[0] = uaddCarry(x, y, words[1]);
        words[2] = usubBorrow(y, x, words[3]);
        umulExtended(x, y, words[4], words[5]);
        imulExtended(int(x), int(y), high, low);
        words[6] = high;
    }";
    assert_eq!(run(&translate(&glsl(source)), &[!0, 3, 0, 0, 0, 0, 0]), [2, 1, 4, 1, 2, !2, !0]);
}

#[test]
fn a_long_vector_shares_the_reciprocal_of_its_divisor_unless_it_is_precise() {
    let divisions = |statement: &str| {
        let operands = "vec4 v = vec4(words[0], words[1], words[2], words[3]); float w = words[4];";
        let shader =
            translate(&glsl(&format!("void main() {{ {operands} {statement}; words[0] = uint(length(q)); }}")));
        shader.entry().values().filter(|&value| shader.entry()[value].op == Op::Fdiv).count()
    };
    let statements = ["vec3 q = v.xyz / w", "vec2 q = v.xy / w", "precise vec3 q = v.xyz / w", "vec4 q = v / v.wzyx"];
    assert_eq!(statements.map(divisions), [1, 2, 3, 4]);
}

#[test]
fn floats() {
    check(&[
        "!(nan < 1) && !(nan >= 1) && nan != nan && f + 2 > 1",
        "mix(f + 2, 4, 0.25) == 2.5 && step(1, vec2(f, f + 1)) == vec2(0, 1) && smoothstep(0, 4, f + 1) == 0.15625",
        "near(radians(f + 180), 3.1415927) && near(degrees(f + 1), 57.29578)",
        "length(vec2(f + 3, 4)) == 5 && length(f - 2) == 2 && near(normalize(vec2(f + 3, 4)), vec2(0.6, 0.8))",
        "cross(vec3(f + 1, 2, 3), vec3(4, 5, 7)) == vec3(-1, 5, -3)",
        "reflect(vec2(f + 1, -1), vec2(0, 1)) == vec2(1, 1) && faceforward(f + 2, 1, 1) == -2",
        "near(refract(vec2(f + 0.6, -0.8), vec2(0, 1), 4.0 / 3), vec2(0.8, -0.6))",
        "refract(vec2(f + 0.8, -0.6), vec2(0, 1), 2) == vec2(0)",
        "packUnorm4x8(vec4(f - 1, 0.2, 1, 2)) == 0xffff3300u && packSnorm2x16(vec2(f - 2, 1)) == 0x7fff8001u",
        "unpackSnorm4x8(z + 0x7f008180) == vec4(-1, -1, 0, 1) && unpackUnorm2x16(z + 0xffff) == vec2(1, 0)",
        "packHalf2x16(vec2(f + 1, -2)) == 0xc0003c00u && unpackHalf2x16(z + 0xc0003c00u) == vec2(1, -2)",
        "packDouble2x32(uvec2(z, 0x40000000)) == 2.0lf && unpackDouble2x32(double(f) + 2) == uvec2(0, 0x40000000)",
        "frexp(f + 12, z) == 0.75 && z == 4 && modf(f + 2.5, f) == 0.5 && f == 2",
    ]);
}

#[test]
fn matrices() {
    check(&[
        "mat2x3(f + 1, 2, 3, 4, 5, 6) * vec2(1, 10) == vec3(41, 52, 63)",
        "vec3(1, 10, 100) * mat2x3(f + 1, 2, 3, 4, 5, 6) == vec2(321, 654)",
        "mat2x3(f + 1, 2, 3, 4, 5, 6) * mat2(1, 10, 0, 2) == mat2x3(41, 52, 63, 8, 10, 12)",
        "transpose(mat2x3(f + 1, 2, 3, 4, 5, 6)) == mat3x2(1, 4, 2, 5, 3, 6)",
        "outerProduct(vec3(f + 1, 2, 3), vec2(1, 10)) == mat2x3(1, 2, 3, 10, 20, 30)",
        "determinant(mat3(f + 1, 2, 3, 0, 1, 4, 5, 6, 0)) == 1 && determinant(mat2(f + 1, 2, 3, 4)) == -2",
        "inverse(mat3(f + 1, 2, 3, 0, 1, 4, 5, 6, 0)) == mat3(-24, 18, 5, 20, -15, -4, -5, 4, 1)",
        "inverse(mat4(f, 2, 0, 0, 0, 0, 4, 0, 1, 0, 0, 0, 1, 2, 4, 1)) * vec4(2, 4, 8, 1) == vec4(1, 1, 1, 1)",
    ]);
}

#[test]
fn integer_dot_products() {
    let dot = |instruction: &str, words: [u32; 2]| {
        let body = format!("%r = {instruction} PackedVectorFormat4x8Bit\nOpStore %out %r\nOpReturn");
        let large = "%most = OpConstant %int 0x7fffffff\n%all = OpConstant %int 0xffffffff";
        run(&translate(&module(large, &body)), &words)[0]
    };
    assert_eq!(dot("OpUDot %int %a %b", [0x01ff, 0x02ff]), 255 * 255 + 2);
    assert_eq!(dot("OpSDot %int %a %b", [0x01ff, 0x02ff]), 3);
    assert_eq!(dot("OpSUDot %int %a %b", [0x01ff, 0x02ff]) as i32, -253);
    assert_eq!(dot("OpSDotAccSat %int %a %b %most", [2, 3]), 0x7fff_ffff);
    assert_eq!(dot("OpSDotAccSat %int %a %b %most", [0xff, 3]), 0x7fff_fffc);
    assert_eq!(dot("OpUDotAccSat %int %a %b %all", [2, 3]), !0);
    assert_eq!(dot("OpUDotAccSat %int %a %b %c1", [2, 3]), 7);
}

#[test]
fn comparisons_that_glsl_lacks() {
    let [one, two, nan] = [1.0, 2.0, f32::NAN].map(f32::to_bits);
    for (op, expected) in [
        ("FOrdNotEqual", [1, 0, 1, 0]),
        ("FUnordEqual", [0, 1, 0, 1]),
        ("FUnordLessThan", [1, 0, 0, 1]),
        ("FUnordLessThanEqual", [1, 1, 0, 1]),
        ("FUnordGreaterThan", [0, 0, 1, 1]),
        ("FUnordGreaterThanEqual", [0, 1, 1, 1]),
    ] {
        let body = format!(
            "%x = OpBitcast %float %a\n%y = OpBitcast %float %b\n%holds = Op{op} %bool %x %y
            %r = OpSelect %int %holds %c1 %c0\nOpStore %out %r\nOpReturn"
        );
        let shader = translate(&module("", &body));
        assert_eq!(
            [[one, two], [one, one], [two, one], [one, nan]].map(|words| run(&shader, &words)[0]),
            expected,
            "{op}"
        );
    }
}

#[test]
fn precision_decorations_become_flags() {
    let shader = translate(&glsl(
        "void main() {
            precise float exact = uintBitsToFloat(words[0]) * 3;
            mediump float rough = exact;
            float sum = rough + rough;
        }",
    ));
    let entry = shader.entry();
    let flags = |op| entry.values().map(|value| entry[value]).find(|inst| inst.op == op).unwrap().flags;
    assert_eq!(flags(Op::Fmul), Flags { exact: true, relaxed: false });
    assert_eq!(flags(Op::Fadd), Flags { exact: false, relaxed: true });
    assert!(shader.variables.iter().any(|variable| variable.name == "rough" && variable.relaxed));
}
