//! Two orders for a region: the fastest, and one that saves registers.

use std::collections::BinaryHeap;

use super::Region;
use crate::code::Unit;

/// Issue slots until the result can be read. Other warps take slots too, so these are well below
/// the hardware's cycles.
pub(crate) fn latency(unit: Unit) -> u32 {
    match unit {
        Unit::FarLoad { .. } => 80,
        Unit::NearLoad | Unit::Fixed => 10,
        Unit::Arithmetic => 3,
        Unit::FarStore | Unit::NearStore | Unit::Fence | Unit::Call => 1,
    }
}

/// `node` must wait `delay` slots after `before`.
#[derive(Clone, Copy)]
struct Dependence {
    before: u32,
    node: u32,
    delay: u32,
    /// The previous dependence on the same `before`.
    next: u32,
}

#[derive(Clone, Copy)]
struct State {
    last_dependence: u32,
    unmet: u32,
    /// The longest path to the end of the region.
    height: u32,
    earliest: u32,
    /// The next node that waits for the same slot.
    next_waiting: u32,
}

/// The last store to one memory, and the loads since.
#[derive(Default)]
struct Memory {
    store: Option<u32>,
    loads: Vec<u32>,
}

const NONE: u32 = u32::MAX;

/// More slots than any latency.
const HORIZON: u32 = u128::BITS;

fn priority(height: u32, node: u32) -> u64 {
    u64::from(height) << 32 | u64::from(!node)
}

/// Only buffers.
#[derive(Default)]
pub(crate) struct Scheduler {
    dependences: Vec<Dependence>,
    states: Vec<State>,
    memories: [Memory; 2],
    /// The highest node first, and of those the earliest: see [`priority`].
    ready: BinaryHeap<u64>,
    order: Vec<u32>,
    keys: Vec<u32>,
    first_use: Vec<u32>,
}

impl Scheduler {
    /// List scheduling by critical path, with no regard for registers.
    pub fn fastest(&mut self, region: &Region<'_>) -> &[u32] {
        self.order.clear();
        self.dependences.clear();
        self.states.clear();
        let mut start = 0;
        let pieces =
            region.nodes.split_inclusive(|node| matches!(node.unit, Unit::Fence | Unit::Call));
        for piece in pieces {
            let fence = matches!(piece[piece.len() - 1].unit, Unit::Fence | Unit::Call);
            let end = start + piece.len() as u32 - u32::from(fence);
            self.connect(region, start, end);
            self.issue(start, end);
            if fence {
                self.states.push(State {
                    last_dependence: NONE,
                    unmet: 0,
                    height: 0,
                    earliest: 0,
                    next_waiting: NONE,
                });
                self.order.push(end);
            }
            start += piece.len() as u32;
        }
        &self.order
    }

    #[inline]
    fn depend(
        dependences: &mut Vec<Dependence>,
        states: &mut [State],
        before: u32,
        node: u32,
        delay: u32,
    ) {
        let next = std::mem::replace(
            &mut states[before as usize].last_dependence,
            dependences.len() as u32,
        );
        dependences.push(Dependence { before, node, delay, next });
        states[node as usize].unmet += 1;
    }

    fn connect(&mut self, region: &Region<'_>, start: u32, end: u32) {
        let Self { dependences, states, memories, .. } = self;
        dependences.clear();
        for memory in &mut *memories {
            memory.store = None;
            memory.loads.clear();
        }
        for index in start..end {
            let node = &region.nodes[index as usize];
            let height = latency(node.unit);
            states.push(State {
                last_dependence: NONE,
                unmet: 0,
                height,
                earliest: 0,
                next_waiting: NONE,
            });
            let mut after = |before, delay| Self::depend(dependences, states, before, index, delay);
            for &read in region.uses(node) {
                if let Some(before) = region.locals[read as usize]
                    .made_before
                    .checked_sub(1)
                    .filter(|&at| at >= start)
                {
                    after(before, latency(region.nodes[before as usize].unit));
                }
            }
            let memory =
                &mut memories[usize::from(matches!(node.unit, Unit::NearLoad | Unit::NearStore))];
            match node.unit {
                Unit::FarLoad { read_only: false } | Unit::NearLoad => {
                    memory.store.into_iter().for_each(|store| after(store, 1));
                    memory.loads.push(index);
                }
                Unit::FarStore | Unit::NearStore => {
                    let earlier =
                        memory.store.replace(index).into_iter().chain(memory.loads.drain(..));
                    earlier.for_each(|access| after(access, 1));
                }
                _ => {}
            }
        }
        for dependence in dependences.iter().rev() {
            let height = states[dependence.node as usize].height + dependence.delay;
            let before = &mut states[dependence.before as usize];
            before.height = before.height.max(height);
        }
    }

