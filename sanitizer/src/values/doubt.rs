//! Values that are not defined, and where they came to matter.

use std::ops::BitOrAssign;

use emulator::events::At;
use emulator::{Row, lanes};
use rustc_hash::FxHashMap;

use crate::fault::{Absence, Act, FaultKind, Overrun, Place, Sink, Use};
use crate::ledger::Ledger;
use crate::sources::Sources;

/// Why a value is not defined.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Unwritten(Place),
    StrayLoad(Overrun),
    AbsentLane { lane: u32, why: Absence },
}

impl Cause {
    const COUNT: usize = 3;

    fn index(self) -> usize {
        match self {
            Self::Unwritten(_) => 0,
            Self::StrayLoad(_) => 1,
            Self::AbsentLane { .. } => 2,
        }
    }
}

/// An instruction that gave a value that is not defined. The first is 1.
pub(super) type OriginId = u32;

/// The lanes in which a register may not be defined, apart for each kind of cause so that a harmless
/// one does not hide another. Of several origins of one kind it keeps the first.
#[derive(Clone, Copy, Default)]
pub(super) struct Doubt {
    lanes: [u32; Cause::COUNT],
    origins: [OriginId; Cause::COUNT],
}

impl Doubt {
    #[inline]
    pub fn lanes(self) -> u32 {
        self.lanes[0] | self.lanes[1] | self.lanes[2]
    }

    #[inline]
    pub fn only(self, lanes: u32) -> Self {
        self.moved(|own| own & lanes)
    }

    #[inline]
    pub fn moved(self, to: impl Fn(u32) -> u32) -> Self {
        Self { lanes: self.lanes.map(to), ..self }
    }

    pub fn spread_over(self, lanes: u32) -> Self {
        self.moved(|own| if own == 0 { 0 } else { lanes })
    }

    /// One of the origins of a lane's value, or 0.
    pub fn origin_in(self, lane: usize) -> OriginId {
        (0..Cause::COUNT)
            .find(|&kind| self.lanes[kind] >> lane & 1 != 0)
            .map_or(0, |kind| self.origins[kind])
    }
}

impl BitOrAssign for Doubt {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        for kind in 0..Cause::COUNT {
            if self.lanes[kind] == 0 {
                self.origins[kind] = other.origins[kind];
            }
            self.lanes[kind] |= other.lanes[kind];
        }
    }
}

struct Origin {
    cause: Cause,
    at: Act,
    /// What had decided the path, and which memory was written, by then.
    path: Sources,
    first_use: Option<(Act, Sink)>,
    digest: u64,
    may_be_padding: bool,
    /// Shared or local memory has been given something that was computed from it.
    is_kept_changed: bool,
}

#[derive(Default)]
pub(super) struct Origins {
    all: Vec<Origin>,
    /// By instruction and kind of cause.
    index: FxHashMap<(u32, usize), OriginId>,
}

impl Origins {
    pub fn add(&mut self, cause: Cause, at: Act, path: Sources) -> OriginId {
        let next = self.all.len() as OriginId + 1;
        let id = *self.index.entry((at.pc, cause.index())).or_insert(next);
        if id == next {
            self.all.push(Origin {
                cause,
                at,
                path,
                first_use: None,
                digest: 0,
                may_be_padding: true,
                is_kept_changed: false,
            });
        }
        if let (Cause::StrayLoad(kept), Cause::StrayLoad(new)) =
            (&mut self.all[id as usize - 1].cause, cause)
        {
            kept.furthest = std::cmp::max_by_key(kept.furthest, new.furthest, |it| it.abs());
        }
        id
    }

    /// A lane has loaded nothing that is defined.
    pub fn rule_out_padding(&mut self, origin: OriginId) {
        self.all[origin as usize - 1].may_be_padding = false;
    }

    /// A value that was computed from these goes to shared or local memory.
    pub fn keep_changed(&mut self, doubt: Doubt) {
        if doubt.lanes[0] != 0 {
            self.all[doubt.origins[0] as usize - 1].is_kept_changed = true;
        }
    }

    /// The doubtful lanes of a register are stored to global memory. `is_loaded_by` says whether an
    /// instruction is the one that wrote the register, and `is_only_loaded` whether only loads do.
    pub fn reach_memory(
        &mut self,
        doubt: Doubt,
        at: At,
        values: &Row,
        ledger: &Ledger,
        is_loaded_by: impl Fn(u32) -> bool,
        is_only_loaded: bool,
    ) {
        let unwritten = doubt.origins[0].checked_sub(1).map(|index| index as usize);
        let is_copy = unwritten.filter(|&index| {
            let origin = &self.all[index];
            let is_unchanged =
                is_loaded_by(origin.at.pc) || is_only_loaded && !origin.is_kept_changed;
            origin.may_be_padding && is_unchanged
        });
        self.reach(doubt, Sink::GlobalMemory, at, values, ledger);
        is_copy.into_iter().for_each(|index| self.all[index].may_be_padding = true);
    }

    pub fn doubt(&self, origin: OriginId, lanes: u32) -> Doubt {
        let kind = self.all[origin as usize - 1].cause.index();
        let mut doubt = Doubt::default();
        (doubt.lanes[kind], doubt.origins[kind]) = (lanes, origin);
        doubt
    }

    /// The doubtful lanes of `values` matter at this instruction.
    pub fn reach(&mut self, doubt: Doubt, sink: Sink, at: At, values: &Row, ledger: &Ledger) {
        for (doubtful, origin) in
            doubt.lanes.into_iter().zip(doubt.origins).filter(|&(lanes, _)| lanes != 0)
        {
            let origin = &mut self.all[origin as usize - 1];
            origin.may_be_padding = false;
            if origin.first_use.is_none() {
                origin.first_use = Some((ledger.act(at, doubtful), sink));
                origin.path |= ledger.path;
            }
            let place =
                u64::from(at.pc) << 32 | u64::from(at.block) << 10 | u64::from(at.warp) << 5;
            let hashes = lanes(doubtful).map(|lane| hash(hash(place | lane as u64) ^ values[lane]));
            origin.digest = hashes.fold(origin.digest, u64::wrapping_add);
        }
    }

    /// A bulk copy takes doubtful bytes to global memory, where no event shows their values.
    pub fn reach_whole(&mut self, doubt: Doubt, at: At, ledger: &Ledger) {
        self.reach(doubt, Sink::BulkCopy, at, &[0; machine::WARP_SIZE], ledger);
    }

    pub fn report(self, ledger: &mut Ledger) {
        for Origin { cause, at, path, first_use, digest, may_be_padding, .. } in self.all {
            let used = first_use.map(|(_, sink)| Use { sink, digest });
            let kind = match (cause, used) {
                (Cause::StrayLoad(overrun), _) => {
                    FaultKind::OutOfBounds(Overrun { used, ..overrun })
                }
                (Cause::Unwritten(place), Some(used)) => {
                    FaultKind::Unwritten { place, used, is_padding: may_be_padding }
                }
                (Cause::AbsentLane { lane, why }, Some(used)) => {
                    FaultKind::AbsentLane { lane, why, used }
                }
                (_, None) => continue,
            };
            let fault = ledger.fault(kind, at, None);
            ledger.add(crate::Fault { other: first_use.map(|(act, _)| act), path, ..fault });
        }
    }
}

fn hash(value: u64) -> u64 {
    let product = u128::from(value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
