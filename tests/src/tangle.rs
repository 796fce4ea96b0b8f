//! Makes kernels that no compiler would: any integer instruction on any operands, and jumps from
//! anywhere to anywhere. Where [`generator`](crate::generator) is realistic, these look for corners.
//!
//! A kernel is `k(out, in, n)`. It only loads, so it cannot race, and every jump back uses up fuel.

use std::fmt::Write;

use emulator::Random;
use machine::BlockShape;
use proptest::prelude::*;

use crate::generator::Kernel;

const REGISTERS: usize = 5;
const LABELS: usize = 4;
const MAX_STATEMENTS: usize = 40;
const CONSTANTS: [i64; 24] =
    [0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 64, 96, 128, 255, 1024, -1, -32];

/// The proptest strategy. It shrinks by dropping statements.
pub fn kernels() -> impl Strategy<Value = Kernel> {
    let seed = || any::<u64>().no_shrink();
    (seed(), prop::collection::vec(seed(), 1..=MAX_STATEMENTS))
        .prop_map(|(layout, statements)| build(layout, &statements))
}

fn build(layout: u64, statements: &[u64]) -> Kernel {
    let mut random = Random::new(layout);
    let extents =
        random.pick(&[[32, 1, 1], [64, 1, 1], [96, 1, 1], [16, 4, 1], [32, 2, 1], [40, 1, 1]]);
    let n = random.pick(&[0, 1, 3, 16, 31, 32, 45, 64]);
    let mut writer = Writer {
        registers: random.pick(&[1, 2, 2, 3, REGISTERS]),
        jumps: !random.one_in(3),
        random,
        placed: [false; LABELS],
        text: String::new(),
    };
    for register in 0..REGISTERS {
        let source = ["%tid.x", "%r9", "%ctaid.x", "%tid.y", "0"][register];
        writer.line(format!("mov.u32 %r{register}, {source}; cvt.u64.u32 %d{register}, %r{register}; cvt.u16.u32 %h{register}, %r{register};"));
        writer.line(format!("setp.lt.u32 %p{register}, %r{register}, 16;"));
    }
    if writer.random.one_in(2) {
        let line = writer
            .expand("mad.lo.s32 %r0, %r9, #k, %r0; cvt.s64.s32 %d0, %r0; cvt.u16.u32 %h0, %r0;");
        writer.line(line);
    }
    for &seed in statements {
        writer.random = Random::new(seed);
        writer.statement();
    }
    (0..LABELS).for_each(|label| writer.place(label));
    let [x, y, z] = extents;
    let ptx = format!(
        "// block {x},{y},{z}; n {n}\n.version 8.0\n.target sm_80\n.address_size 64\n\
         .entry k(.param .u64 out, .param .u64 in, .param .u32 n) {{\n\
         .shared .align 16 .b8 tile[8192];\n\
         .reg .pred %p<10>; .reg .b16 %h<10>; .reg .b32 %r<10>, %fuel<{LABELS}>; .reg .b64 %d<10>;\n\
         ld.param.u32 %r9, [n]; ld.param.u64 %d9, [in]; cvta.to.global.u64 %d9, %d9;\n\
         {}\n{}\
         {}\nret;\n}}\n",
        (0..LABELS).map(|label| format!("mov.u32 %fuel{label}, 0;")).collect::<Vec<_>>().join(" "),
        writer.text,
        (0..REGISTERS).map(|i| format!("add.s32 %r8, %r{i}, 1;")).collect::<Vec<_>>().join(" "),
    );
    let block = BlockShape::new(extents).expect("each shape can be launched");
    Kernel { ptx, block, dynamic_shared: 0, n, has_runtime_guards: true }
}

struct Writer {
    random: Random,
    jumps: bool,
    /// How many registers of each width are used. With few, the chains of operations are long.
    registers: usize,
    placed: [bool; LABELS],
    text: String,
}

