//! The top level of a module. Function bodies are only delimited here.

use std::borrow::Cow;

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::u32 as decimal;
use nom::combinator::{cut, opt};
use nom::multi::{many_m_n, separated_list1};
use nom::sequence::{preceded, separated_pair, terminated};

use super::declaration::{self, Declared, parameters};
use super::expression::{count, literal};
use super::lex::{self, mark, space};
use super::{Input, Parsed, bad_token, expected, invalid, located, offset, span_between};
use crate::position::LineCounter;
use crate::{
    FuncId, Function, FunctionKind, Linkage, Module, ParseError, Span, Symbol, Target, Tuning,
    limits,
};

pub fn module(text: &[u8]) -> Result<Module<'_>, ParseError> {
    if text.len() > limits::FILE_BYTES {
        return Err(ParseError::new(&[], Span::at(0), "the file is larger than 2 GiB".into()));
    }
    // Editors add the byte-order mark, and NVRTC's buffer ends in a NUL.
    let mut input = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    input = &input[..input
        .iter()
        .rposition(|&b| b != 0 && !b.is_ascii_whitespace())
        .map_or(0, |last| last + 1)];
    let parse = || {
        let (mut rest, module) = header(text, space(input))?;
        let mut outline = Outline { module, lines: LineCounter::starting_at(text, 0, 1) };
        while !rest.is_empty() {
            rest = outline.item(rest)?.0;
        }
        Ok(outline.module)
    };
    parse().map_err(|failure| located(text, failure))
}

fn header<'a>(text: &'a [u8], input: Input<'a>) -> Parsed<'a, Module<'a>> {
    let directive = |input, name, shown| match lex::word(input) {
        Ok((rest, word)) if word == name => Ok(rest),
        _ => Err(expected(input, shown)),
    };
    let rest = directive(input, "version", "`.version`, with which PTX starts")?;
    let (rest, (major, minor)) = separated_pair(decimal::<_, ()>, tag("."), decimal)
        .parse(rest)
        .map_err(|_| expected(rest, "a version such as `8.8`"))?;
    let at = directive(space(rest), "target", "`.target`")?;
    let (rest, options) = separated_list1(mark(b',', "`,`"), lex::name).parse(at)?;
    let target = options.into_iter().find_map(Target::from_name);
    let module = Module {
        text,
        version: [major, minor],
        target: target.ok_or_else(|| expected(at, "an architecture such as `sm_80`"))?,
        address_bits: 32,
        variables: Default::default(),
        functions: Default::default(),
        files: Default::default(),
        symbols: Default::default(),
    };
    Ok((rest, module))
}

