//! Bands as people write them, such as `18-24`, `less than $10k` and `[20,30)`.

use super::bins::Interval;
use super::label::Matching;
use super::notation::{Notation, SYMBOLS};
use super::value::Value;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// With more labels than this, a column is not taken for bands.
pub const MAX_BANDS: usize = 200;
/// An open band is split as if it were so many times as wide as the widest closed one.
const OPEN_WIDTHS: f64 = 2.0;
/// This share of it is left for the values beyond that.
const TAIL: f64 = 0.01;
const MULTIPLES: [(&str, f64); 6] =
    [("k", 1e3), ("m", 1e6), ("bn", 1e9), (" thousand", 1e3), (" million", 1e6), (" billion", 1e9)];
const BELOW: [&str; 9] = ["<", "under", "less", "fewer", "below", "before", "younger", "earlier", "lower"];
const ABOVE: [&str; 9] = [">", "over", "more", "greater", "above", "after", "older", "later", "higher"];
const JOINS: [&str; 6] = ["-", "to", "through", "thru", "and", "but"];
const FILLERS: [&str; 16] = [
    "=", "+", "plus", "up", "at", "least", "most", "than", "or", "of", "old", "age", "ages", "aged", "from", "between",
];

/// The numbers that a label stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Band {
    /// Of its label, under loose matching.
    pub key: String,
    /// It runs up to, but without, `high`. An end that is open is a guess at where most values stop.
    pub low: f64,
    pub high: f64,
    pub is_open: [bool; 2],
    /// The distance between its values: 1 in `18-24` beside `25-34`, and 0 if they have none.
    pub step: f64,
}

impl Band {
    pub fn interval(&self) -> Interval {
        Interval {
            low: if self.is_open[0] { f64::NEG_INFINITY } else { self.low },
            high: if self.is_open[1] { f64::INFINITY } else { self.high },
        }
    }

    /// What a number covers among such bands: all up to the next of their values.
    pub fn around(&self, number: f64) -> Interval {
        let is_stepped = self.step > 0.0 && rounded((number - self.low) / self.step).fract() == 0.0;
        if is_stepped { Interval { low: number, high: rounded(number + self.step) } } else { Interval::point(number) }
    }

    /// The share of the band that lies below `point`, if it is filled evenly.
    pub fn share_below(&self, point: f64) -> f64 {
        let Interval { low, high } = self.interval();
        if point <= low || point >= high || (point <= 0.0 && self.low >= 0.0) {
            return f64::from(point >= high);
        }
        let [least, most] = self.is_open.map(|is_open| if is_open { TAIL } else { 0.0 });
        ((point - self.low) / (self.high - self.low)).clamp(least, 1.0 - most)
    }

    pub fn is_sound(&self) -> bool {
        (self.high - self.low).is_finite() && self.low < self.high && (0.0..f64::MAX).contains(&self.step)
    }
}

/// Without the error of a sum of decimals.
fn rounded(number: f64) -> f64 {
    if number.abs() < 1e6 { (number * 1e9).round() / 1e9 } else { number }
}

/// One end of a band as it is written.
#[derive(Clone, Copy, Debug)]
struct End {
    number: f64,
    /// What its last digit is worth.
    step: f64,
    multiple: f64,
    is_included: bool,
}

/// A band by itself. Where it stops exactly depends on its neighbours.
#[derive(Debug)]
pub struct Written {
    low: Option<End>,
    high: Option<End>,
    /// The words that say neither, such as `year`.
    unit: String,
    has_brackets: bool,
}

/// The text before the first number, that number without any sign, and the text after it.
fn first_number(text: &str) -> Option<(&str, End, &str)> {
    let (before, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    let digits = rest.split(|c: char| !c.is_ascii_digit() && c != ',' && c != '.').next()?.trim_end_matches([',', '.']);
    let read = |(notation, point): (Notation, char)| Some((notation.read(&Value::text(digits))?.point()?, point));
    let (number, point) = [(Notation::DecimalPoint, '.'), (Notation::DecimalComma, ',')].into_iter().find_map(read)?;
    let (rest, decimals) = (&rest[digits.len()..], digits.rsplit_once(point).map_or(0, |(_, own)| own.len()));
    let multiplied = |&(suffix, multiple): &(&str, f64)| {
        rest.strip_prefix(suffix).filter(|after| !after.starts_with(char::is_alphabetic)).zip(Some(multiple))
    };
    let (after, multiple) = MULTIPLES.iter().find_map(multiplied).unwrap_or((rest, 1.0));
    let (number, step) = (rounded(number * multiple), multiple / 10f64.powi(decimals as i32));
    (number < 1e15 && !before.ends_with('.')).then_some((
        before,
        End { number, step, multiple, is_included: true },
        after,
    ))
}

/// Takes a minus sign from the end of the text `before` a number, unless that is a hyphen.
fn signed(before: &str, end: End, is_second: bool) -> (&str, End) {
    let is_sign = |rest: &&str| match is_second {
        true => words(rest).iter().any(|word| JOINS.contains(word)),
        false => !rest.ends_with(char::is_alphanumeric),
    };
    before.strip_suffix('-').filter(is_sign).map_or((before, end), |rest| (rest, End { number: -end.number, ..end }))
}

/// Runs of letters, and each sign by itself.
fn words(text: &str) -> Vec<&str> {
    let signs = text.matches(['<', '>', '=', '+', '-']);
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).chain(signs).collect()
}

