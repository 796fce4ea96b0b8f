//! Turns reports into what is printed.

pub mod assignment;
mod changes;
pub mod emulation;
pub mod finding;
pub mod graph;
pub mod html;
pub mod json;
pub mod overview;
pub mod registers;
pub mod rewrite;
pub mod sarif;
mod table;
pub mod text;

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Arc;

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use ptxlens::Options;
use ptxlens::internal::Examined;
use ptxlens::report::{Function, Module};

pub const BOLD: Style = Style::new().bold();

/// A function of a module, with its row of the report.
pub struct Analysed<'a, 'e> {
    pub module: &'a Arc<Module>,
    pub examined: &'a Examined<'e>,
    pub row: Function,
}

/// The modules of a file, each with what was kept of its functions.
pub type Condensed<T> = Vec<(Arc<Module>, Vec<T>)>;

/// One format of `analyze`. Functions are condensed in parallel, as soon as each is analysed, and
/// then files are added in order.
pub trait Renderer {
    /// What is kept of one function until its file is done.
    type Kept: Send;

    /// For the functions that `options` find in `ptx`.
    fn condenser(
        ptx: &[u8],
        options: &Options,
    ) -> impl Fn(Analysed<'_, '_>) -> Self::Kept + Send + Sync;
    fn add(&mut self, file: Condensed<Self::Kept>, out: &mut Output) -> io::Result<()>;
    /// `removed` names the functions that only the baseline has.
    fn finish(self, removed: &[&str], out: &mut Output) -> io::Result<()>;
}

/// Standard output. Styles are removed unless it is a terminal that wants them. Once the reader
/// has gone, the rest is dropped quietly, so that the exit status still tells what was found.
pub struct Output(BufWriter<Pipe<Box<dyn Write + Send>>>, Stream);

enum Stream {
    Out,
    Error,
}

pub fn stdout() -> Output {
    Output(BufWriter::new(Pipe(Box::new(anstream::stdout()))), Stream::Out)
}

/// For a report, when standard output carries the PTX.
pub fn stderr() -> Output {
    Output(BufWriter::new(Pipe(Box::new(anstream::stderr()))), Stream::Error)
}

impl Output {
    /// Writes bytes that hold no styles, as they are and without searching them for any.
    pub fn write_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.flush()?;
        match self.1 {
            Stream::Out => Pipe(io::stdout().lock()).write_all(bytes),
            Stream::Error => Pipe(io::stderr().lock()).write_all(bytes),
        }
    }

    pub fn is_terminal(&self) -> bool {
        match self.1 {
            Stream::Out => io::stdout().is_terminal(),
            Stream::Error => io::stderr().is_terminal(),
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

struct Pipe<W>(W);

fn unless_closed(result: io::Result<()>) -> io::Result<()> {
    result.or_else(
        |error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) },
    )
}

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush())
    }
}

/// Users' text without the control characters by which it could drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() && c != '\t';
    if text.contains(is_unsafe) { text.replace(is_unsafe, "\u{fffd}").into() } else { text.into() }
}

/// `1 kernel` or `2 kernels`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Less PTX than this is done before a bar could be read.
const LEAST_BYTES_FOR_PROGRESS: u64 = 16 << 20;

/// A bar on standard error for so many bytes of input. It only shows on a terminal.
pub fn progress(bytes: u64) -> ProgressBar {
    if bytes < LEAST_BYTES_FOR_PROGRESS {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:30} {bytes} of {total_bytes}");
    let bar = ProgressBar::new(bytes).with_style(style.expect("the template is valid"));
    bar.tick();
    bar
}
