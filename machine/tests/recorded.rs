//! The cost model against what Nsight Compute measured on real GPUs.

use ptxlens_machine::{SharedOp, wavefronts};

/// Reads `0,4,-,12,...`, where a dash is an inactive lane.
fn parse_lanes(text: &str) -> ([u32; 32], u32) {
    let (mut addresses, mut active) = ([0; 32], 0);
    for (lane, offset) in text.split(',').enumerate().filter(|&(_, offset)| offset != "-") {
        addresses[lane] = offset.parse().unwrap();
        active |= 1 << lane;
    }
    (addresses, active)
}

#[test]
fn every_published_measurement_is_reproduced() {
    let rows: Vec<&str> = include_str!("data/wavefronts.tsv").lines().skip(1).collect();
    assert_eq!(rows.len(), 17);
    for row in rows {
        let fields: Vec<&str> = row.split('\t').collect();
        let op = match fields[0] {
            "ld" => SharedOp::Load,
            "st" => SharedOp::Store,
            "ldmatrix.x4" => SharedOp::Matrix,
            other => panic!("unknown operation {other}"),
        };
        let (addresses, active) = parse_lanes(fields[2]);
        let cost = wavefronts(op, fields[1].parse().unwrap(), &addresses, active);
        assert_eq!(cost.actual, fields[3].parse::<u32>().unwrap(), "{row}");
    }
}
