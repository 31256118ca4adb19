//! Chooses the notation in which a column spells numbers or dates, and says where that is a guess.

use super::profile::Profile;
use crate::data::column::FEW_VALUES;
use crate::data::notation::{self, Notation, SYMBOLS};
use crate::data::source::Class;
use crate::data::value::Value;
use crate::network::finding::Reading;
use itertools::Itertools;

/// A column with more values than this, and fewer labels than half of it, was meant as a scale.
const SCALE_VALUES: usize = 20;
/// Values with a comma are lists if decimals would all rise as they do with less than this chance.
const COINCIDENCE: f64 = 1e-6;

/// The notations in which all of a column's values can be read, the likeliest first. None fit a
/// column of labels.
pub fn notations(profile: &Profile) -> Vec<Notation> {
    let specimens = profile.specimens();
    let mut fitting = match profile.attribute.class {
        Class::Date | Class::Timestamp => return vec![Notation::ClearDate],
        Class::Enum(_) | Class::Boolean => return Vec::new(),
        Class::Number if Notation::fitting(&specimens).contains(&Notation::CompactDate) => {
            vec![Notation::DecimalPoint, Notation::CompactDate]
        }
        Class::Number => return vec![Notation::DecimalPoint],
        // Markers of missing values follow every notation, and by themselves they are labels.
        _ if specimens.iter().all(|value| Notation::DecimalPoint.read(value) == Some(Value::Null)) => {
            return Vec::new();
        }
        _ => Notation::fitting(&specimens),
    };
    let own = profile.candidate.columns.iter().find(|column| column.relation == profile.relation);
    let is_as_before = |notation: &Notation| own.is_some_and(|column| column.notations.contains(notation));
    if fitting.iter().any(is_as_before) {
        fitting.retain(is_as_before);
    }
    let has_integers = specimens.iter().any(|value| matches!(value, Value::Number(_)));
    if let Some(place) = fitting.iter().position(|&notation| notation == Notation::CompactDate).filter(|_| has_integers)
    {
        fitting[..=place].rotate_right(1);
    }
    if fitting.first().is_some_and(|&first| not_numbers(profile, first).is_some()) { Vec::new() } else { fitting }
}

/// Why a column is labels although all of it can be read as numbers in `notation`.
fn not_numbers(profile: &Profile, notation: Notation) -> Option<Reading> {
    let is_in_doubt =
        profile.attribute.class != Class::Number && profile.candidate.bins.is_none() && !notation.is_date();
    if !is_in_doubt || profile.witnesses.is_some() || profile.distinct() > FEW_VALUES {
        return None;
    }
    let clash = not_decimals(profile, notation).map(|pair| Reading::NotDecimals(pair.into_iter().collect()));
    clash.or_else(|| (notation == Notation::DecimalComma && are_rising_pairs(profile)).then_some(Reading::RisingPairs))
}

/// Whether the second number of every value such as `2,7` is the greater, in too many for chance.
fn are_rising_pairs(profile: &Profile) -> bool {
    let chance = |(first, second): (&str, &str)| {
        let (low, high) = (first.parse::<u8>().ok()?, second.parse::<u8>().ok()?);
        (low < high).then(|| 1.0 - (f64::from(low) + 1.0) / 10f64.powi(second.len() as i32))
    };
    let all: Option<f64> = profile.labels().filter_map(|label| label.split_once(',')).map(chance).product();
    all.is_some_and(|chance| chance < COINCIDENCE)
}

