//! Judges the prediction of which shared accesses ptxas merges, by reading its machine code.
//!
//! Each access is given a `.loc` of its own line, which nvdisasm then prints beside whatever the
//! access became. Counting instructions would not do, since ptxas also unrolls loops.

use std::collections::BTreeMap;

use ptxlens::report::AccessKind;

use crate::toolkit;

/// Shared loads and stores that could be wider.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    /// Merged, as predicted and to the predicted width.
    pub merged: usize,
    /// Left as written, as predicted.
    pub alone: usize,
    /// Predicted to be wider than they became.
    pub too_wide: usize,
    /// Predicted to be narrower than they became.
    pub too_narrow: usize,
}

impl std::ops::AddAssign for Agreement {
    fn add_assign(&mut self, other: Self) {
        self.merged += other.merged;
        self.alone += other.alone;
        self.too_wide += other.too_wide;
        self.too_narrow += other.too_narrow;
    }
}

/// For PTX that has one instruction to a line and no line table.
pub fn compare(ptx: &str) -> Agreement {
    let report = ptxlens::analyze(ptx, &Default::default()).expect("the PTX is valid");
    let widths = machine_widths(ptx, &report.modules[0].target);
    let rows = || report.functions().flat_map(|function| &function.shared_accesses);
    let groups = rows().filter_map(|row| row.merged.as_deref());
    let group_of: BTreeMap<_, _> =
        groups.flat_map(|group| group.lines.iter().map(move |&line| (line, group))).collect();

    let mut agreement = Agreement::default();
    for row in rows()
        .filter(|row| matches!(row.kind, AccessKind::Load | AccessKind::Store) && row.width < 16)
    {
        let group = group_of.get(&row.line);
        let lines = group.map_or(std::slice::from_ref(&row.line), |group| &group.lines);
        // An access with no instruction of its own was removed, or merged into one counted elsewhere.
        let Some(&actual) = lines.iter().filter_map(|line| widths.get(line)).max() else {
            continue;
        };
        let predicted = group.map_or(row.width, |group| group.width).max(4);
        *match predicted.cmp(&actual) {
            std::cmp::Ordering::Less => &mut agreement.too_narrow,
            std::cmp::Ordering::Greater => &mut agreement.too_wide,
            _ if group.is_some() => &mut agreement.merged,
            _ => &mut agreement.alone,
        } += 1;
    }
    agreement
}

/// The bytes of the widest `LDS` or `STS` that each line became, and at least 4.
fn machine_widths(ptx: &str, target: &str) -> BTreeMap<u32, u32> {
    let located = |(line, number): (&str, u32)| match line.contains("ld.shared")
        || line.contains("st.shared")
    {
        true => format!(".loc 1 {number} 0\n{line}\n.loc 1 1 0\n"),
        false => format!("{line}\n"),
    };
    let text: String = ptx.lines().zip(1..).map(located).collect();
    let folder =
        toolkit::assemble(&(text + ".file 1 \"k.cu\"\n"), &format!("-arch={target} -lineinfo"));

    let (mut widths, mut current) = (BTreeMap::new(), 0);
    for line in toolkit::run(&folder, "nvdisasm", "--print-code --print-line-info k.cubin").lines()
    {
        if let Some((_, number)) = line.split_once("\", line ") {
            current = number.trim().parse().unwrap_or(0);
        }
        let is_shared = |word: &&str| matches!(word.split('.').next(), Some("LDS" | "STS"));
        if let Some(opcode) = line.split_whitespace().find(is_shared) {
            let bytes = if opcode.ends_with(".128") {
                16
            } else if opcode.ends_with(".64") {
                8
            } else {
                4
            };
            let widest = widths.entry(current).or_insert(0);
            *widest = bytes.max(*widest);
        }
    }
    widths
}
