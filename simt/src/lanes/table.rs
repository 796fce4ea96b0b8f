//! Numbers that are known for every thread of a block.
//!
//! Unrolled code applies the same few operations to `%tid` again and again, with other constants
//! added. So a [`Known`] is a constant plus an interned table, adding a constant is free, and every
//! other operation is remembered.

use std::sync::Arc;

use index_vec::IndexVec;
use machine::{BlockShape, WARP_SIZE};
use rustc_hash::FxHashMap;

use super::arithmetic::{Binary, IntType, wrap};

ptx_parser::define_id! {
    pub struct TableId;
}

/// Thread `t` has `offset + table[t]`. Thread 0 has just `offset`, so equal numbers compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    pub table: TableId,
    pub offset: i64,
}

const FLAT: TableId = TableId::new(0);

impl Known {
    pub const ZERO: Self = Self::constant(0);

    pub const fn constant(offset: i64) -> Self {
        Self { table: FLAT, offset }
    }

    pub fn as_constant(self) -> Option<i64> {
        (self.table == FLAT).then_some(self.offset)
    }
}

/// A partition of each warp's lanes. Its table gives every lane the lowest lane of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Classes(TableId);

impl Classes {
    /// Each warp is one class.
    pub const WHOLE: Self = Self(FLAT);
}

struct Table {
    values: Arc<[i64]>,
    min: i64,
    max: i64,
    trailing_zeros: u32,
    same_in_each_warp: bool,
    classes: Option<Classes>,
    /// For each warp, the lanes whose value is not zero. Only for a table of truth values.
    nonzero: Box<[u32]>,
    /// The last kernel that had a use for it.
    used_by: u32,
}

#[derive(PartialEq, Eq, Hash)]
enum Question {
    Apply(Binary, IntType, Known, Known),
    Meet(Classes, Classes),
    Select(Known, Known, Known),
    Ones(Known),
}

pub struct Tables {
    pub shape: BlockShape,
    tables: IndexVec<TableId, Table>,
    interned: FxHashMap<Arc<[i64]>, TableId>,
    answers: FxHashMap<Question, Known>,
    scratch: Vec<i64>,
    /// Counts the kernels that these tables have served.
    kernel: u32,
    /// How many numbers the current one would have tabulated by itself.
    used: usize,
    /// Every lane is a class of its own.
    pub apart: Classes,
    pub lane: Known,
    pub tid: [Known; 3],
}

/// Numbers that one kernel may tabulate: 64 MiB.
const CAPACITY: usize = 8 << 20;

fn nonzero_lanes(warp: &[i64]) -> u32 {
    warp.iter().rev().fold(0, |bits, &value| bits << 1 | u32::from(value != 0))
}

impl Tables {
    pub fn new(shape: BlockShape) -> Self {
        let mut tables = Self {
            shape,
            tables: IndexVec::new(),
            interned: FxHashMap::default(),
            answers: FxHashMap::default(),
            scratch: Vec::new(),
            kernel: 0,
            used: 0,
            apart: Classes::WHOLE,
            lane: Known::ZERO,
            tid: [Known::ZERO; 3],
        };
        tables.tabulate(64, |_, _| 0);
        tables.lane = tables.tabulate(64, |_, thread| (thread % WARP_SIZE) as i64);
        tables.apart = Classes(tables.lane.table);
        tables.tid = [0, 1, 2].map(|axis| {
            tables.tabulate(64, |_, thread| shape.thread_id(thread as u32)[axis].into())
        });
        tables
    }

    /// Each kernel has the same budget, whatever earlier ones left here.
    pub fn start_kernel(&mut self) {
        (self.kernel, self.used) = (self.kernel + 1, 0);
    }

    #[inline]
    fn count_use(&mut self, id: TableId) {
        if std::mem::replace(&mut self.tables[id].used_by, self.kernel) != self.kernel {
            self.used += self.threads();
        }
    }

    pub fn bytes(&self) -> usize {
        self.tables.len() * self.threads() * size_of::<i64>()
            + self.answers.len() * size_of::<(Question, Known)>()
    }

    /// Whether new values should be given up on rather than tabulated.
    pub fn is_full(&self) -> bool {
        self.used > CAPACITY
    }

    pub fn threads(&self) -> usize {
        self.shape.threads() as usize
    }

    /// Interns a function of the thread, modulo `2^bits`.
    pub fn tabulate(&mut self, bits: u32, value: impl Fn(&Self, usize) -> i64) -> Known {
        let mut values = std::mem::take(&mut self.scratch);
        values.clear();
        values.extend((0..self.threads()).map(|thread| value(self, thread)));
        self.intern(bits, values)
    }

