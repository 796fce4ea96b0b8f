//! Blocks that wait for a visit, by their position in the block order.

const BITS: usize = u64::BITS as usize;

/// A set of small numbers that gives up its least or its greatest. A heap would do, at ten times
/// the cost.
pub struct Worklist {
    members: Vec<u64>,
    /// A bit for each word of `members` that is not zero.
    occupied: Vec<u64>,
}

impl Worklist {
    /// For numbers below `count`.
    pub fn new(count: usize) -> Self {
        Self {
            members: vec![0; count.div_ceil(BITS)],
            occupied: vec![0; count.div_ceil(BITS * BITS)],
        }
    }

    #[inline]
    pub fn insert(&mut self, number: usize) {
        let word = number / BITS;
        self.members[word] |= 1 << (number % BITS);
        self.occupied[word / BITS] |= 1 << (word % BITS);
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<usize> {
        let group = self.occupied.iter().position(|&bits| bits != 0)?;
        Some(self.take(group, u64::trailing_zeros))
    }

    #[inline]
    pub fn pop_last(&mut self) -> Option<usize> {
        let group = self.occupied.iter().rposition(|&bits| bits != 0)?;
        Some(self.take(group, u64::ilog2))
    }

    #[inline]
    fn take(&mut self, group: usize, pick: impl Fn(u64) -> u32) -> usize {
        let word = group * BITS + pick(self.occupied[group]) as usize;
        let bit = pick(self.members[word]);
        self.members[word] ^= 1 << bit;
        self.occupied[group] ^= u64::from(self.members[word] == 0) << (word % BITS);
        word * BITS + bit as usize
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn it_acts_as_an_ordered_set() {
        let (mut worklist, mut set) = (super::Worklist::new(10_000), BTreeSet::new());
        for step in 0..20_000 {
            match step % 7 {
                0 | 1 => assert_eq!(worklist.pop_first(), set.pop_first()),
                2 => assert_eq!(worklist.pop_last(), set.pop_last()),
                _ => {
                    worklist.insert(step * step % 9973);
                    set.insert(step * step % 9973);
                }
            }
        }
    }
}
