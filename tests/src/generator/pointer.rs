//! The many ways to reach an element of a shared array, and to load or store it.

use super::array::Array;
use super::builder::{Builder, emit};

/// A register that holds an address, with what an access adds to it.
pub(super) struct Pointer {
    pub register: String,
    pub displacement: i32,
    pub generic: bool,
}

impl Pointer {
    pub fn space(&self) -> &'static str {
        if self.generic { "" } else { ".shared" }
    }

    pub fn address(&self, more: u32) -> String {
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
    pub(super) fn width_for(&mut self, array: Array) -> u32 {
        if self.random.one_in(5) {
            self.random.pick(&[1, 2, 4, 8, 16]).min(array.alignment)
        } else {
            array.element_bytes
        }
    }

    pub(super) fn offset(&mut self, array: Array, row: &str, column: &str, width: u32) -> String {
        let within = self.narrow(&format!("shl.b32 $, {column}, {}", width.ilog2()));
        if array.pitch_bytes.is_power_of_two() && self.random.one_in(2) {
            let start = self.narrow(&format!("shl.b32 $, {row}, {}", array.pitch_bytes.ilog2()));
            let opcode = self.random.pick(&["add.s32", "or.b32"]);
            return self.narrow(&format!("{opcode} $, {start}, {within}"));
        }
        self.narrow(&format!("mad.lo.s32 $, {row}, {}, {within}", array.pitch_bytes))
    }

    /// The offset of an element that has `spare_rows` below it and `spare_columns` to its right.
    pub(super) fn any_offset(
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
    pub(super) fn plain_pointer(&mut self, array: Array, offset: &str) -> String {
        let base = self.narrow(&format!("mov.u32 $, {}", array.name()));
        self.narrow(&format!("add.s32 $, {base}, {offset}"))
    }

    pub(super) fn wide_pointer(&mut self, array: Array, offset: &str, generic: bool) -> String {
        let base = self.wide(&format!("mov.u64 $, {}", array.name()));
        let base = if generic { self.wide(&format!("cvta.shared.u64 $, {base}")) } else { base };
        let offset = self.wide(&format!("cvt.u64.u32 $, {offset}"));
        self.wide(&format!("add.s64 $, {base}, {offset}"))
    }

    pub(super) fn pointer(&mut self, array: Array, offset: &str) -> Pointer {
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

    pub(super) fn load(&mut self, pointer: &Pointer, more: u32, width: u32) {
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

    pub(super) fn store(&mut self, guard: &str, pointer: &Pointer, width: u32, seed: &str) {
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
}
