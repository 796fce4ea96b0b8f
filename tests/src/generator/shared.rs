//! Shared arrays, and the many ways to reach an element of one.

use emulator::Random;

use super::builder::{Builder, Context, Term, emit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Kernel,
    Module,
    Dynamic,
}

/// A matrix, whose shape the PTX does not show.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub home: Home,
    index: usize,
    rows: u32,
    pitch_bytes: u32,
    /// The width of most accesses. None is wider than the alignment.
    element_bytes: u32,
    alignment: u32,
}

impl Array {
    pub fn some(random: &mut Random) -> Vec<Self> {
        let count = random.pick(&[1, 1, 2, 2, 3]);
        let one = |index| {
            let home = random.pick(&[Home::Kernel, Home::Kernel, Home::Module, Home::Dynamic]);
            let element_bytes = random.pick(&[4, 4, 4, 4, 2, 8, 16]);
            let (rows, pitch_bytes) = random.pick(&[
                (32, 128),
                (32, 128),
                (32, 64),
                (16, 256),
                (64, 32),
                (24, 128),
                (33, 96),
                (32, 144),
            ]);
            // All dynamic arrays are one, so only the first can be.
            let home = if index > 0 && home == Home::Dynamic { Home::Kernel } else { home };
            let alignment = random.pick(&[4, 4, 16]).max(element_bytes);
            Self { home, index, rows, pitch_bytes, element_bytes, alignment }
        };
        (0..count).map(one).collect()
    }

    pub fn bytes(&self) -> u32 {
        self.rows * self.pitch_bytes
    }

    fn name(&self) -> String {
        format!("tile{}", self.index)
    }

    pub fn declaration(&self) -> String {
        let (name, alignment) = (self.name(), self.alignment);
        match self.home {
            Home::Dynamic => format!(".extern .shared .align {alignment} .b8 {name}[];"),
            _ => format!(".shared .align {alignment} .b8 {name}[{}];", self.bytes()),
        }
    }
}

/// Numbers an array's elements so that thread `t` owns those equal to `t` modulo the block's size.
#[derive(Clone, Copy)]
pub(super) struct Ownership {
    array: Array,
    width: u32,
    by_columns: bool,
    /// Accessed only through atomic additions, by any thread.
    atomic: bool,
}

/// A register that holds an address, with what an access adds to it.
struct Pointer {
    register: String,
    displacement: i32,
    generic: bool,
}

impl Pointer {
    fn space(&self) -> &'static str {
        if self.generic { "" } else { ".shared" }
    }

    fn address(&self, more: u32) -> String {
        format!("[{}+{}]", self.register, self.displacement + more as i32)
    }
}

fn access_type(width: u32) -> &'static str {
    match width {
        1 => "u8",
        2 => "u16",
        4 => "u32",
        8 => "v2.u32",
        _ => "v4.u32",
    }
}

impl Builder {
    fn width_for(&mut self, array: Array) -> u32 {
        if self.random.one_in(5) {
            self.random.pick(&[1, 2, 4, 8, 16]).min(array.alignment)
        } else {
            array.element_bytes
        }
    }

    fn offset(&mut self, array: Array, row: &str, column: &str, width: u32) -> String {
        let within = self.narrow(&format!("shl.b32 $, {column}, {}", width.ilog2()));
        if array.pitch_bytes.is_power_of_two() && self.random.one_in(2) {
            let start = self.narrow(&format!("shl.b32 $, {row}, {}", array.pitch_bytes.ilog2()));
            let opcode = self.random.pick(&["add.s32", "or.b32"]);
            return self.narrow(&format!("{opcode} $, {start}, {within}"));
        }
        self.narrow(&format!("mad.lo.s32 $, {row}, {}, {within}", array.pitch_bytes))
    }

    /// The offset of an element that has `spare_rows` below it and `spare_columns` to its right.
    fn any_offset(
        &mut self,
        array: Array,
        width: u32,
        spare_rows: u32,
        spare_columns: u32,
    ) -> String {
        let (row, column) = match self.random.below(6) {
            // Down a column: the usual bank conflict.
            0..=2 => (self.lane_term(), self.slow_term()),
            3 => (self.slow_term(), self.lane_term()),
            4 => (self.lane_term(), self.any_term()),
            _ => (self.any_term(), self.any_term()),
        };
        let row = self.below(row, array.rows - spare_rows).text;
        let column = self.below(column, array.pitch_bytes / width - spare_columns).text;
        self.offset(array, &row, &column, width)
    }

