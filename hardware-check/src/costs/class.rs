//! The instructions that are probed, and what the model expects of each.

use machine::{COMPARE_AND_SWAP_FACTOR, Cost, SharedOp, WARP_SIZE};

use super::pattern::Pattern;

/// Where the lanes of a `cp.async` read from. The model sees only where they write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Contiguous,
    /// Every lane has a cache line of its own.
    Scattered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    LoadMatrix {
        matrices: u32,
        transposed: bool,
    },
    StoreMatrix {
        matrices: u32,
        transposed: bool,
    },
    AsyncCopy {
        bypass_l1: bool,
        source: Source,
    },
    /// Only operations with a machine instruction: the others are compare-and-swap loops.
    Atomic {
        operation: &'static str,
    },
    Reduction,
    GlobalLoad,
    GlobalStore,
}

/// One instruction, to be probed with many patterns.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    pub kind: Kind,
    pub width_bytes: u32,
}

impl Class {
    /// Every class that a GPU can run.
    pub fn all(sm: u32) -> Vec<Class> {
        let mut classes = Vec::new();
        let mut add = |kind, widths: &[u32]| {
            classes.extend(widths.iter().map(|&width_bytes| Class { kind, width_bytes }));
        };
        add(Kind::Load, &[1, 2, 4, 8, 16]);
        add(Kind::Store, &[1, 2, 4, 8, 16]);
        let shapes = [(1, false), (2, false), (4, false), (1, true), (2, true), (4, true)];
        for (matrices, transposed) in shapes {
            add(Kind::LoadMatrix { matrices, transposed }, &[16]);
        }
        for (matrices, transposed) in shapes {
            add(Kind::StoreMatrix { matrices, transposed }, &[16]);
        }
        for source in [Source::Contiguous, Source::Scattered] {
            add(Kind::AsyncCopy { bypass_l1: false, source }, &[4, 8, 16]);
            add(Kind::AsyncCopy { bypass_l1: true, source }, &[16]);
        }
        add(Kind::Atomic { operation: "add" }, &[4]);
        add(Kind::Atomic { operation: "max" }, &[4]);
        add(Kind::Atomic { operation: "exch" }, &[4, 8]);
        add(Kind::Atomic { operation: "cas" }, &[4, 8]);
        add(Kind::Reduction, &[4]);
        add(Kind::GlobalLoad, &[1, 2, 4, 8, 16]);
        add(Kind::GlobalStore, &[1, 2, 4, 8, 16]);
        classes.retain(|class| class.oldest_sm() <= sm);
        classes
    }

    pub fn oldest_sm(self) -> u32 {
        match self.kind {
            Kind::LoadMatrix { .. } => 75,
            Kind::AsyncCopy { .. } => 80,
            Kind::StoreMatrix { .. } => 90,
            _ => 70,
        }
    }

    pub fn is_global(self) -> bool {
        matches!(self.kind, Kind::GlobalLoad | Kind::GlobalStore)
    }

    /// With global memory involved, a time would be the caches' rather than the banks'.
    pub fn is_timed(self) -> bool {
        !self.is_global() && !matches!(self.kind, Kind::AsyncCopy { .. })
    }

    /// Whether all lanes must execute the instruction, so that masks do not apply.
    pub fn needs_whole_warp(self) -> bool {
        matches!(self.kind, Kind::LoadMatrix { .. } | Kind::StoreMatrix { .. })
    }

    /// The instruction without its operands.
    pub fn mnemonic(self) -> String {
        let bits = 8 * self.width_bytes;
        let ty = if bits > 32 { format!("v{}.b32", bits / 32) } else { format!("b{bits}") };
        let matrix = |opcode: &str, matrices: u32, transposed: bool| {
            let trans = if transposed { ".trans" } else { "" };
            format!("{opcode}.sync.aligned.m8n8.x{matrices}{trans}.shared.b16")
        };
        // Volatile accesses are neither merged nor removed.
        match self.kind {
            Kind::Load => format!("ld.volatile.shared.{ty}"),
            Kind::Store => format!("st.volatile.shared.{ty}"),
            Kind::LoadMatrix { matrices, transposed } => matrix("ldmatrix", matrices, transposed),
            Kind::StoreMatrix { matrices, transposed } => matrix("stmatrix", matrices, transposed),
            Kind::AsyncCopy { bypass_l1: false, .. } => "cp.async.ca.shared.global".into(),
            Kind::AsyncCopy { bypass_l1: true, .. } => "cp.async.cg.shared.global".into(),
            Kind::Atomic { operation: operation @ ("exch" | "cas") } => {
                format!("atom.shared.{operation}.b{bits}")
            }
            Kind::Atomic { operation } => format!("atom.shared.{operation}.u{bits}"),
            Kind::Reduction => format!("red.shared.add.u{bits}"),
            Kind::GlobalLoad => format!("ld.global.{ty}"),
            Kind::GlobalStore => format!("st.global.{ty}"),
        }
    }

