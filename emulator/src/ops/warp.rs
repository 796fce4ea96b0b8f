//! Instructions that exchange values between lanes. The member mask is the last source.

use ptx_parser::Op;

use super::{Compute, Form, Int, rows};
use crate::lanes::{Row, lanes, lanes_where};

pub(super) fn compute(form: Form) -> Option<Compute> {
    let op = form.spelling.op;
    let bits = form.ty(0).map_or(32, |ty| ty.bits().min(64));
    let unsigned = Int { bits, signed: false };
    let equal_to = move |row: &Row, lane: usize| {
        lanes_where(|other| unsigned.extend(row[other]) == unsigned.extend(row[lane]))
    };
    Some(match op {
        Op::Activemask => rows(0, 1, |_, results, mask| results[0].fill(mask.into())),
        Op::BarWarpSync => rows(1, 0, |_, _, _| {}),
        Op::Shfl => return shuffle(form),
        Op::Vote => {
            let answer = form.spelling.words().find_map(|word| match word {
                "all" => Some::<fn(u32, u32) -> u32>(|yes, members| (yes == members).into()),
                "any" => Some(|yes, _| (yes != 0).into()),
                "uni" => Some(|yes, members| (yes == 0 || yes == members).into()),
                "ballot" => Some(|yes, _| yes),
                _ => None,
            })?;
            collective(form, 1, move |sources, _, members| {
                let yes = members & lanes_where(|lane| sources[0][lane] & 1 != 0);
                [answer(yes, members).into(), 0]
            })
        }
        Op::MatchAny => collective(form, 1, move |sources, lane, members| {
            [(members & equal_to(&sources[0], lane)).into(), 0]
        }),
        Op::MatchAll => collective(form, 1, move |sources, lane, members| {
            if members & !equal_to(&sources[0], lane) == 0 { [members.into(), 1] } else { [0, 0] }
        }),
        Op::Elect => collective(form, 0, |_, lane, members| {
            [members.trailing_zeros().into(), (members.trailing_zeros() as usize == lane).into()]
        }),
        Op::Redux => {
            let int = Int::of(form.ty(0)?)?;
            let combine = form.spelling.words().find_map(|word| match word {
                "add" => Some::<fn(i128, i128) -> i128>(|a, b| a + b),
                "min" => Some(i128::min),
                "max" => Some(i128::max),
                "and" => Some(|a, b| a & b),
                "or" => Some(|a, b| a | b),
                "xor" => Some(|a, b| a ^ b),
                _ => None,
            })?;
            collective(form, 1, move |sources, _, members| {
                let values = lanes(members).map(|lane| int.value(sources[0][lane]));
                [values.reduce(combine).unwrap_or(0) as u64, 0]
            })
        }
        _ => return None,
    })
}

/// `f` gives one lane's results from the sources, the lane, and the members that are present.
fn collective(
    form: Form,
    values: usize,
    f: impl Fn(&[Row], usize, u32) -> [u64; 2] + Send + Sync + 'static,
) -> Compute {
    // Before sm_70 these instructions had no mask, and took whichever lanes were active.
    let masked = form.has("sync");
    rows(values + usize::from(masked), 2, move |sources, results, present| {
        for lane in lanes(present) {
            let named = if masked { sources[values][lane] as u32 | 1 << lane } else { present };
            [results[0][lane], results[1][lane]] = f(sources, lane, named & present);
        }
    })
}

fn shuffle(form: Form) -> Option<Compute> {
    #[derive(Clone, Copy)]
    enum Mode {
        Up,
        Down,
        Butterfly,
        Index,
    }
    let modes =
        [("up", Mode::Up), ("down", Mode::Down), ("bfly", Mode::Butterfly), ("idx", Mode::Index)];
    let (_, mode) = modes.into_iter().find(|(word, _)| form.has(word))?;
    Some(collective(form, 3, move |sources, own, members| {
        let (lane, b, c) = (own as i32, sources[1][own] as i32 & 31, sources[2][own] as i32);
        let segment = c >> 8 & 31;
        let bound = lane & segment | c & 31 & !segment;
        let from = match mode {
            Mode::Up => lane - b,
            Mode::Down => lane + b,
            Mode::Butterfly => lane ^ b,
            Mode::Index => lane & segment | b & !segment,
        };
        let in_range = if let Mode::Up = mode { from >= bound } else { from <= bound };
        let from = if in_range { from as usize } else { own };
        // The value of an absent lane is undefined. Zero does not depend on the schedule.
        [if members >> from & 1 != 0 { sources[0][from] } else { 0 }, in_range.into()]
    }))
}
