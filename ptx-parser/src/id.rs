//! Small typed indices.

/// Defines a 32-bit id that indexes an `IndexVec`.
///
/// Unlike with `index_vec`'s own macro, an `Option` of the id takes 32 bits too. Side tables are full
/// of those. The input limits keep every count far below 2^32.
#[macro_export]
macro_rules! define_id {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(std::num::NonZeroU32);

        impl $name {
            #[inline]
            pub const fn new(index: usize) -> Self {
                Self::from_raw(index as u32)
            }

            #[inline]
            pub const fn from_raw(raw: u32) -> Self {
                Self(std::num::NonZeroU32::MIN.saturating_add(raw))
            }

            #[inline]
            pub const fn raw(self) -> u32 {
                self.0.get() - 1
            }

            #[inline]
            pub const fn index(self) -> usize {
                self.raw() as usize
            }
        }

        impl index_vec::Idx for $name {
            #[inline]
            fn from_usize(index: usize) -> Self {
                Self::new(index)
            }

            #[inline]
            fn index(self) -> usize {
                self.index()
            }
        }

        impl std::ops::Add<usize> for $name {
            type Output = Self;

            #[inline]
            fn add(self, steps: usize) -> Self {
                Self::new(self.index() + steps)
            }
        }

        impl std::ops::Sub<usize> for $name {
            type Output = Self;

            #[inline]
            fn sub(self, steps: usize) -> Self {
                Self::new(self.index() - steps)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.raw().fmt(f)
            }
        }
    )+};
}
