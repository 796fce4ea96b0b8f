//! ptxlens as a step of a build script.

pub(crate) mod digest;
pub(crate) mod treat;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use self::digest::{digest, one_line};
use self::treat::treat;
use crate::report::Report;
use crate::rewrite::Pass;
use crate::{Config, Error, LaunchOptions, Options, Selector, files};

/// Analyses PTX files from `build.rs`, and can rewrite them in place.
///
/// ```no_run
/// // After the step that wrote *.ptx into OUT_DIR:
/// ptxlens::Build::out_dir()
///     .block("transpose*", [32, 8, 1])
///     .rewrite(true)
///     .deny("error")
///     .run()?;
/// # Ok::<(), ptxlens::Error>(())
/// ```
///
/// Findings become a few `cargo:warning` lines. A file is only written when its bytes change, and
/// rewriting it again changes nothing, so the step is safe after tools that skip nvcc on a rerun.
///
/// The nearest `ptxlens.toml` at or above the package is read, and these methods win over it. If
/// there is one, cargo is told to rerun the script when it changes. Cargo then stops watching the
/// rest of the package, so the script must name its CUDA sources with `cargo:rerun-if-changed`, as
/// cudaforge, bindgen_cuda and cuda_builder do.
#[derive(Clone, Debug, Default)]
#[must_use = "nothing happens until `run`"]
pub struct Build {
    searches_out_dir: bool,
    paths: Vec<PathBuf>,
    config: Option<PathBuf>,
    launches: Vec<(String, LaunchOptions)>,
    arch: Option<u32>,
    rewrite: Option<bool>,
    passes: Option<Vec<Pass>>,
    pin_block: Option<bool>,
    allowed: Vec<String>,
    denied: Vec<String>,
    strict: bool,
}

/// What [`Build::run`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Built {
    /// Of the files as they are now.
    pub report: Report,
    /// The files that this run changed.
    pub rewritten: Vec<PathBuf>,
    /// The files that could not be read as PTX, and were left as they are.
    pub skipped: Vec<PathBuf>,
}

impl Build {
    /// Starts with no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts with the `.ptx` files under cargo's `OUT_DIR`.
    pub fn out_dir() -> Self {
        Self { searches_out_dir: true, ..Self::new() }
    }

    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().to_owned());
        self
    }

    /// Adds the `.ptx` files under a directory.
    pub fn dir(self, path: impl AsRef<Path>) -> Self {
        self.file(path)
    }

    /// Reads this file instead of the nearest `ptxlens.toml`.
    pub fn config(mut self, path: impl AsRef<Path>) -> Self {
        self.config = Some(path.as_ref().to_owned());
        self
    }

    /// The block shape of the kernels that match a glob. See [`Options::launch`].
    pub fn block(self, kernels: &str, shape: [u32; 3]) -> Self {
        self.launch(kernels, LaunchOptions::new().block(shape))
    }

    /// See [`Options::launch`].
    pub fn launch(mut self, kernels: &str, launch: LaunchOptions) -> Self {
        self.launches.push((kernels.to_owned(), launch));
        self
    }

    /// See [`Options::arch`].
    pub fn arch(mut self, sm: u32) -> Self {
        self.arch = Some(sm);
        self
    }

    /// Whether to rewrite the files in place. Findings are then those that remain.
    pub fn rewrite(mut self, rewrite: bool) -> Self {
        self.rewrite = Some(rewrite);
        self
    }

    /// See [`Options::passes`].
    pub fn passes(mut self, passes: impl IntoIterator<Item = Pass>) -> Self {
        self.passes = Some(passes.into_iter().collect());
        self
    }

    /// See [`Options::pin_block`].
    pub fn pin_block(mut self, pin: bool) -> Self {
        self.pin_block = Some(pin);
        self
    }

    /// Leaves out a [`Rule`](crate::Rule), a rule by its name, `"warning"` or `"error"`.
    pub fn allow(mut self, findings: impl Display) -> Self {
        self.allowed.push(findings.to_string());
        self
    }

    /// Fails the build on a [`Rule`](crate::Rule), a rule by its name, `"warning"` or `"error"`.
    pub fn deny(mut self, findings: impl Display) -> Self {
        self.denied.push(findings.to_string());
        self
    }

    /// Whether PTX that cannot be read, or finding none at all, fails the build. By default it is a
    /// warning, so that a newer compiler does not break the build.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    /// Does the work, and prints cargo's directives.
    pub fn run(&self) -> Result<Built, Error> {
        let config = self.settings()?;
        if let Some(path) = &config.path {
            println!("cargo:rerun-if-changed={}", one_line(&path.to_string_lossy()));
        }
        let files = self.files()?;
        if files.is_empty() {
            self.tolerate(
                "found no .ptx file; this step goes after the one that compiles the kernels",
            )?;
        }
        let mut built = Built::default();
        for path in files {
            match treat(&path, &config) {
                Ok(treated) => {
                    built.report.modules.extend(treated.report.modules);
                    built.rewritten.extend(treated.rewritten.map(|_| path));
                }
                Err(error @ (Error::Syntax(_) | Error::Rewrite(_))) => {
                    self.tolerate(&format!(
                        "{}; the file is left as it is",
                        error.in_file(&path.to_string_lossy())
                    ))?;
                    built.skipped.push(path);
                }
                Err(error) => return Err(error),
            }
        }
        digest(&built.report).iter().for_each(|line| warn(line));
        match built.report.findings().filter(|found| found.denied).count() {
            0 => Ok(built),
            1 => Err(Error::Denied("a finding of ptxlens is denied; see the warning".to_owned())),
            count => Err(Error::Denied(format!(
                "{count} findings of ptxlens are denied; see the warnings"
            ))),
        }
    }

    fn tolerate(&self, problem: &str) -> Result<(), Error> {
        if self.strict {
            return Err(Error::Denied(one_line(problem)));
        }
        warn(problem);
        Ok(())
    }

    fn files(&self) -> Result<Vec<PathBuf>, Error> {
        let missing = || {
            Error::Option("OUT_DIR is not set; `Build::out_dir` is for build scripts".to_owned())
        };
        let out_dir = self
            .searches_out_dir
            .then(|| std::env::var_os("OUT_DIR").ok_or_else(missing))
            .transpose()?;
        let mut found = Vec::new();
        for path in out_dir.iter().map(Path::new).chain(self.paths.iter().map(PathBuf::as_path)) {
            found.extend(files::ptx_files(path)?);
        }
        found.sort();
        found.dedup();
        Ok(found)
    }

    fn settings(&self) -> Result<Config, Error> {
        let mut config = match (&self.config, std::env::var_os("CARGO_MANIFEST_DIR")) {
            (Some(path), _) => Config::load(path)?,
            (None, Some(package)) => Config::find(package)?,
            (None, None) => Config::default(),
        };
        let launch = |options: Options, (kernels, launch): &(String, LaunchOptions)| {
            options.launch(kernels, launch.clone())
        };
        let mut options = self.launches.iter().fold(config.options, launch);
        options = self.arch.into_iter().fold(options, Options::arch);
        options = self.passes.clone().into_iter().fold(options, Options::passes);
        config.options = self.pin_block.into_iter().fold(options, Options::pin_block);
        config.rewrite = self.rewrite.or(config.rewrite);
        for name in &self.allowed {
            config.policy = config.policy.allow(name.parse::<Selector>()?);
        }
        for name in &self.denied {
            config.policy = config.policy.deny(name.parse::<Selector>()?);
        }
        Ok(config)
    }
}

fn warn(message: &str) {
    println!("cargo:warning=ptxlens: {}", one_line(message));
}