impl Writer {
    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    fn place(&mut self, label: usize) {
        if !std::mem::replace(&mut self.placed[label], true) {
            self.line(format!("L{label}:"));
        }
    }

    /// Fills in a template. `H`, `R`, `D` and `P` are registers of 16, 32, 64 and 1 bits; `h`, `r`
    /// and `d` after a `#` may be constants too; `#k` is a constant and `#s` a small one.
    fn expand(&mut self, template: &str) -> String {
        let (mut text, mut letters) = (String::new(), template.chars());
        while let Some(letter) = letters.next() {
            let kind = if letter == '#' { letters.next().unwrap_or('k') } else { letter };
            text += &match (letter, kind) {
                ('#', 's') => self.random.pick(&[0, 1, 2, 3, 4, 5, 6, 8, 16, 20, 31]).to_string(),
                ('#', _) if kind == 'k' || self.random.one_in(2) => {
                    self.random.pick(&CONSTANTS).to_string()
                }
                ('#' | 'H' | 'R' | 'D' | 'P', _) => {
                    format!("%{}{}", kind.to_ascii_lowercase(), self.random.below(self.registers))
                }
                _ => letter.to_string(),
            };
        }
        text
    }

    fn statement(&mut self) {
        let template = match self.random.below(20) {
            0..=1 if self.jumps => {
                let label = self.random.below(LABELS);
                return self.place(label);
            }
            2..=4 if self.jumps => return self.jump(),
            // Part run-time and part known, as real indices are.
            5 if self.random.one_in(2) => {
                let (start, lane) = (
                    self.random.pick(&["%r9", "%ctaid.x"]),
                    self.random.pick(&["%tid.x", "%tid.x", "%tid.y"]),
                );
                format!(
                    "mov.u32 %r7, {start}; mov.u32 %r8, {lane}; mad.lo.s32 %r8, %r8, #k, #k; mad.lo.s32 R, %r7, #k, %r8;"
                )
            }
            5..=6 => self.access(),
            7..=8 => self.comparison(),
            choice => {
                let guard = if self.random.one_in(8) { "@P " } else { "" };
                let instruction =
                    if choice < 15 { self.arithmetic() } else { self.random.pick(&OTHERS).into() };
                format!("{guard}{instruction};")
            }
        };
        let line = self.expand(&template);
        self.line(line);
    }

    fn jump(&mut self) {
        let (label, not) = (self.random.below(LABELS), self.random.pick(&["", "!"]));
        let condition = self.expand(&format!("{not}P"));
        if self.random.one_in(12) {
            return self.line(format!("@{condition} ret;"));
        }
        if !self.placed[label] {
            return self.line(format!("@{condition} bra L{label};"));
        }
        let (step, limit) = (self.random.pick(&[1, 1, 2, 3]), self.random.pick(&[2, 3, 6]));
        let test = match self.random.below(3) {
            0 => format!("setp.lt.u32 %p8, %fuel{label}, {limit}"),
            1 => format!("setp.le.s32 %p8, %fuel{label}, {limit}"),
            _ => format!("setp.lt.and.u32 %p8, %fuel{label}, {limit}, {condition}"),
        };
        self.line(format!(
            "add.s32 %fuel{label}, %fuel{label}, {step}; {test}; @%p8 bra L{label};"
        ));
    }

    /// A register's letter, and its width.
    fn width(&mut self) -> (char, u32) {
        self.random.pick(&[('R', 32), ('R', 32), ('R', 32), ('R', 32), ('D', 64), ('H', 16)])
    }

