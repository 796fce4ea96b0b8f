//! Breaks the corpus's shared addresses on purpose, to see whether `verify` notices.

use emulator::{Random, Verdict, verify};
use ptx_parser::{Base, Module, Op, Operand, Space};

use crate::corpus::{Case, cases};
use crate::load;

/// The mistakes that a faulty rewrite could make at one access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutation {
    /// One element further on.
    Next,
    /// One element back.
    Previous,
    /// The other element of its pair. Mostly in bounds, so only the values can show it.
    Neighbour,
    /// A swizzle that the array's other accesses lack.
    Swizzled,
}

#[derive(Debug)]
pub struct Trial {
    pub case: String,
    pub line: u32,
    pub mutation: Mutation,
    pub verdict: Verdict,
}

impl Trial {
    /// Only a difference counts, although `verify` also fails when it cannot tell.
    pub fn is_caught(&self) -> bool {
        matches!(self.verdict, Verdict::Different(_))
    }
}

struct Access {
    line: u32,
    instruction: std::ops::Range<usize>,
    address: std::ops::Range<usize>,
    /// The instruction that puts the address, without its displacement, in `%mutant`.
    base: String,
    displacement: i64,
    width: u32,
}

fn shared_accesses(ptx: &str) -> Vec<Access> {
    let module = Module::parse(ptx.as_bytes()).expect("the corpus parses");
    let mut accesses = Vec::new();
    for body in &module.parse_bodies().expect("the corpus parses") {
        for inst in body.insts().filter(|inst| inst.spelling().space() == Some(Space::Shared)) {
            let is_address = |operand: &Operand| matches!(operand, Operand::Address(..));
            let Some(index) = inst.operands().iter().position(is_address) else { continue };
            let Operand::Address(base, displacement) = inst.operand(index) else { continue };
            let base = match base {
                Base::Reg(register) if body.registers[register].ty.bits() == 64 => {
                    format!("cvt.u32.u64 %mutant, {}", body.registers[register])
                }
                Base::Reg(register) => format!("mov.u32 %mutant, {}", body.registers[register]),
                Base::Variable(id) => {
                    format!("mov.u32 %mutant, {}", module.variable(body, id).name)
                }
                Base::Absolute => continue,
            };
            let width = match (inst.op(), inst.spelling().ty()) {
                (Op::Ld | Op::St | Op::Atom | Op::Red, Some(ty)) => {
                    ty.bytes() * u32::from(inst.spelling().vector)
                }
                _ => 16,
            };
            let address = inst.operand_span(index).expect("the operand is in the text").range();
            accesses.push(Access {
                line: inst.line(),
                instruction: inst.span().range(),
                address,
                base,
                displacement,
                width,
            });
        }
    }
    accesses
}

/// The text with one access changed, and every line number kept.
fn mutate(ptx: &str, access: &Access, mutation: Mutation) -> String {
    let Access { instruction, address, base, displacement, width, .. } = access;
    let change = match mutation {
        Mutation::Next => format!("add.s32 %mutant, %mutant, {width}"),
        Mutation::Previous => format!("sub.s32 %mutant, %mutant, {width}"),
        Mutation::Neighbour => format!("xor.b32 %mutant, %mutant, {width}"),
        Mutation::Swizzled => format!(
            "shr.u32 %row, %mutant, {}; and.b32 %row, %row, {}; xor.b32 %mutant, %mutant, %row",
            7 - width.ilog2(),
            128 - width
        ),
    };
    format!(
        "{}{{ .reg .b32 %mutant, %row; {base}; add.s32 %mutant, %mutant, {displacement}; {change}; {}[%mutant]{} }}{}",
        &ptx[..instruction.start],
        &ptx[instruction.start..address.start],
        &ptx[address.end..instruction.end],
        &ptx[instruction.end..],
    )
}

/// Verifies up to `per_case` mutants of each sound kernel against it, chosen by `seed`.
pub fn trials(per_case: usize, seed: u64) -> Vec<Trial> {
    const MUTATIONS: [Mutation; 4] =
        [Mutation::Next, Mutation::Previous, Mutation::Neighbour, Mutation::Swizzled];
    let mut random = Random::new(seed);
    let mut of_case = |case: Case| {
        let ptx = case.default_ptx();
        let (original, accesses) = (load(&ptx), shared_accesses(&ptx));
        let mut choices: Vec<_> =
            accesses.iter().flat_map(|access| MUTATIONS.map(|m| (access, m))).collect();
        let trial = |_| {
            let (access, mutation) = choices.swap_remove(random.below(choices.len()));
            let mutant = load(&mutate(&ptx, access, mutation));
            // Only the shape is given, as a user would give it; the rest is the search's to find.
            let inputs = emulator::Inputs { block: case.inputs().block, ..Default::default() };
            let verdict =
                verify(&original, &mutant, &inputs).expect("no parameter is given").verdict;
            Trial { case: case.name.clone(), line: access.line, mutation, verdict }
        };
        (0..per_case.min(accesses.len() * MUTATIONS.len())).map(trial).collect::<Vec<_>>()
    };
    cases().into_iter().filter(|case| !case.is_faulty()).flat_map(&mut of_case).collect()
}
