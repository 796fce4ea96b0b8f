//! The addresses and active lanes that each instruction is probed with.

use std::array::from_fn;
use std::fmt;

use machine::WARP_SIZE;

/// Every offset is below this.
pub const WINDOW_BYTES: u32 = 32 * 1024;
/// Stands for an inactive lane in the table that the kernels read.
pub const INACTIVE: u32 = u32::MAX;

const RANDOM_PATTERNS: usize = 300;

/// One warp-wide access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// Byte offsets from a base that is aligned to 128 bytes.
    pub offsets: [u32; WARP_SIZE],
    pub active: u32,
}

impl Pattern {
    fn new(width_bytes: u32, active: u32, mut element: impl FnMut(u32) -> u32) -> Self {
        Self { offsets: from_fn(|lane| element(lane as u32) * width_bytes % WINDOW_BYTES), active }
    }

    fn lanes(&self) -> impl Iterator<Item = Option<u32>> {
        (0..WARP_SIZE).map(|lane| (self.active >> lane & 1 == 1).then_some(self.offsets[lane]))
    }
}

/// Writes `0,4,-,12,...`, where a dash is an inactive lane.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lanes = self.lanes().map(|offset| offset.map_or("-".into(), |at| at.to_string()));
        f.write_str(&lanes.collect::<Vec<_>>().join(","))
    }
}

/// The patterns as the kernels read them: one word a lane.
pub fn table(patterns: &[Pattern]) -> Vec<u8> {
    let lanes = patterns.iter().flat_map(Pattern::lanes);
    lanes.flat_map(|offset| offset.unwrap_or(INACTIVE).to_le_bytes()).collect()
}

/// Patterns chosen to separate one rule from another, then random ones.
pub fn patterns(width_bytes: u32, seed: u64) -> Vec<Pattern> {
    let mut random = SplitMix(seed);
    let mut patterns = designed(width_bytes);
    patterns.extend((0..RANDOM_PATTERNS).map(|_| random.pattern(width_bytes)));
    patterns
}

fn designed(width_bytes: u32) -> Vec<Pattern> {
    // Which lanes share an element: none, all, pairs of each kind, a mixture of pairs, and groups.
    const SHARING: [fn(u32) -> u32; 9] = [
        |lane| lane,
        |_| 0,
        |lane| lane / 2,
        |lane| lane / 4 * 2 + lane % 2,
        |lane| if lane < 16 { lane / 2 } else { lane / 4 * 2 + lane % 2 },
        |lane| lane / 4 * 2 + (lane ^ (lane / 2)) % 2,
        |lane| lane / 8,
        |lane| lane % 8,
        |lane| lane % 16,
    ];
    // Whole phases left empty, every other lane, and one or two lanes.
    const MASKS: [u32; 8] =
        [u32::MAX, 0xffff, 0xff, 0xff00_0000, 0x00ff_00ff, 0x5555_5555, 0x0001_8000, 1];

    let mut patterns = Vec::new();
    for active in MASKS {
        for sharing in SHARING {
            for stride in [1, 128 / width_bytes] {
                patterns.push(Pattern::new(width_bytes, active, |lane| sharing(lane) * stride));
            }
        }
    }
    for stride in [2, 3, 4, 6, 9, 17, 33] {
        patterns.push(Pattern::new(width_bytes, u32::MAX, |lane| lane * stride));
    }
    patterns.push(Pattern::new(width_bytes, u32::MAX, |lane| lane + 1));
    patterns
}

/// SplitMix64 (Steele, Lea and Flood, 2014). Ours, so that a seed always means the same probes.
struct SplitMix(u64);

impl SplitMix {
    fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ (z >> 31)) as u32
    }

    fn pick<const N: usize>(&mut self, choices: [u32; N]) -> u32 {
        choices[self.word() as usize % N]
    }

    fn pattern(&mut self, width_bytes: u32) -> Pattern {
        let (dense, sparse) = (self.word(), self.word() & self.word() & self.word());
        let quarters = u32::from_le_bytes(from_fn(|_| self.pick([0, 0xff]) as u8));
        let active = self.pick([u32::MAX, u32::MAX, dense, sparse, quarters, quarters & dense]);
        let active = if active == 0 { 1 << (self.word() % 32) } else { active };

        let elements = self.pick([2, 4, 8, 16, 32, 64, 256, 1024]);
        let stride = self.pick([1, 1, 1, 2, 4, 8]);
        let picks: [u32; WARP_SIZE] = from_fn(|_| self.word() % elements * stride);
        // Independent lanes would hardly ever pair up, so some copy a neighbour.
        let copied = self.pick([0, 0, 0, 1, 2, 3, 4]);
        Pattern::new(width_bytes, active, |lane| picks[(lane & !copied) as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_aligned_inside_the_window_and_never_empty() {
        for width in [1, 2, 4, 8, 16] {
            for pattern in patterns(width, 1) {
                assert_ne!(pattern.active, 0);
                assert!(pattern.offsets.iter().all(|at| at % width == 0 && *at < WINDOW_BYTES));
            }
        }
    }

    #[test]
    fn the_seed_decides_the_patterns() {
        assert_eq!(patterns(4, 1), patterns(4, 1));
        assert_ne!(patterns(4, 1), patterns(4, 2));
    }

    #[test]
    fn inactive_lanes_are_marked() {
        let pattern = Pattern::new(4, 0b101, |lane| lane);
        assert!(pattern.to_string().starts_with("0,-,8,-,"));
        assert_eq!(table(&[pattern])[4..12], [255, 255, 255, 255, 8, 0, 0, 0]);
    }
}
