//! What one kernel's analysis leaves for the next.
//!
//! The kernels of a module are mostly instances of a few templates, and do the same arithmetic on
//! `%tid`. Everything here is a remembered answer that depends on the block's shape alone, so no
//! result depends on which kernels came before.

use std::sync::Mutex;

use machine::BlockShape;
use rustc_hash::FxHashMap;

use crate::BranchFacts;
use crate::lanes::Tables;
use crate::measure::Meter;
use crate::walk::Judged;

pub struct Workspace {
    pub tables: Tables,
    pub meter: Meter,
    pub judged: FxHashMap<Judged, BranchFacts>,
}

/// A larger workspace is not kept: finding an answer in it would miss the processor's caches.
const MOST_BYTES: usize = 4 << 20;
const MOST_KEPT: usize = 8;

impl Workspace {
    fn bytes(&self) -> usize {
        self.tables.bytes() + self.meter.bytes() + self.judged.len() * size_of::<Judged>()
    }
}

/// The workspaces that no thread is using, the latest last.
#[derive(Default)]
pub struct Workspaces(Mutex<Vec<Workspace>>);

impl Workspaces {
    fn lock(&self) -> std::sync::MutexGuard<'_, Vec<Workspace>> {
        self.0.lock().expect("nothing panics while it holds the list")
    }

    pub fn take(&self, shape: BlockShape) -> Workspace {
        let mut idle = self.lock();
        let found =
            idle.iter().rposition(|idle| idle.tables.shape == shape).map(|at| idle.remove(at));
        drop(idle);
        let mut workspace = found.unwrap_or_else(|| Workspace {
            tables: Tables::new(shape),
            meter: Meter::default(),
            judged: FxHashMap::default(),
        });
        workspace.tables.start_kernel();
        workspace
    }

    pub fn give_back(&self, workspace: Workspace) {
        if workspace.bytes() <= MOST_BYTES {
            let mut idle = self.lock();
            if idle.len() == MOST_KEPT {
                idle.remove(0);
            }
            idle.push(workspace);
        }
    }
}
