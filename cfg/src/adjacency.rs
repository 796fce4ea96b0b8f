//! Many short lists in two allocations.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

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
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = pairs.first().map_or_else(Vec::new, |&(_, any)| vec![any; pairs.len()]);
        for &(key, item) in pairs.iter().rev() {
            starts[key.index()] -= 1;
            items[starts[key.index()] as usize] = item;
        }
        Self { starts, items, key: PhantomData }
    }

    /// Lets `fill` append the list of each key in turn.
    pub fn filled(keys: usize, mut fill: impl FnMut(K, &mut Vec<T>)) -> Self {
        let (mut starts, mut items) = (Vec::with_capacity(keys + 1), Vec::with_capacity(2 * keys));
        starts.push(0);
        for key in 0..keys {
            fill(K::from_usize(key), &mut items);
            starts.push(items.len() as u32);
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

impl<K: Idx, T> IndexMut<K> for Adjacency<K, T> {
    fn index_mut(&mut self, key: K) -> &mut [T] {
        &mut self.items[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}
