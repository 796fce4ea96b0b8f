//! The shared arrays of a kernel.

use emulator::Random;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    Kernel,
    Module,
    Dynamic,
}

/// A matrix, whose shape the PTX does not show.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub home: Home,
    pub index: usize,
    pub rows: u32,
    pub pitch_bytes: u32,
    /// The width of most accesses. None is wider than the alignment.
    pub element_bytes: u32,
    pub alignment: u32,
}

impl Array {
    pub fn some(random: &mut Random) -> Vec<Self> {
        let count = random.pick(&[1, 1, 2, 2, 3]);
        let one = |index| {
            let home = random.pick(&[Home::Kernel, Home::Kernel, Home::Module, Home::Dynamic]);
            let element_bytes = random.pick(&[4, 4, 4, 4, 2, 8, 16]);
            let (rows, pitch_bytes) = random.pick(&[
                (32, 128),
                (32, 128),
                (32, 64),
                (16, 256),
                (64, 32),
                (24, 128),
                (33, 96),
                (32, 144),
            ]);
            // All dynamic arrays are one, so only the first can be.
            let home = if index > 0 && home == Home::Dynamic { Home::Kernel } else { home };
            let alignment = random.pick(&[4, 4, 16]).max(element_bytes);
            Self { home, index, rows, pitch_bytes, element_bytes, alignment }
        };
        (0..count).map(one).collect()
    }

    pub fn bytes(&self) -> u32 {
        self.rows * self.pitch_bytes
    }

    pub fn name(&self) -> String {
        format!("tile{}", self.index)
    }

    pub fn declaration(&self) -> String {
        let (name, alignment) = (self.name(), self.alignment);
        match self.home {
            Home::Dynamic => format!(".extern .shared .align {alignment} .b8 {name}[];"),
            _ => format!(".shared .align {alignment} .b8 {name}[{}];", self.bytes()),
        }
    }
}
