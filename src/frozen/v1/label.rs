//! How a value matches a label of format 1.

use super::Matching;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Integers from here on are not exact as floats.
pub const EXACT_INTEGERS: u64 = 1 << 53;

/// A value matches the label that has the same key. Both are without stray spaces.
pub fn key(matching: Matching, label: &str) -> String {
    let label = respelled(label);
    match matching {
        Matching::Exact => composed(&label),
        Matching::Caseless => caseless(&label),
        Matching::Loose if label.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {
            let has_point = label.matches('.').count() == 1;
            let padded = if has_point { label.trim_end_matches('0').trim_end_matches('.') } else { &label };
            padded.trim_start_matches('0').to_owned()
        }
        Matching::Loose if label.is_ascii() => label.to_ascii_lowercase(),
        Matching::Loose => {
            let is_accent = |c: &char| is_combining_mark(*c) && *c < '\u{370}';
            caseless(&label).replace(['–', '—', '−'], "-").nfd().filter(|c| !is_accent(c)).collect()
        }
    }
}

pub fn composed(label: &str) -> String {
    if label.is_ascii() { label.to_owned() } else { label.nfc().collect() }
}

pub fn caseless(label: &str) -> String {
    composed(label).to_uppercase().to_lowercase()
}

/// A number in its shortest spelling, unless its decimals end in zero or could be thousands.
fn respelled(label: &str) -> String {
    let is_kept = |(_, decimals): (&str, &str)| {
        decimals.bytes().all(|byte| byte.is_ascii_digit()) && (decimals.ends_with('0') || decimals.len() == 3)
    };
    let number = plain_number(label).filter(|_| !label.rsplit_once('.').is_some_and(is_kept));
    number.map_or_else(|| label.to_owned(), |number| spell(number + 0.0))
}

/// Reads `-12.5`, but not the codes `02134`, `1E5` or a 20-digit account number.
pub fn plain_number(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
    let is_code = match unsigned {
        [b'0', b'0'..=b'9', ..] => true,
        [b'0'..=b'9' | b'.', ..] => text.contains(['e', 'E']) && !unsigned.iter().any(|c| b".+-".contains(c)),
        _ => true,
    };
    let number = text.parse::<f64>().ok().filter(|number| !is_code && number.is_finite())?;
    let loses_digits = number.abs() >= EXACT_INTEGERS as f64 && unsigned.iter().all(u8::is_ascii_digit);
    (!loses_digits).then_some(number)
}

/// The label of a number.
pub fn spell(number: f64) -> String {
    if number != 0.0 && !(1e-9..1e18).contains(&number.abs()) { format!("{number:e}") } else { number.to_string() }
}
