//! The JSON report, written file by file.

use std::io::{self, Write};

use ptxlens::report::{Function, Module, Report, SCHEMA_VERSION};
use rayon::prelude::*;

use super::{Output, Renderer};

#[derive(Default)]
pub struct Json {
    has_begun: bool,
}

/// A module in pieces, so that its functions can be serialised in parallel and freed one by one.
pub struct Serialised {
    /// Up to the bracket that opens the functions, which are the last field.
    head: Vec<u8>,
    /// Each but the first starts with its comma.
    functions: Vec<Box<[u8]>>,
}

impl Serialised {
    fn new(mut module: Module) -> Self {
        const ONLY_STRING_KEYS: &str = "a report has only string keys";
        let serialise = |buffer: &mut Vec<u8>, (index, function): (usize, Function)| {
            buffer.clear();
            buffer.extend((index > 0).then_some(b','));
            serde_json::to_writer(&mut *buffer, &function).expect(ONLY_STRING_KEYS);
            buffer.as_slice().into()
        };
        let functions = std::mem::take(&mut module.functions).into_par_iter().enumerate();
        let mut head = serde_json::to_vec(&module).expect(ONLY_STRING_KEYS);
        head.truncate(head.len() - "]}".len());
        Self { head, functions: functions.map_init(Vec::new, serialise).collect() }
    }
}

fn opening() -> String {
    format!("{{\"schema_version\":{SCHEMA_VERSION},\"modules\":[")
}

impl Renderer for Json {
    type Part = Vec<Serialised>;

    fn prepare(_: &[u8], _: &ptxlens::Options, report: Report) -> Self::Part {
        report.modules.into_iter().map(Serialised::new).collect()
    }

    fn add(&mut self, modules: Self::Part, out: &mut Output) -> io::Result<()> {
        for Serialised { head, functions } in modules {
            let has_begun = std::mem::replace(&mut self.has_begun, true);
            writeln!(out, "{}", if has_begun { ",".to_owned() } else { opening() })?;
            out.write_raw(&head)?;
            functions.into_iter().try_for_each(|function| out.write_raw(&function))?;
            write!(out, "]}}")?;
        }
        Ok(())
    }

    fn finish(self, removed: &[&str], out: &mut Output) -> io::Result<()> {
        write!(out, "{}]", if self.has_begun { "\n".to_owned() } else { opening() })?;
        if !removed.is_empty() {
            write!(out, ",\"removed\":{}", serde_json::to_string(removed)?)?;
        }
        writeln!(out, "}}")
    }
}
