//! Random kernels that read one shared array the way unrolled code does.
//!
//! The general generator reduces every index to its range, which leaves a rewrite little to prove.
//! These use `%tid` raw, with many displacements from each pointer, so they exercise the sharing of
//! addresses. They never race, and so are valid at every block shape at which they stay in bounds.

use std::fmt::Write;

use emulator::{Fill, Launch, Outcome, Random};
use machine::BlockShape;

use crate::load;
use crate::rewriting::{Setup, Trial, compare};

const SHAPES: [[u32; 3]; 7] =
    [[32, 1, 1], [32, 2, 1], [32, 4, 1], [16, 8, 1], [8, 4, 2], [64, 2, 1], [24, 5, 1]];

pub struct Tile {
    pub ptx: String,
    /// A shape at which it stays in bounds.
    pub block: BlockShape,
    pub bytes: u32,
}

struct Writer {
    random: Random,
    code: String,
    extents: [u32; 3],
    pitch: i64,
    bytes: i64,
    widest: i64,
    labels: u32,
}

macro_rules! line {
    ($writer:expr, $($text:tt)+) => {
        writeln!($writer.code, $($text)+).expect("a string can be written")
    };
}

pub fn from_seed(seed: u64) -> Tile {
    let mut random = Random::new(seed);
    let (extents, widest) = (random.pick(&SHAPES), random.pick(&[4, 4, 4, 8, 16]));
    let pitch = random.pick(&[32, 64, 96, 128, 128, 128, 160, 192, 256, 384]);
    let bytes = pitch * random.pick(&[32, 33, 64, 96]) + widest * random.pick(&[0, 0, 0, 1, 3]);
    let (outer, inner) = match random.below(6) {
        0 => (format!(".extern .shared .align {widest} .b8 tile[];"), String::new()),
        // Beside dynamic memory an array cannot grow.
        1 => (
            ".extern .shared .b8 rest[];".into(),
            format!(".shared .align {widest} .b8 tile[{bytes}];\nmov.u32 %p0, rest;"),
        ),
        _ => (String::new(), format!(".shared .align {widest} .b8 tile[{bytes}];")),
    };
    let mut writer =
        Writer { random, code: String::new(), extents, pitch, bytes, widest, labels: 0 };
    (0..=writer.random.below(3)).for_each(|number| writer.pointer(number + 1));
    let code = writer.code;
    let ptx = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{outer}
.visible .entry k(.param .u64 out, .param .u64 in, .param .u32 n)\n{{
.reg .b32 %x, %y, %z, %t, %all, %i, %base, %sum, %n, %w<4>, %p<5>, %a<40>;\n.reg .b64 %g<5>;\n.reg .pred %q;\n{inner}
mov.u32 %x, %tid.x;\nmov.u32 %y, %tid.y;\nmov.u32 %z, %tid.z;\nld.param.u32 %n, [n];
mov.u32 %w0, %ntid.x;\nmov.u32 %w1, %ntid.y;\nmov.u32 %w2, %ntid.z;
mad.lo.s32 %w3, %z, %w1, %y;\nmad.lo.s32 %t, %w3, %w0, %x;\nmul.lo.s32 %all, %w0, %w1;\nmul.lo.s32 %all, %all, %w2;
mov.u32 %base, tile;\nmov.u32 %i, %t;\nmov.u32 %sum, 0;
fill:\nmad.lo.s32 %w0, %i, 4, %base;\nmul.lo.s32 %w1, %i, 0x3779b1;\nsetp.lt.u32 %q, %i, {words};
@%q st.shared.u32 [%w0], %w1;\nadd.s32 %i, %i, %all;\nsetp.lt.u32 %q, %i, {words};\n@%q bra fill;\nbar.sync 0;
{code}ld.param.u64 %g0, [out];\nmad.wide.u32 %g0, %t, 4, %g0;\nst.global.u32 [%g0], %sum;\nret;\n}}\n",
        words = bytes / 4
    );
    Tile {
        ptx,
        block: BlockShape::new(extents).expect("these can be launched"),
        bytes: bytes as u32,
    }
}

impl Writer {
    /// Writes a number into `name`, and returns the most that it can be.
    fn atom(&mut self, name: &str, by_lane: bool) -> i64 {
        let [x, y, z] = self.extents.map(i64::from);
        let mask = self.random.pick(&[1, 3, 7, 15, 31]);
        let (code, most) = match self.random.below(if by_lane { 4 } else { 10 }) {
            0 | 1 => (format!("mov.u32 {name}, %tid.x"), x - 1),
            2 => (format!("and.b32 {name}, %t, {mask}"), mask),
            3 => (format!("shr.u32 {name}, %x, 1"), (x - 1) / 2),
            4 | 5 => (format!("mov.u32 {name}, %y"), y - 1),
            6 => (format!("mov.u32 {name}, %z"), z - 1),
            7 => (format!("and.b32 {name}, %n, {mask}"), mask),
            8 => (format!("rem.u32 {name}, %t, 3"), 2),
            _ => (format!("shr.u32 {name}, %t, 5"), (x * y * z - 1) / 32),
        };
        line!(self, "{code};");
        most
    }

