//! Embeds the corpus, so that the binary is all that the machine with the GPU needs.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../corpus");
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("../corpus");
    let mut entries = String::new();
    for directory in ["src", "sm_70", "sm_80", "sm_90"] {
        for file in fs::read_dir(corpus.join(directory))? {
            let file = file?;
            let name = format!("{directory}/{}", file.file_name().display());
            let _ = writeln!(entries, "({name:?}, include_str!({:?})),", file.path());
        }
    }
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&out).join("corpus.rs"), format!("&[{entries}]"))
}
