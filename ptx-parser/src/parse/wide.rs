//! Reads eight bytes at a time.
//!
//! Tokens are short and their lengths irregular, so a loop over their bytes spends most of its time
//! on the mispredicted branch that ends it. These find the end by arithmetic instead. In a word, the
//! first byte of the text is the lowest.

const fn each(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

const HIGH_BITS: u64 = each(0x80);

/// `None` if fewer than eight bytes are left.
#[inline(always)]
pub fn word(input: &[u8]) -> Option<u64> {
    input.first_chunk().copied().map(u64::from_le_bytes)
}

/// The high bit of each byte that is below `limit`, which is at most 128.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    !((word & !HIGH_BITS).wrapping_add(each(0x80 - limit)) | word) & HIGH_BITS
}

/// The place of the first blank, control character or `;`; 8 if there is none.
#[inline(always)]
pub fn token_end(word: u64) -> usize {
    (below(word, b' ' + 1) | below(word ^ each(b';'), 1)).trailing_zeros() as usize / 8
}

/// The decimal number that the word starts with, and its length. `None` unless that is 1 to 7.
#[inline(always)]
pub fn number(word: u64) -> Option<(u32, usize)> {
    let digits = word ^ each(b'0');
    let length = (!below(digits, 10) & HIGH_BITS).trailing_zeros() as usize / 8;
    if !(1..8).contains(&length) {
        return None;
    }
    // With zeros in front there are eight digits, which pair up three times.
    let ones = digits << (64 - 8 * length);
    let hundreds = (ones.wrapping_mul(10) + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let myriads = (hundreds.wrapping_mul(100) + (hundreds >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((myriads.wrapping_mul(10_000) + (myriads >> 32)) as u32, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each length of `token`, followed by every byte, and then by each of some others.
    fn words(token: &[u8; 8]) -> impl Iterator<Item = [u8; 8]> {
        let ends = (0..8).flat_map(|at| (0..=u8::MAX).map(move |end| (at, end)));
        ends.flat_map(move |(at, end)| {
            [0, b'9', 0xff].map(|filler| {
                let mut bytes = *token;
                bytes[at..].fill(filler);
                bytes[at] = end;
                bytes
            })
        })
    }

    #[test]
    fn numbers_are_read_as_the_standard_library_reads_them() {
        for bytes in [b"99999999", b"10203047", b"00000000"].into_iter().flat_map(words) {
            let length = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let value = std::str::from_utf8(&bytes[..length]).unwrap().parse().ok();
            let expected = value.filter(|_| length < 8).map(|value| (value, length));
            assert_eq!(number(word(&bytes).unwrap()), expected, "{bytes:?}");
        }
    }

    #[test]
    fn a_token_ends_at_its_first_blank_or_semicolon() {
        for bytes in words(b"ld.v2::x") {
            let expected = bytes.iter().take_while(|&&byte| byte > b' ' && byte != b';').count();
            assert_eq!(token_end(word(&bytes).unwrap()), expected, "{bytes:?}");
        }
    }
}