    /// A 32-bit shared address.
    fn plain_pointer(&mut self, array: Array, offset: &str) -> String {
        let base = self.narrow(&format!("mov.u32 $, {}", array.name()));
        self.narrow(&format!("add.s32 $, {base}, {offset}"))
    }

    fn wide_pointer(&mut self, array: Array, offset: &str, generic: bool) -> String {
        let base = self.wide(&format!("mov.u64 $, {}", array.name()));
        let base = if generic { self.wide(&format!("cvta.shared.u64 $, {base}")) } else { base };
        let offset = self.wide(&format!("cvt.u64.u32 $, {offset}"));
        self.wide(&format!("add.s64 $, {base}, {offset}"))
    }

    fn pointer(&mut self, array: Array, offset: &str) -> Pointer {
        let (register, generic) = match self.random.below(8) {
            0 => (self.wide_pointer(array, offset, true), true),
            1 => (self.wide_pointer(array, offset, false), false),
            2 => {
                // The register alone may point outside the array, on either side.
                let excess = self.random.pick(&[-2048, -4, 4, 128, 8192]);
                let exact = self.plain_pointer(array, offset);
                let register = self.narrow(&format!("add.s32 $, {exact}, {excess}"));
                return Pointer { register, displacement: -excess, generic: false };
            }
            _ => (self.plain_pointer(array, offset), false),
        };
        Pointer { register, displacement: 0, generic }
    }

    fn load(&mut self, pointer: &Pointer, more: u32, width: u32) {
        let guard = self.guard();
        let define = |builder: &mut Self| {
            if guard.is_empty() { builder.fresh("%r") } else { builder.narrow("mov.u32 $, 1") }
        };
        let parts: Vec<_> = (0..width.div_ceil(4)).map(|_| define(self)).collect();
        let list = if width > 4 { format!("{{{}}}", parts.join(", ")) } else { parts.concat() };
        let volatile = if self.random.one_in(16) { ".volatile" } else { "" };
        emit!(
            self,
            "{guard}ld{volatile}{}.{} {list}, {};",
            pointer.space(),
            access_type(width),
            pointer.address(more)
        );
        parts.iter().for_each(|part| self.absorb(part));
    }

    fn store(&mut self, guard: &str, pointer: &Pointer, width: u32, seed: &str) {
        let part = |builder: &mut Self, i| {
            builder.narrow(&format!("mad.lo.s32 $, {seed}, {}, %v0", 0x0101_0135 + 2 * i))
        };
        let parts: Vec<_> = (0..width.div_ceil(4)).map(|i| part(self, i)).collect();
        let list = if width > 4 { format!("{{{}}}", parts.join(", ")) } else { parts.concat() };
        emit!(
            self,
            "{guard}st{}.{} {}, {list};",
            pointer.space(),
            access_type(width),
            pointer.address(0)
        );
    }

    fn ownership(&mut self, array: Array, atomic: bool) -> Ownership {
        let most = 1 << (array.bytes() / self.block.threads()).ilog2();
        Ownership {
            array,
            width: self.width_for(array).min(most),
            by_columns: self.random.one_in(3),
            atomic,
        }
    }

    /// The number of this thread's `turn`th element, and its offset.
    fn owned(
        &mut self,
        Ownership { array, width, by_columns, .. }: Ownership,
        turn: &str,
    ) -> (String, String) {
        let number = self.narrow(&format!("mad.lo.s32 $, {turn}, {}, %t", self.block.threads()));
        if !by_columns {
            return (number.clone(), self.narrow(&format!("mul.lo.s32 $, {number}, {width}")));
        }
        let row = self.below(Term { text: number.clone(), max: u32::MAX }, array.rows).text;
        let column = self.narrow(&format!("div.u32 $, {number}, {}", array.rows));
        (number, self.offset(array, &row, &column, width))
    }

    /// Writes every byte of an array.
    pub(super) fn fill(&mut self, index: usize) {
        let ownership = self.ownership(self.arrays[index], false);
        let (elements, threads) = (ownership.array.bytes() / ownership.width, self.block.threads());
        let turns = elements.div_ceil(threads);
        self.repeat(&Term { text: turns.to_string(), max: turns }, |builder, turn| {
            let (number, offset) = builder.owned(ownership, &turn.text);
            let guard = match elements % threads {
                0 => String::new(),
                _ => format!(
                    "@{} ",
                    builder.predicate(&format!("setp.lt.u32 $, {number}, {elements}"))
                ),
            };
            let pointer = builder.pointer(ownership.array, &offset);
            builder.store(&guard, &pointer, ownership.width, &number);
        });
    }