    fn intern(&mut self, bits: u32, mut values: Vec<i64>) -> Known {
        let offset = wrap(values[0], bits);
        values.iter_mut().for_each(|value| *value = wrap(value.wrapping_sub(offset), bits));
        let table = self.interned.get(values.as_slice()).copied().unwrap_or_else(|| {
            let shared: Arc<[i64]> = values.as_slice().into();
            let (min, max, ones) = values.iter().fold((0, 0, 0), |(min, max, ones), &value| {
                (value.min(min), value.max(max), ones | value)
            });
            let truths = if max.abs_diff(min) <= 1 { values.as_slice() } else { &[] };
            let id = self.tables.push(Table {
                values: shared.clone(),
                min,
                max,
                trailing_zeros: ones.trailing_zeros(),
                same_in_each_warp: values
                    .chunks(WARP_SIZE)
                    .all(|warp| warp.iter().all(|&value| value == warp[0])),
                classes: None,
                used_by: 0,
                nonzero: truths.chunks(WARP_SIZE).map(nonzero_lanes).collect(),
            });
            self.interned.insert(shared, id);
            id
        });
        self.scratch = values;
        self.count_use(table);
        Known { table, offset }
    }

    #[inline]
    fn remembered(&mut self, question: Question, work: impl FnOnce(&mut Self) -> Known) -> Known {
        if let Some(&answer) = self.answers.get(&question) {
            self.count_use(answer.table);
            return answer;
        }
        let answer = work(self);
        self.answers.insert(question, answer);
        answer
    }

    /// Not cut to any width.
    #[inline]
    pub fn at(&self, known: Known, thread: usize) -> i64 {
        known.offset.wrapping_add(self.tables[known.table].values[thread])
    }

    /// Each thread's number less the first thread's.
    pub fn differences(&self, known: Known) -> Arc<[i64]> {
        self.tables[known.table].values.clone()
    }

    /// The values in one warp's lanes; zero in lanes that the block does not have.
    pub fn warp(&self, known: Known, warp: usize) -> [i64; WARP_SIZE] {
        let mut lanes = [0; WARP_SIZE];
        for (lane, value) in
            lanes.iter_mut().zip(&self.tables[known.table].values[warp * WARP_SIZE..])
        {
            *lane = known.offset.wrapping_add(*value);
        }
        lanes
    }

    /// One bit for each lane of the warp whose value is not zero.
    pub fn lanes(&self, known: Known, warp: usize) -> u32 {
        let table = &self.tables[known.table];
        let existing =
            || u32::MAX >> (WARP_SIZE - (self.threads() - warp * WARP_SIZE).min(WARP_SIZE));
        match table.nonzero.get(warp) {
            Some(&nonzero) if known.offset == 0 => nonzero,
            Some(&nonzero) if known.offset == -(table.min + table.max) => !nonzero & existing(),
            Some(_) => existing(),
            None => nonzero_lanes(&self.warp(known, warp)),
        }
    }

    #[inline]
    pub fn apply(&mut self, op: Binary, ty: IntType, a: Known, b: Known) -> Known {
        match (a.as_constant(), b.as_constant()) {
            (Some(a), Some(b)) => Known::constant(op.apply(ty, a, b)),
            _ => self.apply_by_thread(op, ty, a, b),
        }
    }

    fn apply_by_thread(&mut self, op: Binary, ty: IntType, a: Known, b: Known) -> Known {
        self.remembered(Question::Apply(op, ty, a, b), |tables| {
            let mut values = std::mem::take(&mut tables.scratch);
            values.clear();
            let pairs = tables.tables[a.table].values.iter().zip(&*tables.tables[b.table].values);
            let pairs = pairs.map(|(x, y)| (a.offset.wrapping_add(*x), b.offset.wrapping_add(*y)));
            op.apply_to_all(ty, pairs, &mut values);
            tables.intern(ty.bits.into(), values)
        })
    }

    /// `apply`, for an operation that distributes over the offsets.
    fn apply_to_tables(&mut self, op: Binary, bits: u32, a: Known, b: Known) -> TableId {
        self.apply(op, IntType::unsigned(bits), Known { offset: 0, ..a }, b).table
    }

    pub fn add(&mut self, bits: u32, a: Known, b: Known) -> Known {
        let table = match (a.table, b.table) {
            (FLAT, only) | (only, FLAT) => only,
            _ => self.apply_to_tables(Binary::Add, bits, a, Known { offset: 0, ..b }),
        };
        Known { table, offset: wrap(a.offset.wrapping_add(b.offset), bits) }
    }

