//! Everything that decides what a run does.

use std::str::FromStr;
use std::sync::Arc;

use machine::BlockShape;

use crate::host::Hosted;
use crate::memory::map::Region;
use crate::memory::{Fill, put};
use crate::number::Number;
use crate::ops::format::Round;
use crate::program::{Field, FieldKind, Parameter, Program};

/// The order in which warps, the arms of a branch and colliding lanes take their turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Each warp runs until it must wait, lowest first.
    Forward,
    /// The opposite choice everywhere.
    Reverse,
    /// Warps are interleaved at random, between memory accesses.
    Shuffled(u64),
}

/// Where shared arrays start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// In bank 0.
    Aligned,
    /// At a seeded address that has the declared alignment and no more.
    Skewed,
}

/// What a shared load outside its array does. On a GPU it reads whatever lies there, which is
/// harmless if the value is thrown away. A store outside an array always traps, and so does a load
/// that is too far from every array for any GPU to have memory there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StrayLoads {
    Trap,
    /// They give zeros for seed 0, ones for seed 1, and random bits for any other.
    Junk(u64),
}

/// Bytes that global memory holds when the kernel starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub address: u64,
    pub bytes: Arc<[u8]>,
}

/// A value for a parameter. It is converted to the parameter's type.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Int(i128),
    Float(f64),
    /// The parameter points to these bytes.
    Buffer(Arc<[u8]>),
}

impl FromStr for Value {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole = match text.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16),
            None => text.parse(),
        };
        whole.map(Self::Int).or_else(|_| text.parse().map(Self::Float))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArgumentError {
    #[error("there is no parameter {index}: the kernel has {count}, counted from 0")]
    NoSuchParameter { index: usize, count: usize },
    #[error("the value does not fit the {bytes} bytes of parameter {index}")]
    DoesNotFit { index: usize, bytes: u32 },
    #[error("parameter {index} is not a floating-point number")]
    NotAFloat { index: usize },
    #[error("parameter {index} is not a pointer")]
    NotAPointer { index: usize },
    #[error("the grid is not made of whole clusters, which have {} x {} x {} blocks", cluster[0], cluster[1], cluster[2])]
    PartOfCluster { cluster: [u32; 3] },
}

/// One block's inputs. Equal launches of a program give equal runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub block: BlockShape,
    /// `%nctaid`. A run rounds it up to whole clusters.
    pub grid: [u32; 3],
    pub ctaid: [u32; 3],
    pub dynamic_shared: u32,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
    pub buffers: Vec<Buffer>,
    /// What the rest of global memory holds.
    pub fill: Fill,
    /// The regions that hold something else.
    pub region_fills: Vec<(Region, Fill)>,
    /// Whether the host has given data to the `.global` variables that have no initialiser.
    pub variables_are_set: bool,
    /// Chooses the data, and the skew of shared arrays.
    pub seed: u64,
    pub schedule: Schedule,
    pub placement: Placement,
    /// The byte that shared memory holds until it is written.
    pub unwritten_shared: u8,
    /// The same for registers and the stack, and for a shuffle from an absent lane.
    pub unwritten_private: u8,
    pub stray_loads: StrayLoads,
    /// The `%warpid` of the block's first warp. It is not 0 where other blocks share the SM.
    pub first_warp_slot: u32,
    /// What a thread may come to find in unwritten global memory that it keeps polling, as if some
    /// block that is not run had written it. With none, memory changes only by the kernel's stores.
    pub signals: Vec<u64>,
    /// The most warp instructions that a block executes. The blocks of a cluster pool theirs.
    pub budget: u64,
    /// A run is also out of budget once it has touched this many bytes of made-up global memory.
    pub memory_budget: u64,
    /// With it, no memory is made up.
    pub hosted: Option<Hosted>,
}

impl Launch {
    pub const DEFAULT_BUDGET: u64 = 20_000_000;
    /// A block that touches more is not going to finish.
    pub const DEFAULT_MEMORY_BUDGET: u64 = 128 << 20;