    fn issue(&mut self, start: u32, end: u32) {
        let Self { dependences, states, ready, order, .. } = self;
        let free = (start..end).filter(|&node| states[node as usize].unmet == 0);
        ready.extend(free.map(|node| priority(states[node as usize].height, node)));
        // The nodes that wait for each coming slot, in a ring, and the slots that have any.
        let (mut waiting, mut awaited) = ([NONE; HORIZON as usize], 0u128);
        let mut now = 0;
        loop {
            if ready.is_empty() && awaited != 0 {
                now += awaited.rotate_right(now % HORIZON).trailing_zeros();
            }
            awaited &= !(1 << (now % HORIZON));
            let mut due = std::mem::replace(&mut waiting[(now % HORIZON) as usize], NONE);
            while let Some(state) = states.get(due as usize) {
                ready.push(priority(state.height, due));
                due = state.next_waiting;
            }
            let Some(node) = ready.pop().map(|priority| !(priority as u32)) else { return };
            order.push(node);
            let mut next = states[node as usize].last_dependence;
            while let Some(dependence) = dependences.get(next as usize) {
                let state = &mut states[dependence.node as usize];
                state.earliest = state.earliest.max(now + dependence.delay);
                state.unmet -= 1;
                if state.unmet == 0 {
                    let slot = state.earliest % HORIZON;
                    state.next_waiting =
                        std::mem::replace(&mut waiting[slot as usize], dependence.node);
                    awaited |= 1 << slot;
                }
                next = dependence.next;
            }
            now += 1;
        }
    }

    /// Text order, except that what makes more words than it frees waits until it is needed.
    pub fn frugal(&mut self, region: &Region<'_>) -> &[u32] {
        let Self { keys, first_use, order, .. } = self;
        // A node that stays has an odd key, and those that sink to just before it the even one.
        let end = 2 * region.nodes.len() as u32;
        keys.clear();
        keys.resize(region.nodes.len(), 0);
        first_use.clear();
        first_use.resize(region.locals.len(), NONE);
        let (mut far_store, mut near_store, mut call) = (end, end, end);
        let is_general = |&local: &u32| region.locals[local as usize].weight > 0;
        for (index, node) in region.nodes.iter().enumerate().rev() {
            let here = 2 * index as u32;
            let limit = match node.unit {
                Unit::Arithmetic | Unit::FarLoad { read_only: true } => call,
                Unit::FarLoad { read_only: false } => far_store,
                Unit::NearLoad => near_store,
                _ => here,
            };
            match node.unit {
                Unit::FarStore => far_store = here,
                Unit::NearStore => near_store = here,
                Unit::Fence => (far_store, near_store) = (here, here),
                Unit::Call => (far_store, near_store, call) = (here, here, here),
                _ => {}
            }
            let made = node.defs.clone().filter(is_general).count();
            let last_uses =
                region.uses(node).iter().filter(|&&read| first_use[read as usize] == NONE);
            let freed = last_uses.copied().filter(is_general).count();
            let needed =
                node.defs.clone().map(|local| first_use[local as usize]).fold(limit, u32::min);
            let key = if made >= freed.max(1) { (needed & !1).max(here + 1) } else { here + 1 };
            keys[index] = key;
            for &read in region.uses(node) {
                first_use[read as usize] = first_use[read as usize].min(key);
            }
        }
        order.clear();
        order.extend(0..region.nodes.len() as u32);
        order.sort_by_key(|&node| keys[node as usize]);
        order
    }
}
