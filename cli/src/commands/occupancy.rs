//! `ptxlens occupancy`.

use std::io::Write;

use clap::Args;
use machine::{Arch, BlockShape, Resources};
use ptxlens::report;
use serde::Serialize;

use crate::args::{self, TextOrJson};
use crate::failure::Failure;
use crate::{Status, render};

/// Work out how many blocks and warps fit on one SM
#[derive(Args)]
#[command(
    after_help = "Example:\n  ptxlens occupancy --arch sm_80 --block 256 --registers 40 --shared 4096"
)]
pub struct Occupancy {
    /// The GPU to model
    #[arg(long, value_name = "sm_NN", value_parser = args::architecture)]
    arch: u32,

    /// Threads of a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = args::block_shape)]
    block: BlockShape,

    /// 32-bit registers of a thread
    #[arg(long, default_value_t = 32)]
    registers: u32,

    /// Shared memory of a block
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,

    /// Dynamic shared memory of a block, which is added to --shared
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    dynamic_shared: u32,

    /// Named barriers of a block: the highest number used, plus one
    #[arg(long, default_value_t = 1)]
    barriers: u32,

    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,
}

#[derive(Serialize)]
struct Answer {
    /// The GPU that was modelled.
    arch: String,
    #[serde(flatten)]
    occupancy: report::Occupancy,
}

impl Occupancy {
    pub fn run(self) -> Result<Status, Failure> {
        let arch = Arch::nearest(self.arch);
        let needs = Resources {
            threads: self.block.threads(),
            registers: self.registers,
            shared_bytes: u64::from(self.shared) + u64::from(self.dynamic_shared),
            barriers: self.barriers,
        };
        let occupancy = report::Occupancy::new(arch, needs);
        let mut out = render::stdout();
        if self.format == TextOrJson::Json {
            out.write_json(&Answer { arch: format!("sm_{}", arch.sm), occupancy })?;
        } else {
            if arch.sm != self.arch {
                writeln!(
                    out,
                    "there is no table for sm_{}, so sm_{} stands in",
                    self.arch, arch.sm
                )?;
            }
            let report::Occupancy { blocks_per_sm, warps_per_sm, max_warps_per_sm, .. } = occupancy;
            let limiters = occupancy.limiters.join(" and ");
            match blocks_per_sm {
                0 => writeln!(
                    out,
                    "cannot be launched: a block needs more than an SM has of {limiters}"
                )?,
                _ => writeln!(
                    out,
                    "{} per SM, {warps_per_sm} of {max_warps_per_sm} warps ({}%), limited by {limiters}",
                    render::count(blocks_per_sm as usize, "block"),
                    100 * warps_per_sm / max_warps_per_sm,
                )?,
            }
        }
        out.flush()?;
        Ok(Status::Done)
    }
}