    /// The only block or cluster of a grid. Each pointer has its [`Region`], integers are 64 and floats 1.
    pub fn new(program: &Program, block: BlockShape) -> Self {
        let parameters = program.parameters();
        let mut launch = Self {
            block,
            grid: program.cluster.0,
            ctaid: [0; 3],
            dynamic_shared: 0,
            arguments: parameters
                .iter()
                .map(|parameter| vec![0; parameter.bytes as usize])
                .collect(),
            buffers: Vec::new(),
            fill: Fill::Floats,
            region_fills: Vec::new(),
            variables_are_set: false,
            seed: 0,
            schedule: Schedule::Forward,
            placement: Placement::Aligned,
            unwritten_shared: 0,
            unwritten_private: 0,
            stray_loads: StrayLoads::Trap,
            first_warp_slot: 0,
            signals: Vec::new(),
            budget: Self::DEFAULT_BUDGET,
            memory_budget: Self::DEFAULT_MEMORY_BUDGET,
            hosted: None,
        };
        for (index, parameter) in parameters.iter().enumerate() {
            for &field in &parameter.fields {
                launch.reset_field(index, field);
            }
        }
        launch
    }

    pub(crate) fn fill_of(&self, region: Region) -> Fill {
        let own = self.region_fills.iter().find(|(other, _)| *other == region);
        own.map_or(self.fill, |&(_, fill)| fill)
    }

    pub(crate) fn reset_field(&mut self, index: usize, field: Field) {
        let raw = match field.kind {
            FieldKind::Pointer => Region { parameter: index, field_offset: field.offset }.address(),
            FieldKind::Float => float_bits(1.0, field.bytes),
            FieldKind::Integer => 64,
        };
        self.set_field(index, field, raw);
    }

    /// Makes this block `ctaid`, growing the grid to hold it.
    pub fn set_ctaid(&mut self, ctaid: [u32; 3]) {
        self.ctaid = ctaid;
        self.grid = [0, 1, 2].map(|axis| self.grid[axis].max(ctaid[axis].saturating_add(1)));
    }

    pub fn set_parameter(
        &mut self,
        program: &Program,
        index: usize,
        value: &Value,
    ) -> Result<(), ArgumentError> {
        let count = program.parameters().len();
        let parameter = program
            .parameters()
            .get(index)
            .ok_or(ArgumentError::NoSuchParameter { index, count })?;
        let &Parameter { bytes, .. } = parameter;
        let is_float = matches!(parameter.fields[..], [field] if field.kind == FieldKind::Float && field.bytes == bytes);
        let raw = match *value {
            Value::Int(whole) if is_float => float_bits(whole as f64, bytes).into(),
            Value::Int(whole) => {
                let bits = (8 * bytes).clamp(1, 126);
                if !(-(1 << (bits - 1))..1 << bits).contains(&whole) {
                    return Err(ArgumentError::DoesNotFit { index, bytes });
                }
                whole
            }
            Value::Float(real) if is_float => float_bits(real, bytes).into(),
            Value::Float(_) => return Err(ArgumentError::NotAFloat { index }),
            Value::Buffer(_) if bytes != 8 || is_float => {
                return Err(ArgumentError::NotAPointer { index });
            }
            Value::Buffer(ref contents) => {
                let address = Region::of_parameter(index).address();
                self.buffers.retain(|buffer| buffer.address != address);
                self.buffers.push(Buffer { address, bytes: Arc::clone(contents) });
                address.into()
            }
        };
        self.arguments[index] = raw.to_le_bytes().into();
        self.arguments[index].resize(bytes as usize, 0);
        Ok(())
    }

    /// The bits that a field of parameter `index` holds.
    pub fn field(&self, index: usize, field: Field) -> u64 {
        crate::memory::value_of(&self.arguments[index][field.range()])
    }

    /// Puts the low bits of `raw` in a field of parameter `index`.
    pub fn set_field(&mut self, index: usize, field: Field, raw: u64) {
        put(&mut self.arguments[index][field.range()], raw);
    }
}

pub(crate) fn float_bits(value: f64, bytes: u32) -> u64 {
    let format = Number::float(bytes).format().expect("it is a float");
    format.encode(value, Round::NearestEven)
}
