//! What the passes that edit instructions have in common.

use ptx_parser::{Body, Inst, Op};
use ssa::Context;

use crate::pipeline::Output;
use crate::{Change, Pass, Place, Reason, Refusal};

pub fn has_unknown(body: &Body<'_>) -> bool {
    body.has_op(|op| op == Op::Unknown)
}

pub fn first_unknown<'b>(body: &'b Body<'_>) -> Option<Inst<'b>> {
    has_unknown(body).then(|| body.insts().find(|inst| inst.op() == Op::Unknown))?
}

/// With a space after it; empty if there is no guard.
pub fn guard_text(context: &Context<'_>, inst: Inst<'_>) -> String {
    inst.guard().map_or_else(String::new, |guard| {
        let not = if guard.negated { "!" } else { "" };
        format!("@{not}{} ", context.body.registers[guard.predicate])
    })
}

pub fn operand_texts(context: &Context<'_>, inst: Inst<'_>) -> Vec<String> {
    let spans = (0..inst.operands().len()).filter_map(|index| inst.operand_span(index));
    spans.map(|span| context.module.snippet(span).into_owned()).collect()
}

pub fn address_text(base: &str, offset: i64) -> String {
    if offset == 0 { format!("[{base}]") } else { format!("[{base}+{offset}]") }
}

impl Output {
    pub fn note(&mut self, pass: Pass, context: &Context<'_>, at: Inst<'_>, summary: String) {
        self.report.changes.push(Change { pass, place: Place::of(context, at), summary });
    }

    pub fn refuse(&mut self, pass: Pass, reason: Reason, context: &Context<'_>, at: Inst<'_>) {
        self.report.refusals.push((pass, Refusal { reason, place: Place::of(context, at) }));
    }
}
