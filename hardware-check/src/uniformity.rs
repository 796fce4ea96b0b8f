//! Whether the lanes of a warp get one value from sources that NVIDIA does not call uniform.
//!
//! Seeing no difference proves nothing, so the analyses treat all of these as divergent and no
//! result here contradicts them. Only the two controls can fail.

use std::collections::BTreeSet;

use machine::WARP_SIZE;

use crate::driver::{Argument, Gpu, Launch};
use crate::{Result, Section};

const BLOCKS: u32 = 64;
const THREADS: u32 = 256;
const ROUNDS: u32 = 64;

struct Source {
    name: &'static str,
    /// Sets `%value`. Every thread keeps adding to the words `[%word]` and `[word]`.
    ptx: &'static str,
    oldest_sm: u32,
    /// Set for a control, whose answer is documented.
    must_differ: Option<bool>,
}

const fn source(name: &'static str, ptx: &'static str) -> Source {
    Source { name, ptx, oldest_sm: 70, must_differ: None }
}

const SOURCES: [Source; 10] = [
    Source { must_differ: Some(false), ..source("%ctaid (control)", "mov.u32 %value, %ctaid.x;") },
    Source {
        must_differ: Some(true),
        ..source("atom.add (control)", "atom.global.add.u32 %value, [%word], 1;")
    },
    source("%clock", "mov.u32 %value, %clock;"),
    source("%clock64", "mov.u64 %wide, %clock64; cvt.u32.u64 %value, %wide;"),
    source("%globaltimer", "mov.u64 %wide, %globaltimer; cvt.u32.u64 %value, %wide;"),
    source("ld.volatile.shared", "ld.volatile.shared.u32 %value, [word];"),
    source("ld.volatile.global", "ld.volatile.global.u32 %value, [%word];"),
    source("ld.relaxed.gpu", "ld.relaxed.gpu.global.u32 %value, [%word];"),
    source("ld.acquire.gpu", "ld.acquire.gpu.global.u32 %value, [%word];"),
    Source {
        oldest_sm: 80,
        ..source(
            "mbarrier.arrive",
            "@%first mbarrier.init.shared.b64 [barrier], 1000;
            bar.sync 0;
            mbarrier.arrive.noComplete.shared.b64 %wide, [barrier], 1;
            mbarrier.pending_count.b64 %value, %wide;
            bar.sync 0;
            @%first mbarrier.inval.shared.b64 [barrier];",
        )
    },
];

pub fn check(gpu: &Gpu) -> Result<Section> {
    let header = ["source", "warp reads", "distinct values", "reads whose lanes differ"];
    let mut section = Section::new("Uniformity, as observed", &header);
    let sm = gpu.sm()?;
    for source in SOURCES.iter().filter(|source| source.oldest_sm <= sm) {
        let (out, word) = (gpu.zeros((BLOCKS * THREADS * ROUNDS * 4) as usize)?, gpu.zeros(4)?);
        let launch = Launch { grid: [BLOCKS, 1, 1], ..Launch::one_block(THREADS) };
        let arguments = [Argument::Buffer(&out), Argument::Buffer(&word)];
        gpu.load(&kernel(source), "read")?.run(launch, &arguments)?;

        let values = out.download_words()?;
        let reads = values.chunks(WARP_SIZE);
        let differing = reads.clone().filter(|lanes| lanes.iter().any(|v| *v != lanes[0])).count();
        let distinct = values.iter().collect::<BTreeSet<_>>().len();
        section.row(&[&source.name, &reads.len(), &distinct, &differing]);
        if source.must_differ.is_some_and(|must| must != (differing > 0)) {
            section.disagree(format!("{}: lanes differed in {differing} reads", source.name));
        }
    }
    Ok(section)
}

fn kernel(source: &Source) -> String {
    let Source { ptx, oldest_sm, .. } = source;
    let round_bytes = BLOCKS * THREADS * 4;
    format!(
        ".version 7.8
        .target sm_{oldest_sm}
        .address_size 64
        .visible .entry read(.param .u64 out, .param .u64 counter)
        {{
        .shared .align 4 .b32 word;
        .shared .align 8 .b64 barrier;
        .reg .pred %first, %more;
        .reg .b32 %thread, %block, %round, %value;
        .reg .b64 %out, %word, %wide;
        ld.param.u64 %out, [out];
        ld.param.u64 %word, [counter];
        cvta.to.global.u64 %out, %out;
        cvta.to.global.u64 %word, %word;
        mov.u32 %thread, %tid.x;
        setp.eq.u32 %first, %thread, 0;
        mov.u32 %block, %ctaid.x;
        mad.lo.u32 %thread, %block, {THREADS}, %thread;
        mad.wide.u32 %out, %thread, 4, %out;
        mov.u32 %round, 0;
        NEXT_ROUND:
        red.global.add.u32 [%word], 1;
        red.shared.add.u32 [word], 1;
        bar.warp.sync 0xffffffff;
        {ptx}
        st.global.u32 [%out], %value;
        add.u64 %out, %out, {round_bytes};
        add.u32 %round, %round, 1;
        setp.lt.u32 %more, %round, {ROUNDS};
        @%more bra NEXT_ROUND;
        ret;
        }}\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs ptxas and nvdisasm on PATH"]
    fn every_kernel_assembles_and_records_its_value() {
        for source in &SOURCES {
            let sass = crate::assemble::sass(&kernel(source));
            assert!(sass.iter().any(|line| line.contains("STG")), "{}", source.name);
        }
    }
}
