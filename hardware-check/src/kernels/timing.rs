//! Speed: each kernel as compiled, as rewritten, and as padded in its source.

use std::time::Duration;

use super::ENTRY;
use super::subject::{self, FullSize, Hint, Subject};
use crate::driver::{Buffer, Gpu, Kernel};
use crate::{Result, Section};

/// The size of `out` and of `in`. Full-size launches stay within it.
const BUFFER_BYTES: usize = 256 << 20;
/// The versions take turns this often, so that a drifting clock affects them alike.
const ROUNDS: usize = 15;
/// A turn repeats the launch for about this long.
const TURN: Duration = Duration::from_millis(10);

const VERSIONS: [&str; 4] = ["original", "rewritten", "pinned", "source-padded"];

struct Bench<'gpu> {
    gpu: &'gpu Gpu,
    input: Buffer<'gpu>,
    output: Buffer<'gpu>,
    section: Section,
}

pub fn check(gpu: &Gpu, seed: u64) -> Result<Section> {
    let header = [&["kernel"], &VERSIONS[..], &["spread"]].concat();
    let section = Section::new("Time: median microseconds a launch (speed-up)", &header);
    let input = gpu.upload(&subject::data(seed, BUFFER_BYTES))?;
    let mut bench = Bench { gpu, input, output: gpu.zeros(BUFFER_BYTES)?, section };

    let subjects = subject::corpus(gpu.sm()?);
    let is_twin = |name: &String| subjects.iter().any(|other| other.twin.as_ref() == Some(name));
    for subject in subjects.iter().filter(|subject| !is_twin(&subject.name)) {
        let Some(size) = subject.full_size else { continue };
        let twin = subjects.iter().find(|other| subject.twin.as_ref() == Some(&other.name));
        bench.subject(subject, size, twin).map_err(|error| error.in_kernel(&subject.name))?;
    }
    Ok(bench.section)
}

impl Bench<'_> {
    fn subject(&mut self, subject: &Subject, size: FullSize, twin: Option<&Subject>) -> Result<()> {
        let (rewritten, pinned) = (subject.rewrite(Hint::Block)?, subject.rewrite(Hint::Pinned)?);
        let twin = twin.map(|twin| twin.ptx.clone());
        let texts = [Some(subject.ptx.clone()), rewritten, pinned, twin];
        let mut kernels = Vec::new();
        for (version, ptx) in texts.iter().enumerate() {
            if let Some(ptx) = ptx {
                kernels.push((version, self.gpu.load(ptx, ENTRY)?));
            }
        }
        if kernels.len() == 1 {
            return Ok(());
        }

        let time = |kernel: &Kernel, launches| {
            let arguments = subject::arguments(kernel, &self.output, &self.input, size.n);
            kernel.time(subject.launch(size.grid, subject.block), &arguments, launches)
        };
        let mut original_output = None;
        for (version, kernel) in &kernels {
            self.output.clear()?;
            time(kernel, 1)?;
            let output = self.output.download()?;
            if original_output.as_ref().is_some_and(|original| *original != output) {
                let (name, version) = (&subject.name, VERSIONS[*version]);
                self.section.disagree(format!("{name}, {version}: the result differs"));
            }
            original_output.get_or_insert(output);
        }

        let launches = TURN.div_duration_f64(time(&kernels[0].1, 3)?).clamp(1.0, 1000.0) as u32;
        let mut samples = <[Vec<Duration>; VERSIONS.len()]>::default();
        for _ in 0..ROUNDS {
            for (version, kernel) in &kernels {
                samples[*version].push(time(kernel, launches)?);
            }
        }
        let [original, rewritten, pinned, padded, spread] = cells(samples);
        self.section.row(&[&subject.name, &original, &rewritten, &pinned, &padded, &spread]);
        Ok(())
    }
}

/// Each version's median, and then the widest interquartile range of any as a share of its median.
fn cells(mut samples: [Vec<Duration>; VERSIONS.len()]) -> [String; VERSIONS.len() + 1] {
    samples.iter_mut().for_each(|times| times.sort());
    let quartile = |version: usize, quarters: usize| {
        let times = &samples[version];
        Some(times.get(times.len() * quarters / 4)?.as_secs_f64() * 1e6)
    };
    let spread = |version| {
        Some((quartile(version, 3)? - quartile(version, 1)?) / quartile(version, 2)? * 100.0)
    };
    std::array::from_fn(|column| {
        if column == VERSIONS.len() {
            return format!("{:.1}%", (0..column).filter_map(spread).fold(0.0, f64::max));
        }
        match (quartile(0, 2), quartile(column, 2)) {
            (Some(original), _) if column == 0 => format!("{original:.1}"),
            (Some(original), Some(median)) => format!("{median:.1} ({:.2}x)", original / median),
            _ => "-".into(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_has_medians_speed_ups_and_the_widest_spread() {
        let times = |micros: &[u64]| micros.iter().copied().map(Duration::from_micros).collect();
        let samples =
            [times(&[900, 100, 99, 101, 98]), times(&[50, 45, 55, 40, 60]), vec![], times(&[200])];
        assert_eq!(cells(samples), ["100.0", "50.0 (2.00x)", "-", "200.0 (0.50x)", "20.0%"]);
    }
}
