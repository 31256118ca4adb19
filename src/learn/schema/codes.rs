//! Finds numbers that probably stand for a missing value: 98 and 99 beyond a scale, -9 among ages.

use crate::data::bins::Unit;
use crate::data::notation::compact_date;
use crate::data::sketch::Bucket;

/// A column has at most so many codes at either end.
const MOST_CODES: usize = 6;
/// A code that is not far from the real values is this many times as common as the nearest of them.
const SPIKE: f64 = 3.0;

/// Whether a number is spelled as codes are: 97, 998, 777, 9999.99. Gives its digits.
fn code_digits(number: f64) -> Option<usize> {
    let digits: Vec<u8> = number.abs().to_string().bytes().filter(u8::is_ascii_digit).collect();
    let (&last, rest) = digits.split_last()?;
    let repeats = |digit: u8| rest.iter().all(|&other| other == digit);
    ((repeats(b'9') && last >= if rest.is_empty() { b'7' } else { b'5' })
        || (last >= b'6' && !rest.is_empty() && repeats(last)))
    .then_some(digits.len())
}

/// The likely codes among a column's `values`, in order.
pub fn find(values: &[Bucket], unit: Unit) -> Vec<f64> {
    let below = negative(values).max(far_below(values, unit));
    let rest = &values[below..];
    let above = highest(rest, spelled(rest).count(), unit);
    values[..below].iter().chain(&rest[rest.len() - above..]).map(|code| code.low).collect()
}

/// The few numbers, such as 0 or 99991231, that are no dates in a column of integers such as 20150131.
pub fn among_dates(values: &[Bucket]) -> Vec<f64> {
    let is_stray = |value: &&Bucket| compact_date(value.low).is_none();
    let strays: Vec<f64> = values.iter().filter(is_stray).map(|value| value.low).collect();
    if strays.len() <= MOST_CODES && 2 * strays.len() < values.len() { strays } else { Vec::new() }
}

/// The highest values that are spelled as codes, from the top down.
fn spelled(values: &[Bucket]) -> impl Iterator<Item = f64> {
    let top = values.iter().rev().take(MOST_CODES);
    top.take_while(|value| value.is_point() && code_digits(value.low).is_some()).map(|value| value.low)
}

/// How many of the highest values, up to `most`, stand apart from the others.
fn highest(values: &[Bucket], most: usize, unit: Unit) -> usize {
    (1..=most).rev().find(|&count| stand_apart(values.split_at(values.len() - count), unit)).unwrap_or(0)
}

/// How many of the lowest values are codes such as -999, which stand apart as 999 would at the top.
/// Codes at the other end are left out, since they would stretch the range.
fn far_below(values: &[Bucket], unit: Unit) -> usize {
    let mirror = |value: &Bucket| Bucket { low: -value.high, mean: -value.mean, high: -value.low, mass: value.mass };
    let mirrored: Vec<Bucket> = values.iter().rev().skip(spelled(values).count()).map(mirror).collect();
    let most = spelled(&mirrored).take_while(|&code| code > 0.0 && code_digits(code) > Some(1)).count();
    highest(&mirrored, most, unit)
}

/// How many of the lowest values are codes: a few negative ones in a column that has no others,
/// unless they continue its steps, as those of a scale from -3 to 3 do.
fn negative(values: &[Bucket]) -> usize {
    let count = values.iter().take_while(|value| value.low < 0.0).count();
    let is_code = |value: &Bucket| {
        value.is_point()
            && ((value.low.fract() == 0.0 && value.low >= -9.0)
                || code_digits(value.low).is_some_and(|digits| digits > 1))
    };
    let apart = (1..=count).rev().find(|&end| {
        // The step after the gap is the column's own.
        let Some([last, first, second]) = values.get(end - 1..end + 2) else { return false };
        let is_mirrored = values[end..].len() <= end || -values[0].low == values[values.len() - 1].high;
        first.low - last.high > 1.5 * (second.low - first.low).min(1.0) && !is_mirrored
    });
    let end = apart.unwrap_or(0);
    let rest_is_positive = values[end..count].iter().all(|value| value.is_point() && value.low == -1.0);
    if end <= MOST_CODES && rest_is_positive && values[..end].iter().all(is_code) { end } else { 0 }
}

fn stand_apart((real, codes): (&[Bucket], &[Bucket]), unit: Unit) -> bool {
    let [first, .., last] = real else { return false };
    let (gap, range) = (codes[0].low - last.high, last.high - first.low);
    let mass: f64 = codes.iter().map(|code| code.mass).sum();
    let step = range / (real.len() - 1) as f64;
    match code_digits(codes[0].low) {
        // 8 and 9 after a scale from 1 to 5, but not at the thin end of a count.
        Some(1) => unit.is_whole() && step == 1.0 && gap >= 3.0 && last.mass >= 5.0 * SPIKE && mass >= SPIKE,
        _ if codes[0].low.fract() != 0.0 => gap > 2.0 * range && real.len() > 2 * MOST_CODES,
        _ => {
            gap > SPIKE * step
                && (gap > range / 2.0
                    || (mass >= 5.0 && mass >= SPIKE * last.mass)
                    || gap > 5.0 * step && last.mass >= 5.0)
        }
    }
}
