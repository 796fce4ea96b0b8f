//! Shared arrays, as the layout passes see them.

use ptx_parser::{FuncId, Linkage, Module, Span, Symbol, VarId, Variable};
use simt::ArrayId;

use crate::Place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Static(ArrayId),
    /// The memory that a launch of this root sizes, under all its names.
    Dynamic(FuncId),
}

#[derive(Clone, Debug)]
pub struct Array<'m> {
    pub key: Key,
    /// For dynamic memory, its most aligned name among those that the root uses.
    pub id: ArrayId,
    pub variable: Variable<'m>,
}

impl<'m> Array<'m> {
    /// The arrays behind the shared variables of one root.
    pub fn all(root: FuncId, variables: &[(ArrayId, &Variable<'m>)]) -> Vec<Self> {
        let array = |key, &(id, variable): &(ArrayId, &Variable<'m>)| Self {
            key,
            id,
            variable: variable.clone(),
        };
        let named = |dynamic| {
            variables.iter().filter(move |(_, variable)| variable.is_dynamic_shared() == dynamic)
        };
        let dynamic = named(true).max_by_key(|(_, variable)| variable.alignment);
        let statics = named(false).map(|named| array(Key::Static(named.0), named));
        statics.chain(dynamic.map(|named| array(Key::Dynamic(root), named))).collect()
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self.key, Key::Dynamic(_))
    }

    pub fn is_visible_outside(&self) -> bool {
        !self.is_dynamic() && self.variable.linkage != Linkage::Internal
    }

    pub fn place(&self, module: &Module<'_>) -> Place {
        let owner = self.id.owner.map(|owner| module.functions[owner].name);
        Place::new(module, owner, self.variable.declaration)
    }

    /// Whether the declaration declares nothing else, so that it can be moved or realigned.
    pub fn is_declared_alone(&self, module: &Module<'_>) -> bool {
        !module.text[self.variable.declaration.range()].contains(&b',')
    }
}

/// The module's variables whose address an initialiser holds, each with that declaration.
pub fn in_initializers(module: &Module<'_>) -> Vec<(VarId, Span)> {
    let mut found = Vec::new();
    for holder in &module.variables {
        for relocation in holder.initializer.iter().flat_map(|value| &value.relocations) {
            if let Symbol::Variable(id) = relocation.symbol {
                found.push((id, holder.declarator));
            }
        }
    }
    found.sort_by_key(|&(id, _)| id);
    found
}
