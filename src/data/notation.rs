//! The ways in which a text column spells numbers and dates.

use super::value::Value;
use crate::frozen::v1::label::plain_number;
use jiff::civil;
use serde::{Deserialize, Serialize};

/// What people and spreadsheets write for a missing number or date, in lower case.
const MISSING: [&str; 19] = [
    "na",
    "n/a",
    "n.a.",
    "null",
    "\\n",
    "none",
    "nan",
    "inf",
    "-inf",
    "infinity",
    "-infinity",
    "?",
    "-",
    ".",
    "#n/a",
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
];
/// A scale has at most so many values like `85+`. With more, they are labels.
pub const MAX_OPEN_ENDS: usize = 10;
/// Units that may stand beside a number.
pub const SYMBOLS: [char; 5] = ['$', '€', '£', '¥', '%'];
/// The integers of the years 1800 to 2199.
const COMPACT_DATES: std::ops::Range<f64> = 18e6..22e6;
const CLEAR_DATES: [&str; 11] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
];
const DAY_FIRST: [&str; 4] = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Notation {
    /// `1234.5`, `1,234.50`, `$1,234`, `12%`.
    DecimalPoint,
    /// `1234,5`, `1.234,50 €`.
    DecimalComma,
    /// `2024-01-31`, `31 Jan 2024`, `January 31, 2024`.
    ClearDate,
    /// Also `31/01/2024`.
    DayFirst,
    /// Also `01/31/2024`.
    MonthFirst,
    /// Also the integer 20240131.
    CompactDate,
}

impl Notation {
    pub const ALL: [Self; 6] =
        [Self::DecimalPoint, Self::DecimalComma, Self::ClearDate, Self::DayFirst, Self::MonthFirst, Self::CompactDate];

    /// The notations in which all `values` can be read, the likeliest first.
    pub fn fitting(values: &[Value]) -> Vec<Self> {
        let mut fitting: Vec<Self> = Self::ALL.into_iter().filter(|notation| notation.fits(values)).collect();
        // Whoever writes the decimals of `1.200` in full does not write `950` without any.
        if fitting.starts_with(&[Self::DecimalPoint, Self::DecimalComma])
            && values.iter().any(|value| matches!(value, Value::Number(_)))
            && values.iter().any(|value| is_padded(value, '.'))
        {
            fitting.swap(0, 1);
        }
        fitting
    }

    fn fits(self, values: &[Value]) -> bool {
        let (mut plain, mut open) = (0, 0);
        for value in values {
            match self.read(value) {
                Some(read) => plain += usize::from(read != Value::Null),
                None if open < MAX_OPEN_ENDS && self.open_end(value).is_some() => open += 1,
                None => return false,
            }
        }
        open <= plain
    }

