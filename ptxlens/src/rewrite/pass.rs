//! The passes, by name.

use std::fmt;
use std::str::FromStr;

use ::rewrite as passes;
use serde::{Deserialize, Serialize};

use crate::Error;

macro_rules! passes {
    ($($variant:ident $summary:literal;)+) => {
        /// A pass of a rewrite. They run in this order, however they are listed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Pass { $(#[doc = $summary] $variant,)+ }

        impl Pass {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// What it does, in one line.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)+ }
            }

            pub(super) fn inner(self) -> passes::Pass {
                match self { $(Self::$variant => passes::Pass::$variant,)+ }
            }

            pub(super) fn of(inner: passes::Pass) -> Self {
                match inner { $(passes::Pass::$variant => Self::$variant,)+ }
            }
        }
    };
}

passes! {
    Spaces "Gives generic accesses the space that their pointers are in, cloning functions whose callers disagree";
    VersionStrides "Swizzles a shared array whose stride is a parameter, choosing the layout at run time";
    Pad "Removes bank conflicts by leaving gaps between the rows of a shared array";
    Swizzle "Removes bank conflicts by permuting a shared array, which keeps its size";
    Align "Raises a shared array's alignment where that allows a layout or wider accesses";
    Vectorize "Merges adjacent global or shared accesses whose alignment is proved or promised";
    Broadcast "For experiments only: makes a uniform shared load one lane's load and a shuffle. The hardware already broadcasts, so this is slower";
    Dce "Removes dead code and unused shared arrays. A clean-up: ptxas does the same";
    Rename "Splits reused registers and compacts their declarations. A clean-up: ptxas allocates registers itself";
}

impl Pass {
    /// Those that run unless others are asked for.
    pub const DEFAULT: &[Self] = &[Self::Spaces, Self::Pad, Self::Swizzle, Self::Align];

    pub fn name(self) -> &'static str {
        self.inner().name()
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Pass {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|pass| pass.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|pass| pass.name()).collect();
            Error::Option(format!("there is no pass `{name}`; the passes are {}", names.join(", ")))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_are_those_of_the_pipeline() {
        for (own, inner) in [(Pass::ALL, passes::Pass::ALL), (Pass::DEFAULT, passes::Pass::DEFAULT)]
        {
            assert_eq!(own.iter().map(|pass| pass.inner()).collect::<Vec<_>>(), inner);
        }
    }
}
