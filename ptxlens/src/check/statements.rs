//! Makes one finding of all that one source statement does wrong.

use std::collections::BTreeMap;

use ptx_parser::{Base, Body, FuncId, Inst, Module, Op, Operand, ParseError, Reg};
use sanitizer::Code;

use crate::Rule;
use crate::analysis::sources;
use crate::report::{Finding, SourcePosition};

/// The text of a kernel and of the functions that it calls.
pub(super) struct Text<'m> {
    pub module: &'m Module<'m>,
    pub code: &'m Code<'m>,
    bodies: BTreeMap<FuncId, Body<'m>>,
}

impl<'m> Text<'m> {
    pub fn new(module: &'m Module<'m>, code: &'m Code<'m>) -> Result<Self, ParseError> {
        let mut bodies = BTreeMap::new();
        for listed in code.listing().chunk_by(|a, b| a.site.function == b.site.function) {
            bodies.insert(listed[0].site.function, module.parse_body(listed[0].site.function)?);
        }
        Ok(Self { module, code, bodies })
    }

    /// For the return that ends a function, the instruction before it.
    pub fn inst(&self, pc: u32) -> Inst<'_> {
        let listing = self.code.listing();
        let site = listing[pc as usize - usize::from(listing[pc as usize].spelling.is_none())].site;
        self.bodies[&site.function].inst(site.inst)
    }

    /// Where the user wrote it: its line, or that of the outermost call that it was inlined into.
    pub fn place(&self, pc: u32) -> String {
        let inst = self.inst(pc);
        match sources(self.module, inst).last().filter(|source| source.line != 0) {
            Some(SourcePosition { file, line, .. }) => {
                format!("{}:{line}", file.rsplit(['/', '\\']).next().unwrap_or(&file))
            }
            None => format!("PTX line {}", inst.line()),
        }
    }

    pub fn has_lines(&self, pc: u32) -> bool {
        has_line(self.inst(pc))
    }

    /// The nearest instruction shortly before `pc` that writes the register.
    pub fn writer(&self, pc: u32, register: Reg) -> Option<u32> {
        const MOST_BETWEEN: usize = 96;
        let function = |pc: u32| self.code.listing()[pc as usize].site.function;
        let mut earlier =
            (0..pc).rev().take(MOST_BETWEEN).take_while(|&it| function(it) == function(pc));
        earlier.find(|&it| self.inst(it).defs().contains(&register))
    }

    /// As it is written, or with the constant that was added to its register just before.
    fn addresses(&self, pc: u32) -> impl Iterator<Item = Operand> {
        let own = self.inst(pc).access().map(|it| self.inst(pc).operand(it.operand));
        let folded = own.and_then(|own| {
            let Operand::Address(Base::Reg(register), offset) = own else { return None };
            let sum = self.inst(self.writer(pc, register)?);
            match (sum.op(), sum.operand(1), sum.operand(2)) {
                (Op::Add, Operand::Reg(base), Operand::Int(more)) if base != register => {
                    Some(Operand::Address(Base::Reg(base), offset.wrapping_add(more)))
                }
                _ => None,
            }
        });
        own.into_iter().chain(folded)
    }

    /// Whether two accesses are written with the same address.
    pub fn have_one_address(&self, one: u32, other: u32) -> bool {
        let function = |pc: u32| self.code.listing()[pc as usize].site.function;
        function(one) == function(other)
            && self.addresses(one).any(|own| self.addresses(other).any(|it| it == own))
    }

    /// Whether two instructions may be unrolled copies of one.
    pub fn are_copies(&self, one: u32, other: u32) -> bool {
        if self.code.op(one) != self.code.op(other) {
            return false;
        }
        let (one, other) = (self.inst(one), self.inst(other));
        match (has_line(one), has_line(other)) {
            (true, true) => lines(one).eq(lines(other)),
            (false, false) => one.spelling().text == other.spelling().text,
            _ => false,
        }
    }

    /// `subject` tells accesses apart where there is no line table.
    pub fn statement(&self, pc: u32, subject: &str) -> Statement {
        let inst = self.inst(pc);
        match has_line(inst) {
            true => Statement::Source(lines(inst).collect()),
            false => Statement::Alike {
                opcode: inst.spelling().text.to_string(),
                subject: subject.to_owned(),
            },
        }
    }
}

/// As in [`Statement::Source`].
fn lines(inst: Inst<'_>) -> impl Iterator<Item = (u32, u32)> {
    inst.source_positions().map(|at| (at.file, at.line))
}

fn has_line(inst: Inst<'_>) -> bool {
    matches!(lines(inst).next(), Some((_, 1..)))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Statement {
    /// File and line, and then those of each call that it was inlined into.
    Source(Vec<(u32, u32)>),
    /// Without a line table, unrolled copies are known by doing the same to the same thing.
    Alike { opcode: String, subject: String },
}

/// The findings so far, each with the statements that it stands for.
#[derive(Default)]
pub(super) struct Merged(Vec<(Finding, Vec<Statement>)>);

impl Merged {
    /// Adds `lines` to the finding of a rule that already stands for one of the statements, or else
    /// adds what `new` makes. The gravest must come first.
    pub fn add(
        &mut self,
        rule: Rule,
        statements: Vec<Statement>,
        lines: &[u32],
        new: impl FnOnce() -> Finding,
    ) {
        let same = self.0.iter_mut().find(|(finding, own)| {
            finding.rule == rule && statements.iter().any(|it| own.contains(it))
        });
        match same {
            Some((finding, own)) => {
                finding.also_at.extend(lines);
                let new: Vec<_> = statements.into_iter().filter(|it| !own.contains(it)).collect();
                own.extend(new);
            }
            None => self.0.push((new(), statements)),
        }
    }

    pub fn into_findings(self) -> Vec<Finding> {
        let tidy = |(mut finding, _): (Finding, _)| {
            let shown: Vec<u32> =
                finding.related.iter().map(|it| it.line).chain([finding.line]).collect();
            finding.also_at.retain(|line| !shown.contains(line));
            finding.also_at.sort_unstable();
            finding.also_at.dedup();
            finding
        };
        self.0.into_iter().map(tidy).collect()
    }
}

/// Of a static finding and one of a run that are about the same instruction, keeps the graver.
pub(super) fn combine(
    mut from_analysis: Vec<Finding>,
    mut from_runs: Vec<Finding>,
) -> Vec<Finding> {
    let lines = |finding: &Finding| {
        finding.also_at.iter().copied().chain([finding.line]).collect::<Vec<_>>()
    };
    let is_same = |one: &Finding, other: &Finding| {
        one.rule == other.rule && lines(one).iter().any(|line| lines(other).contains(line))
    };
    from_analysis.retain(|own| {
        !from_runs.iter().any(|run| is_same(own, run) && run.severity >= own.severity)
    });
    from_runs.retain(|run| !from_analysis.iter().any(|own| is_same(own, run)));
    from_runs.extend(from_analysis);
    from_runs.sort_by_key(|found| (std::cmp::Reverse(found.rank()), found.line));
    from_runs
}
