//! Which object an address belongs to, and whether it is inside.

use std::collections::BTreeMap;

use emulator::events::{Access, Memory, Object, ObjectKind};
use emulator::{FieldKind, GRID_WORKSPACE, Program, Region, lanes};

use crate::Setup;
use crate::allocations::Nearby;
use crate::fault::{Holder, Place};
use crate::heap::{HeapPieces, Piece};
use crate::reach::Reach;
use crate::sources::Sources;

const NULL_BYTES: u64 = 1 << 24;

pub(crate) struct Bounds<'s> {
    program: &'s Program,
    /// In the order of their addresses, shared arrays first.
    objects: Vec<Object>,
    shared_arrays: usize,
    sizes: &'s BTreeMap<usize, u64>,
    pub allocations: Option<Nearby<'s>>,
    pub heap_changes: HeapPieces,
}

/// An object or a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub holder: Holder,
    start: u64,
    pub bytes: Option<u64>,
}

impl Extent {
    pub fn place(&self, address: u64, bytes: u32) -> Place {
        Place { holder: self.holder, offset: address.wrapping_sub(self.start) as i64, bytes }
    }

    /// Whether it holds all from `first` to just before `end`.
    pub fn holds(&self, first: u64, end: u64) -> bool {
        first >= self.start && self.bytes.is_none_or(|bytes| end - self.start <= bytes)
    }
}

fn is_shared(object: &Object) -> bool {
    matches!(
        object.kind,
        ObjectKind::StaticShared | ObjectKind::DynamicShared | ObjectKind::ReservedShared
    )
}

impl<'s> Bounds<'s> {
    pub fn new(program: &'s Program, mut objects: Vec<Object>, setup: &'s Setup) -> Self {
        objects.sort_by_key(|object| (!is_shared(object), object.surroundings.start));
        let shared_arrays = objects.partition_point(is_shared);
        let allocations = setup.allocations.as_deref().map(Nearby::new);
        let heap_changes = HeapPieces::default();
        Self { program, objects, shared_arrays, sizes: &setup.sizes, allocations, heap_changes }
    }

    pub fn into_objects(self) -> Vec<Object> {
        self.objects
    }

    #[inline]
    pub fn extent(&self, memory: Memory, address: u64) -> Extent {
        let unbounded = |holder| Extent { holder, start: 0, bytes: None };
        match memory {
            Memory::Local => unbounded(Holder::Stack),
            Memory::Shared(_) => self
                .object_among(0..self.shared_arrays, address)
                .unwrap_or(Extent { holder: Holder::StrayShared, start: 0, bytes: Some(0) }),
            Memory::Global if address < NULL_BYTES => {
                Extent { holder: Holder::Null, start: 0, bytes: Some(0) }
            }
            Memory::Global | Memory::Constant if self.allocations.is_some() => self
                .allocation(address)
                .or_else(|| self.object_among(self.shared_arrays..self.objects.len(), address))
                .or(GRID_WORKSPACE.contains(&address).then(|| unbounded(Holder::Elsewhere)))
                .unwrap_or(Extent { holder: Holder::Unmapped, start: 0, bytes: Some(0) }),
            Memory::Global | Memory::Constant => self
                .buffer(address)
                .or_else(|| self.object_among(self.shared_arrays..self.objects.len(), address))
                .unwrap_or(unbounded(Holder::Elsewhere)),
        }
    }

    #[inline]
    fn object_among(&self, indices: std::ops::Range<usize>, address: u64) -> Option<Extent> {
        let before =
            self.objects[indices.clone()].partition_point(|it| it.surroundings.start <= address);
        let index = indices.start + before.checked_sub(1)?;
        let object = Some(&self.objects[index]).filter(|it| it.surroundings.contains(&address))?;
        Some(Extent { holder: Holder::Object(index), start: object.start, bytes: object.bytes })
    }

