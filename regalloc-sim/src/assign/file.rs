//! When each register is taken.

use std::collections::BTreeMap;

use crate::ranges::{Point, Segment};

/// Segments that do not overlap: the first point of each, and its last.
#[derive(Clone, Debug, Default)]
pub(super) struct Timeline(BTreeMap<Point, Point>);

impl Timeline {
    pub fn is_free(&self, segment: Segment) -> bool {
        self.0.range(..=segment.last).next_back().is_none_or(|(_, &last)| last < segment.first)
    }

    pub fn take(&mut self, segment: Segment) {
        self.0.insert(segment.first, segment.last);
    }

    pub fn release(&mut self, segment: Segment) {
        self.0.remove(&segment.first);
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment> + Clone + '_ {
        self.0.iter().map(|(&first, &last)| Segment { first, last })
    }
}

/// What needs consecutive registers: when each of them is needed.
#[derive(Clone, Debug, Default)]
pub(super) struct Shape {
    pub lanes: Vec<Timeline>,
}

impl Shape {
    /// Pairs start at an even register, and anything longer at a multiple of four.
    pub fn alignment_of(length: usize) -> usize {
        length.next_power_of_two().min(4)
    }

    pub fn pieces(&self) -> impl Iterator<Item = (usize, Segment)> + Clone + '_ {
        let lanes = self.lanes.iter().enumerate();
        lanes.flat_map(|(lane, timeline)| timeline.segments().map(move |segment| (lane, segment)))
    }

    pub fn first_point(&self) -> Point {
        let firsts = self.lanes.iter().filter_map(|lane| lane.segments().next());
        firsts.map(|segment| segment.first).min().unwrap_or(0)
    }
}

/// A register file. It has no end: callers say how much of it they may use.
#[derive(Debug, Default)]
pub(super) struct File {
    registers: Vec<Timeline>,
}

impl File {
    pub fn reserve(&mut self, register: usize) {
        self.register(register).take(Segment { first: 0, last: Point::MAX });
    }

    fn register(&mut self, number: usize) -> &mut Timeline {
        self.registers.resize_with(self.registers.len().max(number + 1), Timeline::default);
        &mut self.registers[number]
    }

    /// Whether the registers from `base` are free for `shape`, and `margin` points either side.
    pub fn fits(&self, shape: &Shape, base: usize, margin: Point) -> bool {
        shape.pieces().all(|(lane, Segment { first, last })| {
            let wider = Segment { first: first.saturating_sub(margin), last: last + margin };
            self.registers.get(base + lane).is_none_or(|register| register.is_free(wider))
        })
    }

    /// The aligned places below `limit` that `shape` fits, lowest first.
    pub fn places<'s>(
        &'s self,
        shape: &'s Shape,
        limit: usize,
        margin: Point,
    ) -> impl Iterator<Item = usize> + 's {
        let length = shape.lanes.len();
        let bases = (0..limit.saturating_sub(length - 1)).step_by(Shape::alignment_of(length));
        bases.filter(move |&base| self.fits(shape, base, margin))
    }

    pub fn take(&mut self, shape: &Shape, base: usize) {
        shape.pieces().for_each(|(lane, segment)| self.register(base + lane).take(segment));
    }

    pub fn release(&mut self, shape: &Shape, base: usize) {
        shape.pieces().for_each(|(lane, segment)| self.register(base + lane).release(segment));
    }
}
