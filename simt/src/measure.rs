//! The cost of an access whose address is partly unknown.
//!
//! An unknown uniform part only rotates the banks, or moves the sectors, so its few remainders are
//! tried in turn. An unknown part that differs between classes of lanes gives a range: at least the
//! dearest class, and at most all of them one after another.

use machine::{BANK_BYTES, BANKS, Cost, SECTOR_BYTES, SharedOp, WARP_SIZE};
use rustc_hash::FxHashMap;

use crate::lanes::{Classes, Known, Lanes, Mask, Tables, low_bits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    Shared(SharedOp),
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub memory: Memory,
    pub width_bytes: u32,
    /// The lanes whose address counts.
    pub lanes: u32,
}

/// Whether some lane's address is not a multiple of the width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misalignment {
    #[default]
    NoneSeen,
    /// Two lanes' addresses are not a multiple of the width apart.
    BetweenLanes,
    /// An address is off from its object's aligned start.
    FromBase,
}

/// One execution by every warp of the block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measurement {
    /// No warp exceeds this.
    pub most: Cost,
    /// Some warp reaches this, whatever the run-time values.
    pub least: u32,
    /// In some warp, the lanes' addresses are unrelated.
    pub scattered: bool,
    pub warps: u32,
    /// Summed over the warps, and sure to be paid.
    pub total: Cost,
    /// The warp with the greatest sure excess, and its sure cost.
    pub worst_warp: usize,
    pub worst: Cost,
    pub misalignment: Misalignment,
}

/// Everything that a cost depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Case {
    request: Request,
    known: Known,
    uniform_zeros: u32,
    varying_zeros: u32,
    classes: Classes,
    active: Mask,
}

#[derive(Default)]
pub struct Meter {
    measured: FxHashMap<Case, Measurement>,
}

/// Classes are set this far apart when they must not share a word or a sector.
const FAR_BYTES: i64 = 1 << 24;

impl Meter {
    pub fn bytes(&self) -> usize {
        self.measured.len() * size_of::<(Case, Measurement)>()
    }

    pub fn measure(
        &mut self,
        tables: &Tables,
        request: Request,
        address: &Lanes,
        active: Mask,
    ) -> Measurement {
        let period_zeros = request.period_bytes().trailing_zeros();
        let base_zeros = address.pointee.map_or(u32::MAX, |pointee| pointee.zeros);
        let case = Case {
            request,
            known: Known {
                offset: address.known.offset & low_bits(period_zeros) as i64,
                ..address.known
            },
            uniform_zeros: address.unknown.uniform_zeros.min(base_zeros).min(period_zeros),
            varying_zeros: address.unknown.varying_zeros.min((BANKS * BANK_BYTES).trailing_zeros()),
            classes: address.unknown.classes,
            active,
        };
        *self.measured.entry(case).or_insert_with(|| case.measure(tables))
    }
}

impl Request {
    /// Moving every address by a multiple of this changes no cost.
    fn period_bytes(self) -> u32 {
        match self.memory {
            Memory::Shared(_) => self.width_bytes.max(BANK_BYTES),
            Memory::Global => SECTOR_BYTES,
        }
    }

    fn cost(self, addresses: &[i64; WARP_SIZE], shift: i64, active: u32) -> Cost {
        match self.memory {
            Memory::Shared(op) => machine::wavefronts(
                op,
                self.width_bytes,
                &addresses.map(|at| at.wrapping_add(shift) as u32),
                active,
            ),
            Memory::Global => machine::sectors(
                self.width_bytes,
                &addresses.map(|at| at.wrapping_add(shift) as u64),
                active,
            ),
        }
    }

    /// The cheapest and the dearest over every shift by a multiple of `2^zeros` that leaves the
    /// access aligned.
    fn range(self, addresses: &[i64; WARP_SIZE], zeros: u32, active: u32) -> (Cost, Cost) {
        let first = addresses[active.trailing_zeros() as usize];
        let shifts = (0..self.period_bytes()).step_by(1 << zeros).map(i64::from);
        let aligned = shifts
            .filter(|shift| first.wrapping_add(*shift) & i64::from(self.width_bytes - 1) == 0);
        let costs =
            aligned.map(|shift| self.cost(addresses, shift, active)).map(|cost| (cost, cost));
        let extremes = costs.reduce(|(low, high), (cost, _)| {
            (
                if cost.actual < low.actual { cost } else { low },
                if cost.actual > high.actual { cost } else { high },
            )
        });
        extremes
            .unwrap_or_else(|| (self.cost(addresses, 0, active), self.cost(addresses, 0, active)))
    }