/// Two spellings which show that a column only looks like decimals. `250.1` and `250.10` would be
/// one number, and so would `250` and `250.0`. Ticked answers such as `1,2` and `3,10` are neither all padded nor all short.
fn not_decimals<'a>(profile: &'a Profile, notation: Notation) -> Option<[&'a Value; 2]> {
    let point = if notation == Notation::DecimalComma { ',' } else { '.' };
    let fraction = |(value, _): (&'a Value, f64)| {
        let (number, text) = (notation.read(value)?.point()?, value.to_string());
        let decimals =
            text.rsplit_once(point).map_or(0, |(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count());
        // A sign or a unit shows that `$5` and `$5.00` are one amount.
        let is_bare = text.chars().all(|c| c.is_ascii_digit() || c == point);
        (number.fract() != 0.0 || is_bare).then_some((text, decimals, number, value))
    };
    let fractions = profile.listed().filter_map(fraction).sorted_by(|a, b| a.0.cmp(&b.0)).collect_vec();
    fractions.iter().filter(|own| notation::is_padded(own.3, point)).find_map(|padded| {
        let shorter = fractions.iter().filter(|other| other.1 < padded.1);
        let is_ticked = |other: f64| point == ',' && other.fract() != 0.0 && padded.2.fract() != 0.0;
        let clash = shorter
            .clone()
            .find(|other| other.2 == padded.2)
            .or_else(|| shorter.clone().find(|other| is_ticked(other.2)));
        clash.map(|other| [other.3, padded.3])
    })
}

/// What the user should know about reading a column in the first of the `fitting` notations.
pub fn remarks(profile: &Profile, fitting: &[Notation]) -> Vec<Reading> {
    let (notation, specimens, mut remarks) = (fitting[0], profile.specimens(), Vec::new());
    let is_ambiguous = |value: &&Value| !fitting.iter().map(|notation| notation.read(value)).all_equal();
    if let Some(value) = specimens.iter().filter(is_ambiguous).min_by_key(|value| value.to_string()) {
        remarks.push(match notation.read(value) {
            Some(Value::Number(number)) => Reading::AmbiguousSeparator { example: value.to_string(), number },
            _ => Reading::AmbiguousDate(value.to_string()),
        });
    }
    let texts =
        specimens.iter().filter_map(|value| if let Value::Text(text) = value { Some((text, value)) } else { None });
    let is_pair = |text: &str| text.split(',').map(str::parse::<u8>).map(|part| part.is_ok()).eq([true, true]);
    let could_be_lists = profile.candidate.bins.is_none() && texts.clone().any(|(text, _)| is_pair(text));
    if notation == Notation::DecimalComma && could_be_lists {
        remarks.push(Reading::DecimalCommas);
    }
    let short = texts.clone().filter(|(text, _)| notation.is_date() && notation::has_short_year(text));
    if let Some((day, text)) =
        short.filter_map(|(text, value)| Some((notation.read(value)?.point()? as i32, text))).max()
    {
        remarks.push(Reading::ShortYears { example: text.clone(), day });
    }
    let symbols = SYMBOLS.iter().filter(|symbol| texts.clone().any(|(text, _)| text.contains(**symbol))).collect_vec();
    if symbols.len() > 1 {
        remarks.push(Reading::MixedUnits(symbols.into_iter().collect()));
    }
    let markers = profile.labels().filter(|text| notation::is_missing(text)).sorted().collect_vec();
    if !markers.is_empty() {
        remarks.push(Reading::Markers(markers.into_iter().collect()));
    }
    remarks.extend((notation == Notation::CompactDate).then_some(Reading::CompactDates));
    remarks
}

/// Why a column that comes close to being a scale is read as labels.
pub fn why_labels(profile: &Profile) -> Option<Reading> {
    if let Some(&notation) = Notation::fitting(&profile.specimens()).first() {
        return not_numbers(profile, notation);
    }
    let is_stray = |label: &&str| !Notation::ALL.iter().any(|notation| notation.read(&Value::text(label)).is_some());
    let is_padded = |label: &&str| label.starts_with('0') && label.bytes().all(|byte| byte.is_ascii_digit());
    let has_unit = |label: &str| {
        label.rsplit_once(' ').is_some_and(|(number, unit)| unit.chars().all(char::is_alphabetic) && !is_stray(&number))
    };
    let strays: Vec<&str> = profile.labels().sorted_unstable().filter(is_stray).take(SCALE_VALUES).collect();
    let has_few_strays = strays.len() < SCALE_VALUES / 2 && profile.distinct() > SCALE_VALUES + strays.len();
    let is_scale = has_few_strays || (strays.len() == SCALE_VALUES && profile.labels().all(has_unit));
    (is_scale && !strays.is_empty() && !strays.iter().any(is_padded))
        .then(|| Reading::StrayLabels(strays.into_iter().collect()))
}