    fn pointer(&mut self, number: usize) {
        let width = self.random.pick(&[1, 2, 4, 4, 4, 4, 8, 16]).min(self.widest);
        let (pitch, mut least, mut most) = (self.pitch, 0, 0);
        line!(self, "mov.u32 %p{number}, %base;");
        for term in 0..=self.random.below(3) {
            let name = format!("%a{}", 4 * number + term);
            let greatest = self.atom(&name, term == 0);
            let factor = match term {
                0 => self.random.pick(&[
                    pitch,
                    pitch,
                    pitch,
                    2 * pitch,
                    -pitch,
                    pitch + width,
                    width,
                ]),
                _ => self.random.pick(&[width, width, 2 * width, 16, 32, -width, pitch, 8 * pitch]),
            };
            let reach = factor * greatest;
            if most - least + reach.abs() + 2 * width < self.bytes {
                line!(self, "mad.lo.s32 %p{number}, {name}, {factor}, %p{number};");
                (least, most) = (least + reach.min(0), most + reach.max(0));
            }
        }
        let bias = width * self.random.pick(&[0, 0, 0, 1, -3, 40, -700]);
        line!(self, "add.s32 %p{number}, %p{number}, {bias};");
        let is_generic = self.random.one_in(6);
        if is_generic {
            line!(
                self,
                "sub.s32 %w0, %p{number}, %base;\ncvt.s64.s32 %g1, %w0;\ncvta.shared.u64 %g2, tile;\nadd.s64 %g3, %g2, %g1;"
            );
        }
        let step =
            self.random.pick(&[width, width, 2 * width, 32, pitch, 8 * pitch, pitch + width]);
        let (first, last) = (-least, (self.bytes - width - most) / width * width);
        let start =
            self.random.pick(&[first, first, first - pitch, first + 3 * width, last - 3 * step]);
        for turn in 0..self.random.pick(&[1, 4, 8, 12]) {
            let constant = start + turn * step;
            let displacement = constant - bias;
            let (space, address) = if is_generic {
                ("", format!("[%g3+{displacement}]"))
            } else {
                (".shared", format!("[%p{number}+{displacement}]"))
            };
            if (first..=last).contains(&constant) && !self.random.one_in(8) {
                self.load("", space, &address, width);
                continue;
            }
            line!(
                self,
                "add.s32 %w0, %p{number}, {displacement};\nsub.s32 %w0, %w0, %base;\nsetp.le.u32 %q, %w0, {};",
                self.bytes - width
            );
            if self.random.one_in(2) {
                self.load("@%q ", space, &address, width);
            } else {
                self.labels += 1;
                line!(self, "@!%q bra skip{};", self.labels);
                self.load("", space, &address, width);
                line!(self, "skip{}:", self.labels);
            }
        }
    }

    fn load(&mut self, guard: &str, space: &str, address: &str, width: i64) {
        let typed = match width {
            1 => "u8 %w0",
            2 => "u16 %w0",
            4 => "u32 %w0",
            8 => "v2.u32 {%w0, %w1}",
            _ => "v4.u32 {%w0, %w1, %w2, %w3}",
        };
        line!(self, "{guard}ld{space}.{typed}, {address};");
        for word in 0..(width / 4).max(1) {
            line!(
                self,
                "{guard}mad.lo.s32 %w{word}, %sum, 30, %w{word};\n{guard}add.s32 %sum, %sum, %w{word};"
            );
        }
    }
}

impl Tile {
    /// Fails if a result changes at any of several shapes at which the original stays in bounds.
    pub fn trial(&self, setup: &Setup, seed: u64) -> Result<Trial, String> {
        Trial::new(&self.ptx, setup, |text| self.judge(text, setup, seed))
    }

    fn judge(&self, text: &str, setup: &Setup, seed: u64) -> Result<[u64; 2], String> {
        let launch = |program: &emulator::Program, block| Launch {
            dynamic_shared: self.bytes,
            fill: Fill::Bits,
            seed,
            ..Launch::new(program, block)
        };
        let excess = compare(&self.ptx, text, |program| launch(program, self.block))?;
        let original = load(&self.ptx);
        let [x, y, z] = self.block.extents();
        let others = [[x + 1, y, z], [x, 2 * y + 1, z], [2 * x, y, z + 1], [x / 2, 4 * y, z]]
            .map(BlockShape::new);
        for block in others.into_iter().flatten().filter(|_| !setup.pin_block) {
            if original.run(&launch(&original, block)).outcome == Outcome::Finished {
                compare(&self.ptx, text, |program| launch(program, block))
                    .map_err(|problem| format!("at {block}: {problem}"))?;
            }
        }
        Ok(excess)
    }
}