    pub(super) fn write_phase(&mut self, context: Context) {
        let (array, atomic) = (self.random.pick(&self.arrays), self.random.one_in(5));
        let ownership = self.ownership(array, atomic);
        emit!(self, "bar.sync 0;");
        self.write_owned(ownership);
        self.statements(Context { writing: Some(ownership), ..context });
        emit!(self, "bar.sync 0;");
        self.read_array(array, context);
    }

    pub(super) fn write_owned(&mut self, ownership: Ownership) {
        let Ownership { array, width, .. } = ownership;
        if ownership.atomic {
            let offset = self.any_offset(array, 4, 0, 0);
            let (pointer, guard) = (self.pointer(array, &offset), self.guard());
            return emit!(
                self,
                "{guard}red{}.add.u32 {}, %v0;",
                pointer.space(),
                pointer.address(0)
            );
        }
        let turn = self.slow_term();
        let turn = self.below(turn, array.bytes() / width / self.block.threads());
        let (number, offset) = self.owned(ownership, &turn.text);
        let (pointer, guard) = (self.pointer(array, &offset), self.guard());
        match self.random.below(6) {
            0 => self.load(&pointer, 0, width),
            1 if width >= 4 && !pointer.generic => {
                let source = self.global_address("%in", &number, width);
                emit!(
                    self,
                    "{guard}cp.async.ca.shared.global {}, [{source}], {width};",
                    pointer.address(0)
                );
                emit!(self, "cp.async.wait_all;");
            }
            _ => self.store(&guard, &pointer, width, &number),
        }
    }

    fn readable(&mut self, context: Context) -> Option<Array> {
        let busy = context.writing.map(|ownership| ownership.array.index);
        let free: Vec<_> =
            self.arrays.iter().copied().filter(|array| Some(array.index) != busy).collect();
        (!free.is_empty()).then(|| self.random.pick(&free))
    }

    pub(super) fn read(&mut self, context: Context) {
        match self.readable(context) {
            Some(array) => self.read_array(array, context),
            None => self.arithmetic(),
        }
    }

    fn read_array(&mut self, array: Array, context: Context) {
        let width = self.width_for(array);
        let whole_warps = context.converged && !self.has_exits;
        match self.random.below(14) {
            0 | 1 => self.walk(array, width),
            2 => self.call(array),
            3 | 4 if self.allows_escapes => self.either(array, context),
            5 | 6 if self.allows_escapes => self.escape(array, width, whole_warps),
            7 if whole_warps
                && array.alignment == 16
                && self.block.threads().is_multiple_of(32) =>
            {
                let offset = self.any_offset(array, 16, 0, 0);
                let (address, [a, b]) =
                    (self.plain_pointer(array, &offset), [self.fresh("%r"), self.fresh("%r")]);
                emit!(self, "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{{a}, {b}}}, [{address}];");
                [a, b].iter().for_each(|part| self.absorb(part));
            }
            choice => {
                // Unrolled code reaches its neighbours through displacements.
                let (rows, columns) = match choice {
                    8 => (self.random.pick(&[1, 3]), 0),
                    9 => (0, (array.pitch_bytes / width - 1).min(3)),
                    _ => (0, 0),
                };
                let offset = self.any_offset(array, width, rows, columns);
                let pointer = self.pointer(array, &offset);
                let step = if rows > 0 { array.pitch_bytes } else { width };
                (0..=rows + columns).for_each(|i| self.load(&pointer, i * step, width));
            }
        }
    }

    /// A pointer that a loop carries, compares with its end, and finally subtracts from the base.
    fn walk(&mut self, array: Array, width: u32) {
        let (steps, offset, stride) = if self.random.one_in(2) {
            (4, self.any_offset(array, width, 3, 0), array.pitch_bytes as i32)
        } else {
            let steps = (array.pitch_bytes / width).min(8);
            (steps as i32, self.any_offset(array, width, 0, steps - 1), width as i32)
        };
        let first = self.plain_pointer(array, &offset);
        let (start, stride) =
            if self.random.one_in(3) { ((steps - 1) * stride, -stride) } else { (0, stride) };
        let register = self.narrow(&format!("add.s32 $, {first}, {start}"));
        let (end, top) =
            (self.narrow(&format!("add.s32 $, {register}, {}", steps * stride)), self.label());
        emit!(self, "{top}:");
        self.load(
            &Pointer { register: register.clone(), displacement: 0, generic: false },
            0,
            width,
        );
        emit!(self, "add.s32 {register}, {register}, {stride};");
        let relation = self.random.pick(&["ne", if stride > 0 { "lt" } else { "gt" }]);
        let again = self.predicate(&format!("setp.{relation}.s32 $, {register}, {end}"));
        emit!(self, "@{again} bra {top};");
        if self.random.one_in(2) {
            let base = self.narrow(&format!("mov.u32 $, {}", array.name()));
            let distance = self.narrow(&format!("sub.s32 $, {register}, {base}"));
            self.absorb(&distance);
        }
    }