/// The band in `1. 18-34` or in `young (18-34)`.
fn without_name(text: &str) -> &str {
    let has_digits = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let is_ordinal = |text: &str| (1..=2).contains(&text.len()) && text.chars().all(|c| c.is_ascii_digit());
    let numbered = |mark| text.trim().split_once(mark).filter(|(ordinal, _)| is_ordinal(ordinal));
    let text = [". ", ") ", ": "].into_iter().find_map(numbered).map_or(text, |(_, rest)| rest);
    let named = text.trim().strip_suffix(')').and_then(|text| text.split_once('('));
    named.filter(|(name, _)| !has_digits(name)).map_or(text, |(_, band)| band)
}

impl Written {
    /// A single number is a band too.
    pub fn read(label: &str) -> Option<Self> {
        let text = label.to_lowercase().replace(['‐', '‑', '‒', '–', '—', '−', '~'], "-").replace(SYMBOLS, "");
        let text = text.replace('≤', "<=").replace('≥', ">=");
        let band = Self::in_brackets(text.trim()).or_else(|| Self::in_words(without_name(&text)))?;
        band.low.zip(band.high).is_none_or(|(low, high)| low.number <= high.number).then_some(band)
    }

    fn in_brackets(text: &str) -> Option<Self> {
        let inner = text.strip_prefix(['[', '('])?.strip_suffix([']', ')'])?;
        let (low, high) = [";", ", ", ","].into_iter().find_map(|comma| inner.split_once(comma))?;
        let end = |text: &str, is_included: bool| {
            if ["", "inf", "infinity"].contains(&text.trim().trim_start_matches(['-', '+'])) {
                return Some(None);
            }
            let (before, end, after) = first_number(text.trim())?;
            let (before, end) = signed(before, end, false);
            (before.is_empty() && after.is_empty()).then_some(Some(End { is_included, ..end }))
        };
        let (low, high) = (end(low, text.starts_with('['))?, end(high, text.ends_with(']'))?);
        low.or(high).map(|_| Self { low, high, unit: String::new(), has_brackets: true })
    }

    fn in_words(text: &str) -> Option<Self> {
        let has = |text: &str, wanted: &[&str]| words(text).iter().any(|word| wanted.contains(word));
        let bound = |end: End, text: &str, strict: &[&str]| {
            Some(End { is_included: !has(text, strict) || text.contains('='), ..end })
        };
        let (before, first, rest) = first_number(text).filter(|_| !has(text, &["no", "not"]))?;
        let (before, mut first) = signed(before, first, false);
        let (low, high, others) = if rest.contains(|c: char| c.is_ascii_digit()) {
            let (between, second, after) = first_number(rest)?;
            let (between, second) = signed(between, second, true);
            // The `k` of `10-20k` is for both.
            if first.multiple == 1.0 && first.number * second.multiple < second.number {
                first.number *= second.multiple;
            }
            if !has(between, &JOINS) || after.contains(|c: char| c.is_ascii_digit() || c == '-') {
                return None;
            }
            (bound(first, before, &ABOVE), bound(second, between, &BELOW), [before, between, after])
        } else {
            let is_top = has(text, &ABOVE) || has(text, &["+", "plus", "least"]) || has(rest, &["up"]);
            let is_bottom = has(text, &BELOW) || has(before, &["up", "most"]);
            if (is_top && is_bottom) || has(before, &["-"]) || has(rest, &["-"]) {
                return None;
            }
            let (low, high) = (bound(first, before, &ABOVE), bound(first, before, &BELOW));
            (low.filter(|_| !is_bottom), high.filter(|_| !is_top), [before, "", rest])
        };
        let is_unit = |word: &&str| ![&BELOW[..], &ABOVE, &JOINS, &FILLERS].iter().any(|known| known.contains(word));
        let unit = others.into_iter().flat_map(words).filter(is_unit).map(|word| word.trim_end_matches('s'));
        let unit = unit.map(|word| if ["y", "yr"].contains(&word) { "year" } else { word }).unique().join(" ");
        Some(Self { low, high, unit, has_brackets: false })
    }