    pub fn scale(&mut self, bits: u32, a: Known, factor: i64) -> Known {
        let table = match a.table {
            FLAT => FLAT,
            _ => self.apply_to_tables(Binary::Mul, bits, a, Known::constant(factor)),
        };
        Known { table, offset: wrap(a.offset.wrapping_mul(factor), bits) }
    }

    /// The numbers, read as `from`, as 64-bit ones.
    pub fn extend(&mut self, known: Known, from: IntType) -> Known {
        let (table, offset) = (&self.tables[known.table], from.read(known.offset));
        let fits = |difference: i64| {
            offset.checked_add(difference).is_some_and(|value| from.read(value) == value)
        };
        if fits(table.min) && fits(table.max) {
            return Known { offset, ..known };
        }
        self.apply(Binary::Extend(from), IntType::unsigned(64), known, Known::ZERO)
    }

    /// `then` where the condition is not zero.
    pub fn select(&mut self, condition: Known, then: Known, otherwise: Known) -> Known {
        match condition.as_constant() {
            _ if then == otherwise => then,
            Some(0) => otherwise,
            Some(_) => then,
            None => self.remembered(Question::Select(condition, then, otherwise), |tables| {
                tables.tabulate(64, |tables, t| {
                    tables.at(if tables.at(condition, t) != 0 { then } else { otherwise }, t)
                })
            }),
        }
    }

    /// The bits that are one in some thread.
    pub fn ones(&mut self, known: Known) -> u64 {
        let all = |tables: &mut Self| {
            Known::constant((0..tables.threads()).fold(0, |ones, t| ones | tables.at(known, t)))
        };
        known.as_constant().unwrap_or_else(|| self.remembered(Question::Ones(known), all).offset)
            as u64
    }

    /// The least and the greatest, not cut to any width.
    pub fn range(&self, known: Known) -> (i64, i64) {
        let table = &self.tables[known.table];
        (known.offset.saturating_add(table.min), known.offset.saturating_add(table.max))
    }

    /// The low zero bits that the differences between threads have.
    pub fn table_zeros(&self, known: Known) -> u32 {
        self.tables[known.table].trailing_zeros
    }

    /// The low zero bits that every thread's number has.
    pub fn trailing_zeros(&self, known: Known) -> u32 {
        self.table_zeros(known).min(known.offset.trailing_zeros())
    }

    pub fn same_in_each_warp(&self, known: Known) -> bool {
        self.tables[known.table].same_in_each_warp
    }

    /// Groups the lanes that have equal numbers.
    #[inline]
    pub fn classes(&mut self, known: Known) -> Classes {
        let table = &self.tables[known.table];
        if table.same_in_each_warp {
            return Classes::WHOLE;
        }
        if let Some(classes) = table.classes {
            self.count_use(classes.0);
            return classes;
        }
        self.find_classes(known)
    }

    #[cold]
    fn find_classes(&mut self, known: Known) -> Classes {
        let values = self.differences(known);
        let classes = self.partition(|a, b| values[a] == values[b]);
        *self.tables[known.table].classes.insert(classes)
    }

    /// Groups the lanes that both partitions group.
    #[inline]
    pub fn meet(&mut self, a: Classes, b: Classes) -> Classes {
        if a == b || b == Classes::WHOLE || a == self.apart {
            return a;
        }
        if a == Classes::WHOLE || b == self.apart {
            return b;
        }
        self.meet_by_lane(a, b)
    }

    fn meet_by_lane(&mut self, a: Classes, b: Classes) -> Classes {
        let work = |tables: &mut Self| {
            let [x, y] = [a, b].map(|classes| tables.tables[classes.0].values.clone());
            Known { table: tables.partition(|i, j| x[i] == x[j] && y[i] == y[j]).0, offset: 0 }
        };
        Classes(self.remembered(Question::Meet(a, b), work).table)
    }

    fn partition(&mut self, together: impl Fn(usize, usize) -> bool) -> Classes {
        let lowest = |_: &Self, thread: usize| {
            let first = thread - thread % WARP_SIZE;
            (first..thread).position(|other| together(other, thread)).unwrap_or(thread - first)
                as i64
        };
        Classes(self.tabulate(64, lowest).table)
    }

    /// The `active` lanes of a warp, split by class.
    pub fn groups(
        &self,
        classes: Classes,
        warp: usize,
        active: u32,
    ) -> impl Iterator<Item = u32> + use<> {
        let mut groups = [0u32; WARP_SIZE];
        if classes == Classes::WHOLE {
            groups[0] = active;
        } else {
            let lanes =
                self.warp(Known { table: classes.0, offset: 0 }, warp).into_iter().enumerate();
            lanes.for_each(|(lane, class)| groups[class as usize] |= active & (1 << lane));
        }
        groups.into_iter().filter(|&group| group != 0)
    }
}
