//! Many short lists in two allocations.

use std::marker::PhantomData;
use std::ops::Index;

use index_vec::Idx;

/// A list of `T` for each `K`.
#[derive(Clone, Debug)]
pub struct Adjacency<K, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    key: PhantomData<fn(K)>,
}

impl<K: Idx, T: Copy> Adjacency<K, T> {
    /// Groups `pairs` by key. Each list keeps the order in which its items came.
    pub fn new(keys: usize, pairs: &[(K, T)]) -> Self {
        let mut starts = vec![0u32; keys + 1];
        for (key, _) in pairs {
            starts[key.index()] += 1;
        }
        for key in 0..keys {
            starts[key + 1] += starts[key];
        }
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(key, item) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            items[starts[key.index()] as usize] = item;
        }
        Self { starts, items, key: PhantomData }
    }
}

impl<K: Idx, T> Index<K> for Adjacency<K, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: K) -> &[T] {
        &self.items[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}