    /// The bound of a value such as `85+` or `<5`, and the nearest float beyond it.
    pub fn open_end(self, value: &Value) -> Option<(f64, f64)> {
        const ABOVE: ([&str; 4], [&str; 5]) =
            ([">=", ">", "≥", "over "], ["+", " or more", " and over", " or older", " and above"]);
        const BELOW: ([&str; 5], [&str; 4]) =
            (["<=", "<", "≤", "under ", "less than "], ["-", " or less", " or fewer", " or younger"]);
        let Value::Text(text) = value else { return None };
        let text = text.to_ascii_lowercase();
        let bound = |prefixes: &[&str], suffixes: &[&str]| {
            let stripped = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix));
            let bare = stripped.or_else(|| suffixes.iter().find_map(|suffix| text.strip_suffix(suffix)))?;
            if let Value::Number(bound) = self.read(&Value::text(bare))? { Some(bound) } else { None }
        };
        let above = bound(&ABOVE.0, &ABOVE.1).map(|bound| (bound, bound.next_up()));
        above
            .or_else(|| bound(&BELOW.0, &BELOW.1).map(|bound| (bound, bound.next_down())))
            .filter(|(_, beyond)| beyond.is_finite())
    }

    pub fn is_date(self) -> bool {
        self >= Self::ClearDate
    }

    /// The number, date or NULL that `value` spells, if it follows this notation.
    pub fn read(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (_, Value::Null) => Some(Value::Null),
            (_, Value::Text(text)) if is_missing(text) => Some(Value::Null),
            (Self::DecimalPoint, Value::Number(_)) => Some(value.clone()),
            (Self::DecimalComma, Value::Number(number)) if number.fract() == 0.0 => Some(value.clone()),
            (Self::DecimalPoint, Value::Text(text)) => number(text, ',', '.'),
            (Self::DecimalComma, Value::Text(text)) => number(text, '.', ','),
            (_, Value::Date(_)) if self.is_date() => Some(value.clone()),
            (Self::CompactDate, Value::Number(number)) => compact_date(*number).map(Value::date),
            (Self::ClearDate | Self::CompactDate, Value::Text(text)) => date(text, &[]),
            (Self::DayFirst, Value::Text(text)) => date(text, &DAY_FIRST),
            (Self::MonthFirst, Value::Text(text)) => date(text, &MONTH_FIRST),
            _ => None,
        }
    }
}

/// Whether an open-ended value covers its bound, as `85+` does and `>85` does not.
pub fn includes_bound(open_end: &str) -> bool {
    let text = open_end.to_ascii_lowercase();
    text.contains('=') || ![">", "<", "over ", "under ", "less than "].iter().any(|prefix| text.starts_with(prefix))
}

/// Whether text among numbers or dates says that there is no value.
pub fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// Whether text has decimals after `point` that end in a zero.
pub fn is_padded(value: &Value, point: char) -> bool {
    matches!(value, Value::Text(text) if text.contains(point) && text.ends_with('0'))
}

pub fn has_short_year(date: &str) -> bool {
    !without_time(date).as_bytes().windows(4).any(|run| run.iter().all(u8::is_ascii_digit))
}

