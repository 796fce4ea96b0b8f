//! A read-only def-use view of a function, and what follows from it. Internal to ptxlens.

mod bits;
mod build;
mod context;
mod induction;
mod linear;
mod parameters;
mod values;

pub use bits::{Bits, KnownBits};
pub use context::Context;
pub use induction::{ExitTest, Induction, LoopFacts, LoopKind};
pub use linear::{Atom, Linear, LinearForms, Term};
pub use parameters::{ParamFlow, Piece};
pub use values::{Def, Phi, Source, Ssa, User, Value};

ptx_parser::define_id! {
    /// One assignment to a register.
    pub struct ValueId;
    /// A phi.
    pub struct PhiId;
}
