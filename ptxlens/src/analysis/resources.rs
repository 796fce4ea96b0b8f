//! The report's registers, shared memory and occupancy.

use liveness::Class;
use machine::{MAX_REGISTERS, Resources};
use ptx_parser::{Op, Operand};
use ssa::Context;

use super::Examined;
use crate::report::{LiveByClass, Occupancy, Registers, SharedMemory};

pub struct Rows {
    pub registers: Registers,
    pub shared_memory: SharedMemory,
    pub occupancy: Occupancy,
}

/// What ptxas typically needs besides the live values.
const OVERHEAD_REGISTERS: u32 = 6;
const NAMED_BARRIERS: u32 = 16;

pub fn rows(function: &Examined<'_>) -> Rows {
    let (context, program) = (function.context, &function.analysis.program);
    let pressure = function.pressure();
    let peak = pressure.peak();
    let peak_live = peak.map_or(0, |peak| pressure.at[peak].machine_registers());
    let cap = context.function().tuning.max_registers.unwrap_or(MAX_REGISTERS).min(MAX_REGISTERS);
    let registers = Registers {
        peak_live,
        peak_line: peak.map_or(context.function().line, |peak| context.inst(peak).line()),
        peak_by_class: LiveByClass {
            predicate: pressure.most(Class::Predicate),
            b16: pressure.most(Class::Bits16),
            b32: pressure.most(Class::Bits32),
            b64: pressure.most(Class::Bits64),
            b128: pressure.most(Class::Bits128),
        },
        predicted: (peak_live + OVERHEAD_REGISTERS).min(cap),
        measured: None,
    };

    let launch = &function.setting.launch;
    let is_dynamic = program.shared_variables(context).iter().any(|(_, v)| v.is_dynamic_shared());
    let shared_memory = SharedMemory {
        static_bytes: program.static_shared_bytes(context),
        dynamic_bytes: launch.dynamic_shared_bytes.or((!is_dynamic).then_some(0)),
    };
    let needs = Resources {
        threads: launch.shape.threads(),
        registers: registers.predicted,
        shared_bytes: shared_memory.static_bytes
            + u64::from(shared_memory.dynamic_bytes.unwrap_or(0)),
        barriers: program.under(context).into_iter().map(named_barriers).max().unwrap_or(0),
    };
    Rows { registers, shared_memory, occupancy: Occupancy::new(function.analysis.arch, needs) }
}

/// As ptxas counts them: the highest number plus one, or all of them if a number is in a register.
fn named_barriers(context: &Context<'_>) -> u32 {
    if !context.body.has_op(simt::is_block_barrier) {
        return 0;
    }
    let barriers = context.body.insts().filter(|inst| simt::is_block_barrier(inst.op()));
    let count =
        |inst: ptx_parser::Inst<'_>| match inst.operand(usize::from(inst.op() == Op::BarRed)) {
            Operand::Int(number @ 0..16) => number as u32 + 1,
            _ => NAMED_BARRIERS,
        };
    barriers.map(count).max().unwrap_or(0)
}
