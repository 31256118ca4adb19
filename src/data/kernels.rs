//! The inner loops of counting. Each is compiled for several instruction sets, and the best one
//! that the processor has is chosen at run time.

macro_rules! kernel {
    ($(#[$meta:meta])* $visibility:vis fn $($rest:tt)*) => {
        $(#[$meta])*
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512vl+avx512vpopcntdq+popcnt",
            "x86_64+avx2+popcnt",
            "x86_64+sse4.2+popcnt",
        ))]
        $visibility fn $($rest)*
    };
}
pub(crate) use kernel;

/// Neighbouring rows are often of one group, and each would wait for the sum of the one before. So
/// they take turns at so many copies of the sums, unless the groups are too many for that to pay.
#[inline]
pub fn copies(groups: usize, rows: usize) -> usize {
    if groups <= 1024 && rows >= 32 * groups { 4 } else { 1 }
}

/// Four numbers that one instruction adds.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Term(pub [f64; 4]);

kernel! {
    /// Adds each row's term to one of the [`copies`] of the sum of its group.
    pub fn add_terms<T: Copy + Into<usize>>(sums: &mut [Term], copies: usize, groups: &[T], terms: &[Term]) {
        for row in 0..terms.len().min(groups.len()) {
            let (term, sum) = (terms[row].0, &mut sums[groups[row].into() * copies + (row & (copies - 1))].0);
            *sum = [sum[0] + term[0], sum[1] + term[1], sum[2] + term[2], sum[3] + term[3]];
        }
    }
}

kernel! {
    /// Replaces each code by its entry in `table`, all of which are below 256.
    pub fn translate(codes: &mut [u8], table: &[u16]) {
        if table.len() > 8 {
            return codes.iter_mut().for_each(|code| *code = table[usize::from(*code)] as u8);
        }
        let few: [u8; 8] = std::array::from_fn(|code| table.get(code).map_or(0, |&state| state as u8));
        for code in codes {
            *code = (0..8).fold(0, |state, old| state | if *code == old { few[usize::from(old)] } else { 0 });
        }
    }
}

kernel! {
    pub fn count_equal(codes: &[u8], wanted: u8) -> usize {
        let count = |run: &[u8]| run.iter().fold(0u16, |count, &code| count + u16::from(code == wanted));
        codes.chunks(1 << 15).map(|run| usize::from(count(run))).sum()
    }
}

kernel! {
    /// Folds one more column into the hashes of rows.
    pub fn mix<T: Copy + Into<u64>>(hashes: &mut [u64], codes: &[T]) {
        for (hash, &code) in hashes.iter_mut().zip(codes) {
            *hash = (hash.rotate_left(29) ^ code.into()).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
        }
    }
}

kernel! {
    /// Appends one more axis, of `size` states, to the cell numbers of rows.
    pub fn add_axis<T: Copy + Into<u32>>(cells: &mut [u32], size: u32, codes: &[T]) {
        for (cell, &code) in cells.iter_mut().zip(codes) {
            *cell = *cell * size + code.into();
        }
    }
}

kernel! {
    /// One bit for each row, set where it has `state`. Bits are in no useful order within a block
    /// of 512 rows, which lets vector instructions build them.
    pub fn bitmap(codes: &[u8], state: u8) -> Vec<u64> {
        let mut words = Vec::with_capacity(codes.len().div_ceil(512) * 8);
        for block in codes.chunks(512) {
            let mut bytes = [0u8; 64];
            for (bit, run) in block.chunks(64).enumerate() {
                bytes.iter_mut().zip(run).for_each(|(byte, &code)| *byte |= if code == state { 1 << bit } else { 0 });
            }
            words.extend(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)));
        }
        words
    }
}

kernel! {
    /// The rows that are in both bitmaps.
    pub fn count_both(first: &[u64], second: &[u64]) -> u64 {
        first.iter().zip(second).map(|(a, b)| u64::from((a & b).count_ones())).sum()
    }
}

kernel! {
    /// Writes the rows that are in both bitmaps, and tells whether there is any.
    pub fn intersect(both: &mut [u64], first: &[u64], second: &[u64]) -> bool {
        let mut any = 0;
        for ((word, a), b) in both.iter_mut().zip(first).zip(second) {
            *word = a & b;
            any |= *word;
        }
        any != 0
    }
}

kernel! {
    /// Moves the counts that are not zero to `cells`, with their positions.
    pub fn drain(counts: &mut [[u32; 64]], cells: &mut Vec<(u32, f64)>) {
        for (start, run) in (0..).step_by(64).zip(counts) {
            let mut found = (0..).zip(&*run).fold(0u64, |found, (place, &count)| found | u64::from(count != 0) << place);
            while found != 0 {
                let place = found.trailing_zeros();
                cells.push((start + place, std::mem::take(&mut run[place as usize % 64]).into()));
                found &= found - 1;
            }
        }
    }
}
