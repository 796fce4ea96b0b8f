//! Files that stand for the memory behind pointer parameters.

use std::path::PathBuf;

use emulator::{Launch, Region, Run, Value};

use crate::failure::Failure;
use crate::input::Input;

/// A stray store far from the start would otherwise make a file of many gigabytes.
const MAX_OUTPUT_BYTES: u64 = 1 << 30;

/// `INDEX=FILE`.
#[derive(Clone, Debug)]
pub struct BufferFile {
    pub index: usize,
    pub path: PathBuf,
}

impl BufferFile {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let parts = text.split_once('=').filter(|(_, path)| !path.is_empty());
        parts
            .and_then(|(index, path)| Some(Self { index: index.parse().ok()?, path: path.into() }))
            .ok_or("expected a parameter's index and a file, such as 1=data.bin")
    }

    pub fn read(&self) -> Result<Value, Failure> {
        Ok(Value::Buffer(Input::open(&self.path)?.text().into()))
    }

    /// The buffer as it was given, with what the run stored, and zeros in any gap between.
    pub fn contents(&self, launch: &Launch, run: &Run<'_>) -> Result<Vec<u8>, Failure> {
        let region = Region::of_parameter(self.index);
        let given = launch.buffers.iter().find(|buffer| buffer.address == region.address());
        let mut bytes = given.map(|buffer| buffer.bytes.to_vec()).unwrap_or_default();
        let written = run.memory.written_ranges().into_iter();
        for range in written.filter(|range| Region::holding(*range.start()) == Some(region)) {
            let (start, length) = (*range.start(), range.end() - range.start() + 1);
            let limit = MAX_OUTPUT_BYTES.max(bytes.len() as u64);
            let offset = start.checked_sub(region.address()).filter(|at| at + length <= limit);
            let Some((offset, length)) = offset.map(|at| (at as usize, length as usize)) else {
                return Err(Failure::Message(format!(
                    "the kernel stored at byte {} of parameter {}, which {} cannot hold",
                    start.wrapping_sub(region.address()) as i64,
                    self.index,
                    self.path.display()
                )));
            };
            bytes.resize(bytes.len().max(offset + length), 0);
            bytes[offset..offset + length].copy_from_slice(&run.memory.read(start, length));
        }
        Ok(bytes)
    }
}