    /// The same request, without any saving that depends on which other lanes take part.
    fn unpaired(self) -> Self {
        match self.memory {
            Memory::Shared(SharedOp::Load) => {
                Self { memory: Memory::Shared(SharedOp::Store), ..self }
            }
            _ => self,
        }
    }
}

impl Case {
    fn measure(self, tables: &Tables) -> Measurement {
        let mut result = Measurement::default();
        // Most warps repeat the one before, at another address.
        let mut previous = None;
        for warp in 0..tables.shape.warps() as usize {
            let active = tables.lanes(self.active.0, warp) & self.request.lanes;
            if active == 0 {
                continue;
            }
            let mut addresses = tables.warp(self.known, warp);
            let start = addresses[0] & -i64::from(self.request.period_bytes());
            addresses
                .iter_mut()
                .for_each(|at| *at = at.wrapping_sub(start).wrapping_add(FAR_BYTES / 2));
            let groups: smallvec::SmallVec<[u32; WARP_SIZE]> =
                tables.groups(self.classes, warp, active).collect();
            let input = (addresses, groups);
            let (least, most) = match &previous {
                Some((same, costs)) if *same == input => *costs,
                _ => self.costs(&input.0, &input.1, active),
            };
            result.misalignment = result.misalignment.max(self.misalignment(&input.0, &input.1));
            result.scattered |= input.1.len() > 2
                && input.1.len() == active.count_ones() as usize
                && least.actual < most.actual;
            previous = Some((input, (least, most)));

            result.most =
                std::cmp::max_by_key(result.most, most, |cost| (cost.actual, cost.excess()));
            result.least = result.least.max(least.actual);
            result.total.actual += least.actual;
            result.total.ideal += least.ideal.min(least.actual);
            if result.warps == 0
                || (least.excess(), least.actual) > (result.worst.excess(), result.worst.actual)
            {
                (result.worst_warp, result.worst) = (warp, least);
            }
            result.warps += 1;
        }
        result
    }

    fn costs(self, addresses: &[i64; WARP_SIZE], groups: &[u32], active: u32) -> (Cost, Cost) {
        let request = self.request;
        if groups.len() == 1 {
            return request.range(addresses, self.uniform_zeros, active);
        }
        let mut apart = *addresses;
        for (group, distance) in groups.iter().zip(0..) {
            (0..WARP_SIZE)
                .filter(|lane| group >> lane & 1 != 0)
                .for_each(|lane| apart[lane] = apart[lane].wrapping_add(distance * FAR_BYTES));
        }
        let (_, far) = request.range(&apart, self.uniform_zeros, active);
        let each = |request: Request| {
            groups.iter().map(move |&group| request.range(addresses, self.uniform_zeros, group))
        };
        let least = each(request).map(|(low, _)| low.actual).max().unwrap_or(0);
        let keeps_banks =
            1 << self.varying_zeros >= BANKS * BANK_BYTES && request.memory != Memory::Global;
        let most = if keeps_banks {
            far.actual
        } else {
            each(request.unpaired()).map(|(_, high)| high.actual).sum()
        };
        (Cost { actual: least, ideal: far.ideal }, Cost { actual: most, ideal: far.ideal })
    }

    fn misalignment(self, addresses: &[i64; WARP_SIZE], groups: &[u32]) -> Misalignment {
        let width = i64::from(self.request.width_bytes);
        if addresses.iter().fold(0, |ones, at| ones | at) & (width - 1) == 0 {
            return Misalignment::NoneSeen;
        }
        let remainders = |group: u32| {
            (0..WARP_SIZE)
                .filter(move |lane| group >> lane & 1 != 0)
                .map(|lane| addresses[lane] & (width - 1))
        };
        if 1 << self.uniform_zeros >= width
            && groups.iter().flat_map(|&group| remainders(group)).any(|remainder| remainder != 0)
        {
            Misalignment::FromBase
        } else if groups.iter().any(|&group| remainders(group).min() != remainders(group).max()) {
            Misalignment::BetweenLanes
        } else {
            Misalignment::NoneSeen
        }
    }
}