    #[inline]
    fn allocation(&self, address: u64) -> Option<Extent> {
        let found = self.allocations.as_ref()?.of(address)?;
        if found.is_heap
            && let Some(Piece { start, bytes, is_freed }) = self.heap_piece(address)
        {
            let bytes = Some(if is_freed { 0 } else { bytes });
            return Some(Extent { holder: Holder::Heap { start, is_freed }, start, bytes });
        }
        Some(Extent {
            holder: Holder::Allocation(found.start),
            start: found.start,
            bytes: Some(found.bytes),
        })
    }

    #[inline(never)]
    fn heap_piece(&self, address: u64) -> Option<Piece> {
        self.heap_changes.near(self.allocations.as_ref()?.all.heap_pieces(), address)
    }

    pub fn note_freed(&mut self, address: u64) {
        if let Some(piece) = self.heap_piece(address) {
            self.heap_changes.add(Piece { is_freed: true, ..piece });
        }
    }

    fn buffer(&self, address: u64) -> Option<Extent> {
        let region = Region::holding(address)?;
        let parameter = self.program.parameters().get(region.parameter)?;
        let bytes = self.sizes.get(&region.parameter).filter(|_| region.field_offset == 0);
        let is_pointer = bytes.is_some()
            || parameter.fields.iter().any(|field| {
                field.offset / 8 * 8 == region.field_offset && field.kind == FieldKind::Pointer
            });
        is_pointer.then(|| Extent {
            holder: Holder::Buffer(region),
            start: region.address(),
            bytes: bytes.copied(),
        })
    }

    pub fn is_reserved(&self, holder: Holder) -> bool {
        matches!(holder, Holder::Object(index) if self.objects[index].kind == ObjectKind::ReservedShared)
    }

    pub fn place(&self, memory: Memory, address: u64, bytes: u32) -> Place {
        self.extent(memory, address).place(address, bytes)
    }

    /// The lanes of an access that leave their object.
    #[inline]
    pub fn strays(&self, access: &Access<'_>, Reach { lowest, highest, .. }: Reach) -> u32 {
        if access.memory == Memory::Local {
            return 0;
        }
        let end = |address: u64| address.saturating_add(access.bytes.into());
        let extent = self.extent(access.memory, lowest);
        if extent.holds(lowest, end(highest))
            && (extent.bytes.is_some()
                || self.extent(access.memory, highest).holder == extent.holder)
        {
            return 0;
        }
        let is_stray = |&lane: &usize| {
            let address = access.addresses[lane];
            !self.extent(access.memory, address).holds(address, end(address))
        };
        lanes(access.lanes).filter(is_stray).fold(0, |all, lane| all | 1 << lane)
    }

    /// The inputs that global or constant memory holds at an address, before the kernel writes it.
    pub fn inputs_at(&self, address: u64, bytes: u32) -> Sources {
        let place = self.place(Memory::Global, address, bytes);
        match place.holder {
            Holder::Buffer(region) => Sources::buffer(region.parameter),
            Holder::Object(index) => match self.objects[index].kind {
                ObjectKind::Parameter(index) => self.inputs_in_parameter(index, place),
                ObjectKind::Variable { is_initialised: true } => Sources::NONE,
                _ => Sources::OTHER_DATA,
            },
            _ if GRID_WORKSPACE.contains(&address) => Sources::NONE,
            _ => Sources::OTHER_DATA,
        }
    }

    fn inputs_in_parameter(&self, index: usize, place: Place) -> Sources {
        let fields = self.program.parameters()[index].fields.iter();
        let pointer_bytes: u32 = fields
            .filter(|field| field.kind == FieldKind::Pointer)
            .filter(|field| {
                (place.offset..place.offset + i64::from(place.bytes)).contains(&field.offset.into())
            })
            .map(|field| field.bytes)
            .sum();
        match pointer_bytes {
            0 => Sources::parameter(index),
            all if all >= place.bytes => Sources::POINTER,
            _ => Sources::POINTER | Sources::parameter(index),
        }
    }
}
