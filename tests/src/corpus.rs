//! The kernels of `corpus/`, with what their first lines say. `corpus/README.md` lists the keys.

use std::fs;
use std::path::{Path, PathBuf};

use emulator::{BlockHint, Inputs, Launch, Program, Value};
use machine::BlockShape;

pub const TARGETS: [u32; 3] = [70, 80, 90];
/// The block that a case's small launch runs.
pub const CTAID: [u32; 3] = [1, 2, 0];
/// Which parameter is `n`, in the kernels that have it.
pub const N_PARAMETER: usize = 2;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus")
}

/// One kernel of the corpus.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub block: BlockShape,
    pub n: Option<u32>,
    pub dynamic_shared: u32,
    pub min_sm: u32,
    header: String,
}

/// Every case, in order of name.
pub fn cases() -> Vec<Case> {
    let entries = fs::read_dir(root().join("src")).expect("the corpus is in the repository");
    let name = |entry: std::io::Result<fs::DirEntry>| {
        Some(entry.ok()?.file_name().to_str()?.strip_suffix(".cu")?.to_owned())
    };
    let mut names: Vec<_> = entries.filter_map(name).collect();
    names.sort();
    names.iter().map(|name| Case::named(name)).collect()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn lookup<'h>(header: &'h str, key: &str) -> Option<&'h str> {
    let entries = header.split(';').filter_map(|entry| entry.trim().split_once(' '));
    entries.into_iter().find(|(name, _)| *name == key).map(|(_, value)| value)
}

impl Case {
    pub fn named(name: &str) -> Self {
        Self::from_source(name, &read(&root().join(format!("src/{name}.cu"))))
    }

    /// The case whose CUDA source is `source`.
    pub fn from_source(name: &str, source: &str) -> Self {
        let header = source.lines().next().and_then(|line| line.strip_prefix("//!"));
        let header = header.expect("a case starts with `//!`");
        let number = |text: &str| text.parse::<u32>().expect("the header has whole numbers");
        let mut extents = [1; 3];
        let block = lookup(header, "block").expect("the header gives a block");
        extents.iter_mut().zip(block.split(',')).for_each(|(extent, text)| *extent = number(text));
        Self {
            name: name.into(),
            block: BlockShape::new(extents).expect("the block can be launched"),
            n: lookup(header, "n").map(number),
            dynamic_shared: lookup(header, "dynamic").map_or(0, number),
            min_sm: lookup(header, "min-sm").map_or(TARGETS[0], number),
            header: header.into(),
        }
    }

    /// The value of any key of the first line, such as `rewrite` or `twin`.
    pub fn get(&self, key: &str) -> Option<&str> {
        lookup(&self.header, key)
    }

    /// Whether its planted fault leaves its results undefined.
    pub fn is_faulty(&self) -> bool {
        matches!(
            self.get("finding"),
            Some("divergent-barrier" | "warp-mask" | "misaligned-access" | "wrong-address-space")
        )
    }

    /// The targets that it is compiled for.
    pub fn targets(&self) -> impl Iterator<Item = u32> {
        TARGETS.into_iter().filter(|&sm| sm >= self.min_sm)
    }

    pub fn path(&self, sm: u32) -> PathBuf {
        root().join(format!("sm_{sm}/{}.ptx", self.name))
    }

    pub fn ptx(&self, sm: u32) -> String {
        read(&self.path(sm))
    }

    /// Its PTX for sm_80, or for the oldest target that can run it if that is newer.
    pub fn default_ptx(&self) -> String {
        self.ptx(self.min_sm.max(80))
    }

    /// The text of `expected/NAME.json`, if it has one.
    pub fn expected(&self) -> Option<String> {
        fs::read_to_string(root().join(format!("expected/{}.json", self.name))).ok()
    }

    /// The small launch, with seeded data.
    pub fn launch(&self, program: &Program) -> Launch {
        let mut launch = Launch::new(program, self.block);
        launch.set_ctaid(CTAID);
        launch.dynamic_shared = self.dynamic_shared;
        if let Some(n) = self.n {
            launch
                .set_parameter(program, N_PARAMETER, &Value::Int(n.into()))
                .expect("`n` is an int");
        }
        launch
    }

    /// The small launch, as what a search or a comparison must keep fixed.
    pub fn inputs(&self) -> Inputs {
        Inputs {
            block: BlockHint::Given(self.block),
            dynamic_shared: Some(self.dynamic_shared),
            parameters: self.n.map(|n| (N_PARAMETER, Value::Int(n.into()))).into_iter().collect(),
            ctaid: Some(CTAID),
            tries: 4,
            ..Inputs::default()
        }
    }
}