    fn arithmetic(&mut self) -> String {
        let ((to, bits), sign) = (self.width(), self.random.pick(&['s', 'u']));
        let any = format!("#{}", to.to_ascii_lowercase());
        match self.random.below(12) {
            0..=3 => {
                let opcode = self
                    .random
                    .pick(&["add", "add", "sub", "mul.lo", "mul.lo", "mul.hi", "min", "max"]);
                format!("{opcode}.{sign}{bits} {to}, {to}, {any}")
            }
            4..=6 => format!(
                "{}.b{bits} {to}, {to}, {any}",
                self.random.pick(&["and", "and", "or", "xor"])
            ),
            7 => format!("shl.b{bits} {to}, {to}, {}", self.random.pick(&["#s", "#s", "#r"])),
            8 => format!("shr.{sign}{bits} {to}, {to}, {}", self.random.pick(&["#s", "#s", "#r"])),
            9 => {
                let divisor = self.random.pick(&[1, 2, 3, 8, 16, 24, 32, 64, 96]);
                format!("{}.{sign}{bits} {to}, {to}, {divisor}", self.random.pick(&["div", "rem"]))
            }
            10 => format!("mad.lo.{sign}{bits} {to}, {to}, {any}, {any}"),
            _ => format!("selp.b{bits} {to}, {any}, {any}, P"),
        }
    }

    fn comparison(&mut self) -> String {
        let ((of, bits), sign) = (self.width(), self.random.pick(&['s', 'u']));
        let relation = self.random.pick(&["lt", "le", "gt", "ge", "eq", "ne"]);
        format!("setp.{relation}.{sign}{bits} P, {of}, #{};", of.to_ascii_lowercase())
    }

    fn access(&mut self) -> String {
        let (width, load) = self.random.pick(&[
            (1, "u8 R"),
            (2, "s16 R"),
            (4, "u32 R"),
            (4, "u32 %r7"),
            (8, "u64 D"),
            (16, "v2.u64 {%d6, %d7}"),
        ]);
        let guard = if self.random.one_in(4) { "@P " } else { "" };
        if self.random.one_in(3) {
            let mask = self.random.pick(&[0xff, 0xffff]);
            return format!(
                "and.b32 %r8, R, {mask}; mad.wide.u32 %d8, %r8, {width}, %d9; {guard}ld.global.{load}, [%d8];"
            );
        }
        format!(
            "and.b32 %r8, R, {}; mov.u32 %r7, tile; mad.lo.s32 %r8, %r8, {width}, %r7; {guard}ld.shared.{load}, [%r8];",
            8192 / width - 1
        )
    }
}

const OTHERS: [&str; 40] = [
    "mov.u32 R, %tid.x",
    "mov.u32 R, %tid.x",
    "mov.u32 R, %laneid",
    "mov.u32 R, %lanemask_lt",
    "mov.u32 R, %r9",
    "mov.u32 R, #r",
    "mov.b64 D, {R, R}",
    "mov.b64 {%r0, %r1}, D",
    "mov.b32 R, {H, H}",
    "mov.b32 {%h1, %h0}, R",
    "cvt.u64.u32 D, R",
    "cvt.s64.s32 D, R",
    "cvt.u32.u64 R, D",
    "cvt.u16.u32 H, R",
    "cvt.u32.u16 R, H",
    "cvt.s32.s16 R, H",
    "cvt.s32.s8 R, R",
    "cvt.u8.u32 R, R",
    "cvt.sat.u8.s32 R, R",
    "mul.wide.u32 D, R, #r",
    "mul.wide.s32 D, R, #r",
    "mul.wide.u16 R, H, #h",
    "mul.wide.s16 R, H, #h",
    "mul24.lo.s32 R, R, #r",
    "neg.s32 R, R",
    "not.b32 R, R",
    "abs.s32 R, R",
    "popc.b32 R, R",
    "clz.b64 R, D",
    "brev.b32 R, R",
    "bfe.u32 R, R, #s, #s",
    "bfe.s32 R, R, #s, #s",
    "bfi.b32 R, R, R, #s, #s",
    "prmt.b32 R, R, R, 0x5410",
    "and.pred P, P, P",
    "or.pred P, P, P",
    "xor.pred P, P, P",
    "not.pred P, P",
    "setp.lt.xor.s32 %p0|%p1, R, #r, !P",
    "activemask.b32 R",
];