/// The strings and semicolon after `.pragma`.
pub fn pragma(input: Input<'_>) -> Parsed<'_, ()> {
    let strings = separated_list1(mark(b',', "`,`"), lex::string);
    preceded(strings, mark(b';', "`;`")).parse(input)
}

/// The number and path after `.file`.
pub fn file(input: Input<'_>) -> Parsed<'_, (u32, Cow<'_, str>)> {
    let stamps = many_m_n(0, 2, preceded(mark(b',', "`,`"), literal));
    let (rest, (number, first, second, _)) =
        (count, lex::string, opt(lex::string), stamps).parse(input)?;
    let mut path = String::from_utf8_lossy(first);
    // LLVM can write the directory and the name apart.
    if let Some(name) = second.map(String::from_utf8_lossy) {
        path = if name.starts_with('/') { name } else { format!("{path}/{name}").into() };
    }
    if path.contains('\\') {
        path = path.replace("\\\\", "\\").into();
    }
    Ok((rest, (number, path)))
}

struct Outline<'a> {
    module: Module<'a>,
    lines: LineCounter<'a>,
}

impl<'a> Outline<'a> {
    fn item(&mut self, input: Input<'a>) -> Parsed<'a, ()> {
        let (rest, first) = lex::word(input)?;
        let linkage = declaration::linkage(first);
        let (rest, word) = if linkage.is_some() { lex::word(rest)? } else { (rest, first) };
        let linkage = linkage.unwrap_or_default();
        match word {
            "entry" => self.function(input, rest, FunctionKind::Kernel, linkage),
            "func" => self.function(input, rest, FunctionKind::Device, linkage),
            "pragma" => pragma(rest),
            "alias" => self.alias(rest),
            "address_size" => match count(rest)? {
                (rest, bits @ (32 | 64)) => {
                    self.module.address_bits = bits;
                    Ok((rest, ()))
                }
                _ => Err(expected(rest, "32 or 64")),
            },
            "file" => {
                let (rest, (number, path)) = file(rest)?;
                self.module.files.insert(number, path);
                Ok((rest, ()))
            }
            "section" => match lex::word(rest)?.0 {
                braces @ [b'{', ..] => Ok((space(lex::after_braces(braces)?.0), ())),
                other => Err(expected(other, "`{`")),
            },
            "version" => Err(invalid(input, "a second module starts here; give each its own file")),
            _ if declaration::starts_declaration(first) => self.variables(input),
            _ => Err(bad_token(input, "unknown directive")),
        }
    }

    fn variables(&mut self, input: Input<'a>) -> Parsed<'a, ()> {
        let module = &mut self.module;
        let resolve = |name: &str| module.symbols.get(name.as_bytes()).copied();
        let (rest, declared) = declaration::declaration(module.text, input, &resolve)?;
        for item in declared {
            let Declared::Variable(variable) = item else {
                return Err(invalid(input, "registers can be declared only inside a function"));
            };
            let name = variable.name.as_bytes();
            match module.symbols.get(name) {
                None => {
                    _ = module
                        .symbols
                        .insert(name, Symbol::Variable(module.variables.push(variable)))
                }
                Some(Symbol::Variable(_)) if variable.linkage == Linkage::Extern => {}
                Some(&Symbol::Variable(id)) if module.variables[id].linkage == Linkage::Extern => {
                    module.variables[id] = variable;
                }
                Some(_) => return Err(bad_token(name, "second definition of")),
            }
        }
        Ok((rest, ()))
    }

    fn alias(&mut self, input: Input<'a>) -> Parsed<'a, ()> {
        let function = |input| self.declared_function(input);
        let names = separated_pair(function, mark(b',', "`,`"), function);
        let (rest, (alias, target)) = terminated(names, mark(b';', "`;`")).parse(input)?;
        self.module.functions[alias].alias_of = Some(target);
        Ok((rest, ()))
    }

    fn declared_function(&self, input: Input<'a>) -> Parsed<'a, FuncId> {
        let (rest, name) = lex::name(input)?;
        match self.module.symbols.get(name.as_bytes()) {
            Some(&Symbol::Function(id)) => Ok((rest, id)),
            _ => Err(bad_token(input, "undefined function")),
        }
    }

    fn function(
        &mut self,
        start: Input<'a>,
        mut signature: Input<'a>,
        kind: FunctionKind,
        linkage: Linkage,
    ) -> Parsed<'a, ()> {
        let text = self.module.text;
        if let Ok((rest, "attribute")) = lex::word(signature) {
            signature = declaration::attribute_arguments(rest)?.0;
        }
        let (at_name, _) = parameters(text, signature)?;
        let (rest, name) = lex::name(at_name)?;
        let (rest, tuning) = tuning(text, parameters(text, rest)?.0)?;
        let (after, body) = match rest {
            [b'{', ..] => {
                let (after, ()) = lex::after_braces(rest)?;
                (after, Some(Span { start: offset(text, rest), end: offset(text, after) }))
            }
            [b';', after @ ..] => (after, None),
            _ => return Err(expected(rest, "`{` or `;`")),
        };
        let name_start = offset(text, at_name);
        let function = Function {
            name,
            kind,
            linkage,
            tuning,
            line: self.lines.line_of(name_start),
            name_span: Span { start: name_start, end: name_start + name.len() as u32 },
            span: Span { start: offset(text, start), end: offset(text, after) },
            body,
            alias_of: None,
            signature_start: offset(text, signature),
        };
        let module = &mut self.module;
        match module.symbols.get(name.as_bytes()) {
            None => {
                let id = module.functions.push(function);
                module.symbols.insert(name.as_bytes(), Symbol::Function(id));
            }
            Some(Symbol::Function(_)) if body.is_none() => {}
            Some(&Symbol::Function(id)) if module.functions[id].body.is_none() => {
                module.functions[id] = function;
            }
            Some(_) => return Err(bad_token(at_name, "second definition of")),
        }
        Ok((space(after), ()))
    }
}

/// The directives between a function's parameters and its body.
pub fn tuning<'a>(text: &[u8], mut input: Input<'a>) -> Parsed<'a, Tuning> {
    let mut tuning = Tuning::default();
    while let Ok((rest, word)) = lex::word(input) {
        let numbers = || separated_list1(mark(b',', "`,`"), cut(count)).parse(rest);
        let extents =
            |numbers: &[u32]| Some([0, 1, 2].map(|i| numbers.get(i).copied().unwrap_or(1)));
        input = match word {
            "pragma" => pragma(rest)?.0,
            "noreturn" | "explicitcluster" | "blocksareclusters" => rest,
            "reqnctapercluster"
            | "maxclusterrank"
            | "maxnctapersm"
            | "abi_preserve"
            | "abi_preserve_control" => numbers()?.0,
            "maxntid" | "reqntid" | "minnctapersm" | "maxnreg" => {
                let (after, numbers) = numbers()?;
                match word {
                    "maxntid" => {
                        tuning.max_threads = extents(&numbers);
                        tuning.max_threads_span = Some(span_between(text, input, after));
                    }
                    "reqntid" => tuning.required_threads = extents(&numbers),
                    "minnctapersm" => tuning.min_blocks_per_sm = Some(numbers[0]),
                    _ => tuning.max_registers = Some(numbers[0]),
                }
                after
            }
            _ => return Err(bad_token(input, "unknown directive")),
        };
    }
    Ok((input, tuning))
}