    /// A short name, unique together with the width.
    pub fn name(self) -> String {
        let trans = |transposed| if transposed { ".trans" } else { "" };
        match self.kind {
            Kind::Load => "ld".into(),
            Kind::Store => "st".into(),
            Kind::LoadMatrix { matrices, transposed } => {
                format!("ldmatrix.x{matrices}{}", trans(transposed))
            }
            Kind::StoreMatrix { matrices, transposed } => {
                format!("stmatrix.x{matrices}{}", trans(transposed))
            }
            Kind::AsyncCopy { bypass_l1, source } => {
                let cache = if bypass_l1 { "cg" } else { "ca" };
                let source = if source == Source::Scattered { " scattered" } else { "" };
                format!("cp.async.{cache}{source}")
            }
            Kind::Atomic { operation } => format!("atom.{operation}"),
            Kind::Reduction => "red.add".into(),
            Kind::GlobalLoad => "ld.global".into(),
            Kind::GlobalStore => "st.global".into(),
        }
    }

    /// Whether a line of machine code is this class's probed instruction.
    pub fn matches_sass(self, sass: &str) -> bool {
        let opcode = match self.kind {
            Kind::Load => "LDS",
            Kind::Store => "STS",
            Kind::LoadMatrix { .. } => "LDSM",
            Kind::StoreMatrix { .. } => "STSM",
            Kind::AsyncCopy { .. } => "LDGSTS",
            Kind::Atomic { .. } | Kind::Reduction => "ATOMS",
            Kind::GlobalLoad => "LDG",
            Kind::GlobalStore => "STG",
        };
        let mnemonic = sass.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or("");
        // The kernel reads its table of patterns with `LDG.CONSTANT`.
        mnemonic.split('.').next() == Some(opcode) && !mnemonic.contains(".CONSTANT")
    }

    /// How often the instruction goes over its addresses.
    pub fn passes(self) -> u32 {
        if self.kind == (Kind::Atomic { operation: "cas" }) { COMPARE_AND_SWAP_FACTOR } else { 1 }
    }

    /// The wavefronts that the access would take with no conflict and no empty phase.
    pub fn phases(self, pattern: &Pattern) -> u32 {
        let offsets = std::array::from_fn(|lane| lane as u32 * self.width_bytes);
        if self.kind != Kind::Load {
            return self.model(&Pattern { offsets, active: u32::MAX }).actual;
        }
        let Pattern { offsets, active } = pattern;
        WARP_SIZE as u32 / machine::phase_lanes(SharedOp::Load, self.width_bytes, offsets, *active)
    }

    pub fn model(self, pattern: &Pattern) -> Cost {
        let Pattern { offsets, active } = pattern;
        let shared = |op, active| machine::wavefronts(op, self.width_bytes, offsets, active);
        match self.kind {
            Kind::Load => shared(SharedOp::Load, *active),
            Kind::Store => shared(SharedOp::Store, *active),
            Kind::LoadMatrix { matrices, .. } | Kind::StoreMatrix { matrices, .. } => {
                shared(SharedOp::Matrix, u32::MAX >> (32 - 8 * matrices))
            }
            Kind::AsyncCopy { .. } => shared(SharedOp::AsyncCopy, *active),
            Kind::Atomic { .. } | Kind::Reduction => {
                let Cost { actual, ideal } = shared(SharedOp::Atomic, *active);
                Cost { actual: self.passes() * actual, ideal: self.passes() * ideal }
            }
            Kind::GlobalLoad | Kind::GlobalStore => {
                machine::sectors(self.width_bytes, &offsets.map(u64::from), *active)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn names_tell_classes_apart() {
        let classes = Class::all(90);
        let names: BTreeSet<_> = classes.iter().map(|c| (c.name(), c.width_bytes)).collect();
        assert_eq!(names.len(), classes.len());
    }

    #[test]
    fn only_the_probed_instruction_matches() {
        let class = |kind| Class { kind, width_bytes: 4 };
        assert!(class(Kind::Load).matches_sass("  @!P0 LDS.64 R2, [R0]"));
        assert!(!class(Kind::Load).matches_sass("LDSM.16.M88 R2, [R0]"));
        assert!(!class(Kind::GlobalLoad).matches_sass("LDG.E.CONSTANT R2, desc[UR4][R2.64]"));
    }
}