    /// A pointer into one of two arrays, or into global memory.
    fn either(&mut self, first: Array, context: Context) {
        let second = self.readable(context).unwrap_or(first);
        let generic = self.random.one_in(2);
        let [a, mut b] = [first, second].map(|array| {
            let offset = self.any_offset(array, 4, 0, 0);
            self.wide_pointer(array, &offset, generic)
        });
        if generic && self.random.one_in(3) {
            let global = self.global_address("%in", "%t", 4);
            b = self.wide(&format!("cvta.global.u64 $, {global}"));
        }
        let condition = self.condition();
        let register = if self.random.one_in(2) {
            self.wide(&format!("selp.b64 $, {a}, {b}, {condition}"))
        } else {
            let end = self.label();
            emit!(self, "@{condition} bra {end};");
            emit!(self, "mov.u64 {a}, {b};");
            emit!(self, "{end}:");
            a
        };
        self.load(&Pointer { register, displacement: 0, generic }, 0, 4);
    }

    /// A pointer that comes back from a shuffle, from the stack or from other shared memory.
    fn escape(&mut self, array: Array, width: u32, whole_warps: bool) {
        let offset = self.any_offset(array, width, 0, 0);
        let sent = self.plain_pointer(array, &offset);
        let register = if whole_warps && self.random.one_in(2) {
            self.narrow(&format!("shfl.sync.bfly.b32 $, {sent}, 1, 31, -1"))
        } else if self.random.one_in(2) {
            self.declare(".local .align 4 .b8 saved[4];".into());
            emit!(self, "st.local.u32 [saved], {sent};");
            self.narrow("ld.local.u32 $, [saved]")
        } else {
            self.declare(format!(".shared .align 4 .b8 slots[{}];", 4 * self.block.threads()));
            let slots = self.narrow("mov.u32 $, slots");
            let slot = self.narrow(&format!("mad.lo.s32 $, %t, 4, {slots}"));
            emit!(self, "st.shared.u32 [{slot}], {sent};");
            self.narrow(&format!("ld.shared.u32 $, [{slot}]"))
        };
        self.load(&Pointer { register, displacement: 0, generic: false }, 0, width);
    }

    /// A device function that is given a generic pointer, or an offset into an array that it names.
    fn call(&mut self, array: Array) {
        let offset = self.any_offset(array, 4, 0, 0);
        let (name, argument, access) = if array.home != Home::Kernel && self.random.one_in(2) {
            let access = format!(
                "mov.u64 %rd2, {};\n\tadd.s64 %rd1, %rd1, %rd2;\n\tld.shared.u32",
                array.name()
            );
            (
                format!("from_{}", array.name()),
                self.wide(&format!("cvt.u64.u32 $, {offset}")),
                access,
            )
        } else {
            let name = self.random.pick(&["fetch", "fetch_again"]);
            (name.into(), self.wide_pointer(array, &offset, true), "ld.u32".into())
        };
        let function = format!(
            ".func (.param .b32 result) {name}(.param .b64 place)\n{{\n\t.reg .b32 %r<2>;\n\t.reg .b64 %rd<3>;\n\t\
             ld.param.u64 %rd1, [place];\n\t{access} %r1, [%rd1];\n\tst.param.b32 [result], %r1;\n\tret;\n}}"
        );
        if !self.functions.contains(&function) {
            self.functions.push(function);
        }
        emit!(self, "{{");
        emit!(self, ".param .b64 param0;");
        emit!(self, "st.param.b64 [param0], {argument};");
        emit!(self, ".param .b32 retval0;");
        emit!(self, "call (retval0), {name}, (param0);");
        let value = self.narrow("ld.param.b32 $, [retval0]");
        emit!(self, "}}");
        self.absorb(&value);
    }
}
