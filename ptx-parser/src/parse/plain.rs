//! Instructions as compilers write nearly all of them, read in one pass.
//!
//! Such an instruction is on one line, has an opcode that the body has used before, and has only
//! registers, short numbers, `[register+number]`, lists of those, or a label. Anything else is left
//! whole to the full grammar, which would read these alike and alone reports errors.

use super::expression::plain_integer;
use super::scope::{Meaning, Named};
use super::statement::BodyParser;
use super::{Input, lex, offset};
use crate::body::{InstData, InstPlace};
use crate::{Base, Guard, Op, Operand, OperandList, Reg, Span, Type};

/// Far below the limit on operands, so that the full grammar alone has to check it.
const MOST_OPERANDS: usize = 32;

/// Skips spaces and tabs, of which compilers write up to two.
#[inline(always)]
fn gap(mut input: Input<'_>) -> Input<'_> {
    while let [b' ' | b'\t', rest @ ..] = input {
        input = rest;
    }
    input
}

/// Nothing is read for `0f3F800000` unless all eight digits are there.
#[inline]
fn single(digits: &[u8; 8]) -> Option<u32> {
    digits.iter().try_fold(0, |bits, &digit| Some(bits << 4 | char::from(digit).to_digit(16)?))
}

impl<'a> BodyParser<'_, 'a> {
    /// Reads plain instructions and the space around them, up to any other statement.
    pub fn plain_instructions(&mut self, mut input: Input<'a>) -> Input<'a> {
        let text = self.module.text;
        let mut line = self.lines.line_of(offset(text, input));
        loop {
            match input {
                [b'\n', rest @ ..] => (input, line) = (rest, line + 1),
                [b'\t' | b' ' | b'\r', rest @ ..] => input = rest,
                [b'a'..=b'z' | b'@', ..] => {
                    let body = &self.body;
                    let lengths = (body.operands.len(), body.elements.len(), body.mentions.len());
                    let Some(rest) = self.plain_instruction(input, line) else {
                        self.body.operands.truncate(lengths.0);
                        self.body.elements.truncate(lengths.1);
                        self.body.mentions.truncate(lengths.2);
                        break;
                    };
                    input = rest;
                }
                [b'/', b'/', b'\n', rest @ ..] => (input, line) = (rest, line + 1),
                [b'/', b'/', ..] => input = lex::after_comment(input),
                _ => break,
            }
        }
        self.lines.skip_to(offset(text, input), line);
        lex::space(input)
    }

    /// Returns the input straight after the semicolon.
    #[inline(always)]
    fn plain_instruction(&mut self, input: Input<'a>, line: u32) -> Option<Input<'a>> {
        let (at_opcode, guard) = match input {
            [b'@', rest @ ..] => self.plain_guard(rest)?,
            _ => (input, None),
        };
        let (rest, opcode) = self.opcodes.find(at_opcode).filter(|(_, found)| found.is_plain)?;
        let (start, first_mention) = (self.body.operands.len(), self.body.mentions.len());
        let (mut rest, mut defs) = (gap(rest), 0);
        if opcode.op == Op::Bra {
            rest = self.plain_label(rest)?;
        } else {
            if opcode.writes_first {
                rest = gap(self.plain_result(rest)?.strip_prefix(b",")?);
                defs = self.body.mentions.len() - first_mention;
            }
            rest = self.plain_sources(rest, start)?;
        }
        let count = self.body.operands.len() - start;
        if count < opcode.min_operands.into() {
            return None;
        }
        let (text, body) = (self.module.text, &mut self.body);
        if let Some(guard) = guard {
            body.mentions.push(guard.predicate);
        }
        body.insts.push(InstData {
            op: opcode.op,
            spelling: opcode.spelling,
            predicate: guard.map(|guard| guard.predicate),
            is_negated: guard.is_some_and(|guard| guard.negated),
            first_operand: start as u32,
            operand_count: count as u16,
            first_mention: first_mention as u32,
            defs: defs as u16,
            uses: (body.mentions.len() - first_mention - defs) as u16,
        });
        let span = Span { start: offset(text, input), end: offset(text, rest) };
        body.places.push(InstPlace { span, line, loc: self.loc });
        Some(rest)
    }

    #[inline(always)]
    fn plain_guard(&mut self, input: Input<'a>) -> Option<(Input<'a>, Option<Guard>)> {
        let negated = input.starts_with(b"!");
        let (rest, predicate) = self.scopes.numbered_register(&input[usize::from(negated)..])?;
        let is_guard = rest.starts_with(b" ") && self.scopes.registers[predicate].ty == Type::Pred;
        is_guard.then(|| (gap(rest), Some(Guard { predicate, negated })))
    }

    /// The operand of a `bra`, and the semicolon.
    fn plain_label(&mut self, input: Input<'a>) -> Option<Input<'a>> {
        let (rest, name) = lex::bare_name(input).ok().filter(|_| !input.starts_with(b"WARP_SZ"))?;
        let rest = rest.strip_prefix(b";")?;
        let label = self.use_label(name, "undefined label");
        self.body.operands.push(Operand::Label(label));
        Some(rest)
    }

    /// Also counts the register as mentioned.
    #[inline(always)]
    fn plain_register(&mut self, input: Input<'a>) -> Option<(Input<'a>, Reg)> {
        let (rest, reg) = match self.scopes.numbered_register(input) {
            Some(found) => found,
            None => self.named_register(input)?,
        };
        self.body.mentions.push(reg);
        Some((rest, reg))
    }

    /// As inline assembly names them.
    #[inline(never)]
    fn named_register(&mut self, input: Input<'a>) -> Option<(Input<'a>, Reg)> {
        let (rest, name) = lex::bare_name(input).ok().filter(|_| !input.starts_with(b"WARP_SZ"))?;
        match self.scopes.resolve(name)? {
            Meaning::Register(Named { first, vector: 1 }) => Some((rest, first)),
            _ => None,
        }
    }

    #[inline(always)]
    fn plain_result(&mut self, input: Input<'a>) -> Option<Input<'a>> {
        if let [b'{', rest @ ..] = input {
            return self.plain_list(rest);
        }
        let (rest, reg) = self.plain_register(input)?;
        self.body.operands.push(Operand::Reg(reg));
        Some(rest)
    }

    /// The operands up to the semicolon, and that.
    #[inline(always)]
    fn plain_sources(&mut self, mut input: Input<'a>, start: usize) -> Option<Input<'a>> {
        while self.body.operands.len() < start + MOST_OPERANDS {
            match self.plain_source(input)? {
                [b';', rest @ ..] => return Some(rest),
                [b',', rest @ ..] => input = gap(rest),
                _ => break,
            }
        }
        None
    }

    #[inline(always)]
    fn plain_source(&mut self, input: Input<'a>) -> Option<Input<'a>> {
        match input {
            [b'%' | b'a'..=b'z', ..] => {
                let (rest, reg) = self.plain_register(input)?;
                self.body.operands.push(Operand::Reg(reg));
                Some(rest)
            }
            [b'[', rest @ ..] => {
                let (rest, reg) = self.plain_register(rest)?;
                let (rest, bytes) =
                    rest.strip_prefix(b"+").map_or(Some((rest, 0)), plain_integer)?;
                self.body.operands.push(Operand::Address(Base::Reg(reg), bytes));
                rest.strip_prefix(b"]")
            }
            [b'{', rest @ ..] => self.plain_list(rest),
            [b'0', b'f', rest @ ..] => {
                let (digits, rest) = rest.split_first_chunk()?;
                self.body.operands.push(Operand::F32(single(digits)?));
                Some(rest)
            }
            _ => {
                let (rest, value) = plain_integer(input)?;
                self.body.operands.push(Operand::Int(value));
                Some(rest)
            }
        }
    }

    /// Registers, and the brace that closes them.
    fn plain_list(&mut self, mut input: Input<'a>) -> Option<Input<'a>> {
        let start = self.body.elements.len() as u32;
        for len in 1..=MOST_OPERANDS as u32 {
            let (rest, reg) = self.plain_register(gap(input))?;
            self.body.elements.push(Operand::Reg(reg));
            match gap(rest) {
                [b',', rest @ ..] => input = rest,
                rest => {
                    self.body.operands.push(Operand::List(OperandList { start, len }));
                    return rest.strip_prefix(b"}");
                }
            }
        }
        None
    }
}