    /// Whether all numbers of the `other` band are among its own.
    pub fn holds(&self, other: &Self) -> bool {
        let reach =
            |end: Option<End>, sign: f64| end.map_or((f64::INFINITY, true), |end| (sign * end.number, end.is_included));
        let is_comparable = self.unit == other.unit || self.unit.is_empty() || other.unit.is_empty();
        is_comparable
            && reach(self.low, -1.0) >= reach(other.low, -1.0)
            && reach(self.high, 1.0) >= reach(other.high, 1.0)
    }

    pub fn ends(&self) -> (f64, f64) {
        (self.low.map_or(f64::NEG_INFINITY, |end| end.number), self.high.map_or(f64::INFINITY, |end| end.number))
    }
}

/// Whether the labels that are bands name at most one unit, as `6-11 months` and `1-2 years` do not.
pub fn have_one_unit<'a>(labels: impl IntoIterator<Item = &'a String>) -> bool {
    labels.into_iter().filter_map(|label| Some(Written::read(label)?.unit)).filter(|unit| !unit.is_empty()).all_equal()
}

/// The band of each of a column's distinct labels, with `None` for a stray one such as `Refused`.
///
/// Labels are bands only if most read as such, none overlap, and most adjoin. That leaves out codes
/// such as `555-1234`. `are_integers` is for the ranges of an integer type.
pub fn read(labels: &[String], are_integers: bool) -> Option<Vec<Option<Band>>> {
    (labels.len() <= MAX_BANDS && have_one_unit(labels)).then_some(())?;
    let written = labels.iter().enumerate().filter_map(|(place, label)| Some((place, Written::read(label)?)));
    let (places, written): (Vec<_>, Vec<_>) =
        written.sorted_by(|a, b| a.1.ends().partial_cmp(&b.1.ends()).expect("no end is NaN")).unzip();
    if 2 * written.len() < labels.len() || written.iter().all(|band| band.ends().0 == band.ends().1) {
        return None;
    }
    let (intervals, step) = intervals(&written, are_integers);
    let adjoining = intervals.iter().tuple_windows().filter(|(a, b)| a.high == b.low).count();
    if !intervals.is_sorted_by(|a, b| a.high <= b.low)
        || (2 * adjoining + 1 < written.len() && !written.iter().all(|band| band.has_brackets))
    {
        return None;
    }
    let widest = intervals.iter().map(|own| own.high - own.low).filter(|width| width.is_finite()).reduce(f64::max);
    let mut bands = vec![None; labels.len()];
    for (place, Interval { low, high }) in places.into_iter().zip(intervals) {
        let reach = |bound: f64| widest.map_or(bound.abs(), |widest| OPEN_WIDTHS * widest).max(1.0);
        let band = Band {
            key: Matching::Loose.key(&labels[place]),
            low: if low.is_finite() { low } else { (high - reach(high)).max(if high > 0.0 { 0.0 } else { f64::MIN }) },
            high: if high.is_finite() { high } else { low + reach(low) },
            is_open: [low.is_infinite(), high.is_infinite()],
            step,
        };
        bands[place] = Some(Some(band).filter(Band::is_sound)?);
    }
    Some(bands)
}

