//! Finds PTX files.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Error;

/// The path itself, or for a directory the `.ptx` files under it, sorted.
pub fn ptx_files(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let file = entry.map_err(|error| Error::io(path, error.into()))?.into_path();
        if file.extension().is_some_and(|extension| extension == "ptx") && !file.is_dir() {
            files.push(file);
        }
    }
    Ok(files)
}
