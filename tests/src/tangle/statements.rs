//! The statements of one tangled function.

use std::fmt::Write;

use emulator::Random;
use machine::BlockShape;

/// Of each width. Higher numbers are temporaries, `%r9` is a run-time number and `%d9` is `in`.
pub const REGISTERS: usize = 5;
pub const LABELS: usize = 4;
const DEEP_NEST: usize = 20;
const CONSTANTS: [i64; 24] =
    [0, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 64, 96, 128, 255, 1024, -1, -32];

pub struct Writer {
    random: Random,
    jumps: bool,
    is_kernel: bool,
    /// Every lane of every warp exists and runs every statement.
    shuffles: bool,
    /// How many registers of each width are used. With few, the chains of operations are long.
    registers: usize,
    placed: [bool; LABELS],
    /// How many loops of a deep nest are open.
    nest: usize,
    text: String,
}

impl Writer {
    pub fn new(mut random: Random, block: BlockShape, is_kernel: bool) -> Self {
        let (jumps, registers) = (!random.one_in(3), random.pick(&[1, 2, 2, 3, REGISTERS]));
        let shuffles = is_kernel && !jumps && block.threads().is_multiple_of(32);
        let (placed, text) = Default::default();
        Self { random, jumps, is_kernel, shuffles, registers, placed, nest: 0, text }
    }

    /// Often starts from a value that is part run-time and part known, and sometimes opens so many
    /// loops that the analyses take their shortcuts for deep nests.
    pub fn opening(&mut self) {
        if self.random.one_in(2) {
            let line = "mad.lo.s32 %r0, %r9, #k, %r0; cvt.s64.s32 %d0, %r0; cvt.u16.u32 %h0, %r0;";
            let line = self.expand(line);
            self.line(line);
        }
        if self.jumps && self.random.one_in(6) {
            self.nest = DEEP_NEST;
            self.line("mov.u32 %rounds, 0;".into());
            (0..self.nest).for_each(|level| self.line(format!("N{level}: mov.u32 %r7, 0;")));
        }
    }

    /// Ends the innermost loop of the nest, if there is one.
    pub fn close_loop(&mut self) {
        if self.nest > 0 {
            self.nest -= 1;
            let (level, condition) = (self.nest, self.expand("P"));
            let limit = 2 * (DEEP_NEST - level).min(4);
            self.line(format!(
                "add.s32 %rounds, %rounds, 1; setp.lt.and.u32 %p8, %rounds, {limit}, {condition}; @%p8 bra N{level};"
            ));
        }
    }

    pub fn finish(mut self) -> String {
        (0..LABELS).for_each(|label| self.place(label));
        (0..self.nest).for_each(|_| self.close_loop());
        self.text
    }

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

    pub fn statement(&mut self, seed: u64) {
        self.random = Random::new(seed);
        let template = match self.random.below(22) {
            20 if self.is_kernel => CALL.into(),
            0..=4 if self.shuffles => self.random.pick(&SHUFFLES).into(),
            21 => format!("activemask.b32 %r8; {};", self.random.pick(&VOTES)),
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
            let result = if self.is_kernel { "" } else { "st.param.b32 [result], R; " };
            let result = self.expand(result);
            return self.line(format!("{result}@{condition} ret;"));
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

const CALL: &str = "{ .param .b32 x; .param .b64 y; .param .b32 z; st.param.b32 [x], #r; \
    st.param.b64 [y], %d9; call (z), f, (x, R, y); ld.param.b32 R, [z]; }";

const SHUFFLES: [&str; 6] = [
    "shfl.sync.idx.b32 R, R, #r, 31, -1;",
    "shfl.sync.idx.b32 R, R, #r, 0x101f, -1;",
    "shfl.sync.idx.b32 R|P, R, #s, 7, -1;",
    "shfl.sync.up.b32 R|P, R, #r, 0, -1;",
    "shfl.sync.down.b32 R, R, #s, 0x181f, -1;",
    "shfl.sync.bfly.b32 R, R, #r, 31, -1;",
];

/// Among the lanes in `%r8`.
const VOTES: [&str; 6] = [
    "vote.sync.any.pred P, P, %r8",
    "vote.sync.ballot.b32 R, P, %r8",
    "match.any.sync.b32 R, R, %r8",
    "match.all.sync.b32 R|P, R, %r8",
    "redux.sync.add.u32 R, R, %r8",
    "match.any.sync.b32 %r8, R, %r8; redux.sync.min.u32 R, R, %r8",
];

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