/// What bands in order cover, and the distance between their values.
fn intervals(bands: &[Written], are_integers: bool) -> (Vec<Interval>, f64) {
    let included = |end: Option<End>| end.filter(|end| end.is_included);
    let step = bands.iter().filter_map(|band| included(band.high)).map(|end| end.step).reduce(f64::min).unwrap_or(1.0);
    // From the end of each band to the start of the next, unless their words settle who has it.
    let gap = |(a, b): (&Written, &Written)| {
        let gap = rounded(b.low?.number - included(a.high)?.number);
        (b.low?.is_included || (gap > 0.0 && !b.has_brackets)).then_some(gap)
    };
    let gaps = bands.iter().tuple_windows().map(gap).collect_vec();
    let is_step = |gap: &f64| *gap > 0.0 && *gap <= step;
    let is_stepped = gaps.iter().flatten().any(is_step)
        || !(gaps.contains(&Some(0.0))
            || bands.iter().any(|band| band.has_brackets || band.low.is_some_and(|low| !low.is_included)));
    let after = |number: f64| if is_stepped { rounded(number + step) } else { number.next_up() };
    let mut intervals: Vec<Interval> = Vec::new();
    for (place, band) in bands.iter().enumerate() {
        let (mut low, mut high) = band.ends();
        if band.low.is_some_and(|end| !end.is_included) {
            // `Over 65` takes up where `55-64` or `55-65` stops.
            low = intervals
                .last()
                .map(|last| last.high)
                .filter(|end| (low..=low + step).contains(end))
                .unwrap_or(after(low));
        }
        high = match gaps.get(place).copied().flatten() {
            _ if included(band.high).is_none() => high,
            Some(gap) if is_step(&gap) || (gap == 0.0 && low < high) => bands[place + 1].ends().0,
            _ if !is_stepped
                && !band.has_brackets
                && low < high
                && gaps.contains(&Some(0.0))
                && bands.get(place + 1).is_none_or(|next| included(next.low).is_some()) =>
            {
                high
            }
            _ => after(high),
        };
        intervals.push(Interval { low, high });
    }
    let has_steps = are_integers || gaps.iter().flatten().any(is_step);
    (intervals, if has_steps { step.min(1.0) } else { 0.0 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const OPEN: f64 = f64::INFINITY;

    /// The start of each band, and the end of the last, if they adjoin in this order.
    fn cuts(labels: &[impl ToString]) -> Option<Vec<f64>> {
        let bands = read(&labels.iter().map(ToString::to_string).collect_vec(), false)?;
        Some(bands.iter().flatten().map(Band::interval).flat_map(|own| [own.low, own.high]).dedup().collect())
    }

    #[test]
    fn neighbours_say_where_a_band_stops() {
        for (labels, wanted) in [
            (&["Under 5", "5 to 17 years", "18–64", "65 years and over"][..], &[-OPEN, 5.0, 18.0, 65.0, OPEN][..]),
            (&["less than $10k", "$10-20K", "$20,000 - $39,999", "$40,000+"], &[-OPEN, 1e4, 2e4, 4e4, OPEN]),
            (&["0-4999", "5000-9999", "more 9999"], &[0.0, 5e3, 1e4, OPEN]),
            (&["18-64", "Over 65"], &[18.0, 65.0, OPEN]),
            (&["10-20", "20-30", "Over 30"], &[10.0, 20.0, 30f64.next_up(), OPEN]),
            (&["10-20", "20-30", "Refused"], &[10.0, 20.0, 30.0]),
            (&["(,-5)", "[-5,100)", "[100,200)", "[200,)"], &[-OPEN, -5.0, 100.0, 200.0, OPEN]),
            (&["<18.5", "18.5-24.9", "25-29.9", "≥30"], &[-OPEN, 18.5, 25.0, 30.0, OPEN]),
            (&["0", "1", "2-4", "Over 5"], &[0.0, 1.0, 2.0, 5.0, OPEN]),
            (&["-10 to -6", "-5--1", "00-04"], &[-10.0, -5.0, 0.0, 5.0]),
            (&["1. Under 18", "2. 18-64", "3. 65+"], &[-OPEN, 18.0, 65.0, OPEN]),
            (&["Young (18-34)", "Middle (35-64)", "Old (65+)"], &[18.0, 35.0, 65.0, OPEN]),
            (&["500k to under 1m", "1m+"], &[5e5, 1e6, OPEN]),
            (&["(0,10]", "(10,20]"], &[0f64.next_up(), 10f64.next_up(), 20f64.next_up()]),
        ] {
            assert_eq!(cuts(labels).as_deref(), Some(wanted), "{labels:?}");
        }
    }

    #[test]
    fn codes_are_no_bands() {
        for labels in [
            &["2019-20", "2020-21"][..],
            &["10-K", "10-Q", "8-K"],
            &["555-1234", "555-9876"],
            &["100-200", "305-999"],
            &["2024-01-05", "2024-01-06"],
            &["0-5 months", "6-11 years"],
            &["8th Grade", "9 - 11th Grade", "College", "High School", "None"],
        ] {
            assert_eq!(cuts(labels), None, "{labels:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(256) })]

        #[test]
        fn written_bands_give_back_their_cuts(start in -50..50, widths in prop::collection::vec(2..40, 2..8), style in 0..5) {
            let wanted = widths.iter().fold(vec![start], |cuts, width| [&cuts[..], &[cuts[cuts.len() - 1] + width]].concat());
            let write = |(low, high): (&i32, &i32)| match style {
                0 => format!("{low}-{}", high - 1),
                1 => format!("{low} To {} years", high - 1),
                2 => format!("{low} – {high}"),
                3 => format!("{low} to under {high}"),
                _ => format!("[{low},{high})"),
            };
            let labels = wanted.iter().tuple_windows().map(write).collect_vec();
            prop_assert_eq!(cuts(&labels), Some(wanted.into_iter().map(f64::from).collect()));
        }

        #[test]
        fn any_labels_give_sound_bands_or_none(labels in prop::collection::vec("[-0-9<>=+,.()\\[\\]k$é– ]{0,7}", 1..4)) {
            prop_assert!(read(&labels, false).iter().flatten().flatten().all(Band::is_sound));
        }
    }
}
