//! Statements that write shared arrays, without a race.

use super::array::Array;
use super::builder::{Builder, Context, Term, emit};

/// Numbers an array's elements so that thread `t` owns those equal to `t` modulo the block's size.
#[derive(Clone, Copy)]
pub(super) struct Ownership {
    pub array: Array,
    width: u32,
    by_columns: bool,
    /// Accessed only through atomic additions, by any thread.
    atomic: bool,
}

impl Builder {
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
}