/// The year, month and day of an integer such as 20150131.
fn compact_parts(number: f64) -> Option<(i16, i8, i8)> {
    let digits = (number.fract() == 0.0 && COMPACT_DATES.contains(&number)).then_some(number as i32)?;
    Some(((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8))
}

pub fn compact_date(number: f64) -> Option<civil::Date> {
    compact_parts(number).and_then(|(year, month, day)| civil::Date::new(year, month, day).ok())
}

pub fn compact_number(date: civil::Date) -> f64 {
    f64::from(i32::from(date.year()) * 10_000 + i32::from(date.month()) * 100 + i32::from(date.day()))
}

/// The day number that an integer compares as. For 20150100 or 20151232 it lies between two days.
pub fn compact_day(number: f64) -> Option<f64> {
    let (year, month, day) = compact_parts(number)?;
    let first = civil::Date::new(year, month.clamp(1, 12), 1).ok()?;
    let (date, shift) = match compact_date(number) {
        Some(date) => (date, 0.0),
        None if month == 0 || (day == 0 && month <= 12) => (first, -0.5),
        None => (first.last_of_month(), 0.5),
    };
    Some(Value::date(date).point()? + shift)
}

/// A day number before or after all dates, for a number such as 0 that is so among integer dates.
pub fn beyond_dates(number: f64) -> Option<f64> {
    let day = if number < COMPACT_DATES.start { i32::MIN } else { i32::MAX };
    (!COMPACT_DATES.contains(&number)).then_some(day.into())
}

/// Text such as `2024-01-31 10:00:00+01` without its time of day. Other text stays whole.
fn without_time(text: &str) -> &str {
    let day = text.split_once(':').and_then(|(before, rest)| {
        let (day, hour) = before.rsplit_once([' ', 'T'])?;
        let has_words = rest.chars().any(|c| c.is_lowercase() && !"apm".contains(c));
        (hour.parse::<u8>().is_ok() && rest.starts_with(|c: char| c.is_ascii_digit()) && !has_words).then_some(day)
    });
    day.unwrap_or(text)
}

/// The date of text such as `2024-01-31 10:00`.
pub fn timestamp(text: &str) -> Option<Value> {
    let (day, _) = text.split_once(':')?.0.rsplit_once([' ', 'T'])?;
    date(day, &DAY_FIRST).or_else(|| date(day, &MONTH_FIRST))
}

fn number(text: &str, thousands: char, point: char) -> Option<Value> {
    if let Some(number) = plain_number(text).filter(|_| point == '.') {
        return Some(Value::number(number));
    }
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let (sign, unsigned) = bracketed.or_else(|| text.strip_prefix(['-', '−'])).map_or(("", text), |rest| ("-", rest));
    let bare = unsigned.trim_matches(|c| c == ' ' || SYMBOLS.contains(&c));
    let (whole, fraction) = bare.split_once(point).unwrap_or((bare, "0"));
    let groups: Vec<&str> = whole.split([thousands, ' ', '\'']).collect();
    let in_threes = groups[0].trim_start_matches('-').len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    if groups[0].is_empty() || (groups.len() > 1 && !in_threes) || whole.contains(['e', 'E']) {
        return None;
    }
    // A zero before one digit pads a month or an age. Before more it makes a code.
    let digits = format!(
        "{sign}{}",
        if whole.len() == 2 { whole.strip_prefix('0').unwrap_or(whole).to_owned() } else { groups.concat() }
    );
    plain_number(&digits).and(format!("{digits}.{fraction}").parse().ok()).map(Value::number)
}

fn date(text: &str, extra_formats: &[&str]) -> Option<Value> {
    let text = without_time(text);
    // An early year must be written in full, or the 24 of 5/1/24 would be one.
    let is_meant =
        |date: &civil::Date| date.year() >= 1000 || (date.year() > 0 && text.contains(&format!("{:04}", date.year())));
    let parse = |format: &&str| civil::Date::strptime(format, text).ok().filter(is_meant);
    let could_be_date = (6..=20).contains(&text.len()) && text.ends_with(|c: char| c.is_ascii_digit());
    could_be_date.then(|| CLEAR_DATES.iter().chain(extra_formats).find_map(parse))?.map(Value::date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(notation: Notation, text: &str) -> Option<String> {
        notation.read(&Value::text(text)).map(|value| value.to_string())
    }

    #[test]
    fn numbers_as_spreadsheets_save_them() {
        assert_eq!(read(Notation::DecimalPoint, "$1,234.50").unwrap(), "1234.5");
        assert_eq!(read(Notation::DecimalPoint, "-$5").unwrap(), "-5");
        assert_eq!(read(Notation::DecimalComma, "1.234,5 €").unwrap(), "1234.5");
        assert_eq!(read(Notation::DecimalPoint, "#N/A").unwrap(), "NULL");
        assert_eq!(read(Notation::DecimalPoint, "(12.50)").unwrap(), "-12.5");
        assert_eq!(read(Notation::DecimalPoint, "07").unwrap(), "7");
        for text in ["3,5", "02134", "1 - 10%", "$", "1E5", "12345678901234567890"] {
            assert_eq!(read(Notation::DecimalPoint, text), None, "{text}");
        }
    }

    #[test]
    fn dates_in_several_spellings() {
        assert_eq!(read(Notation::ClearDate, "Jan 5, 2024").unwrap(), "2024-01-05");
        assert_eq!(read(Notation::DayFirst, "5/1/2024").unwrap(), "2024-01-05");
        assert_eq!(read(Notation::MonthFirst, "5/1/24").unwrap(), "2024-05-01");
        assert_eq!(read(Notation::ClearDate, "5/1/2024"), None);
        assert_eq!(timestamp("2024-01-05T10:00:00Z").unwrap().to_string(), "2024-01-05");
    }
}
