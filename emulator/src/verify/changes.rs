//! Which instructions differ between two versions of a kernel.
//!
//! This only decides whether a comparison meant anything, so it need not be a minimal diff. It is
//! linear, because a pass that renames registers changes every line of a long function.

use rustc_hash::FxHashMap;

/// For each side, the indices of the instructions that the other side lacks.
pub(super) fn changed(before: &[u64], after: &[u64]) -> [Vec<usize>; 2] {
    let start = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let (before, after) = (&before[start..], &after[start..]);
    let tail = before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a == b).count();
    let (before, after) = (&before[..before.len() - tail], &after[..after.len() - tail]);

    // Where the numbers of copies differ, any copy could be the one that came or went.
    let mut surplus = FxHashMap::<u64, isize>::default();
    before.iter().for_each(|&text| *surplus.entry(text).or_default() += 1);
    after.iter().for_each(|&text| *surplus.entry(text).or_default() -= 1);
    let only_moved = surplus.values().all(|&count| count == 0);
    [(before, after, 1), (after, before, -1)].map(|(ours, theirs, sign)| {
        let differs = |&i: &usize| {
            if only_moved { ours[i] != theirs[i] } else { surplus[&ours[i]] * sign > 0 }
        };
        (0..ours.len()).filter(differs).map(|i| start + i).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::changed;

    #[test]
    fn finds_insertions_replacements_and_moves() {
        assert!(changed(&[1, 2, 3], &[1, 2, 3]).iter().all(Vec::is_empty));
        assert_eq!(changed(&[1, 2, 3, 4], &[1, 9, 2, 8, 4]), [vec![2], vec![1, 3]]);
        assert_eq!(changed(&[1, 2, 3, 4], &[1, 3, 2, 4]), [vec![1, 2], vec![1, 2]]);
        assert_eq!(changed(&[7, 1, 7, 2, 7], &[7, 1, 2, 7]), [vec![2], vec![]]);
    }
}
