//! The JSON report, written file by file.

use std::io::{self, Write};

use ptxlens::report::{Report, SCHEMA_VERSION};

use super::{Output, Renderer};

#[derive(Default)]
pub struct Json {
    has_begun: bool,
}

fn opening() -> String {
    format!("{{\"schema_version\":{SCHEMA_VERSION},\"modules\":[")
}

impl Renderer for Json {
    /// Each module, serialised.
    type Part = Vec<Vec<u8>>;

    fn prepare(_: &[u8], _: &ptxlens::Options, report: Report) -> Self::Part {
        let serialise =
            |module| serde_json::to_vec(&module).expect("a report has only string keys");
        report.modules.into_iter().map(serialise).collect()
    }

    fn add(&mut self, modules: Self::Part, out: &mut Output) -> io::Result<()> {
        for module in modules {
            let has_begun = std::mem::replace(&mut self.has_begun, true);
            writeln!(out, "{}", if has_begun { ",".to_owned() } else { opening() })?;
            out.write_raw(&module)?;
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
