//! One cell of a relation, independent of its SQL type.

use super::label;
use crate::frozen::v1::label::{EXACT_INTEGERS, plain_number, spell};
use jiff::{SignedDuration, civil};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::hash::{Hash, Hasher};

const EPOCH: civil::Date = civil::date(1970, 1, 1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Value {
    Null,
    Bool(bool),
    /// Finite, and never negative zero.
    Number(f64),
    /// Days since 1970-01-01.
    Date(i32),
    /// Tidy and not empty.
    Text(String),
}

impl Value {
    /// NaN and the infinities become text, which a column of numbers reads as missing.
    #[inline]
    pub fn number(number: f64) -> Self {
        if number.is_finite() { Self::Number(number + 0.0) } else { Self::Text(number.to_string()) }
    }

    pub fn integer(integer: i128) -> Self {
        if integer.unsigned_abs() < EXACT_INTEGERS.into() {
            Self::Number(integer as f64)
        } else {
            Self::Text(integer.to_string())
        }
    }

    /// Blank text is NULL. Text that is exactly how a number prints is that number, which loses
    /// nothing, unless it could be one with thousands, as `1.234` could.
    pub fn text(text: &str) -> Self {
        let text = label::tidy(text);
        let is_printed = |number: &f64| match text.split_once('.') {
            Some((_, decimals)) => decimals.len() != 3 && !decimals.ends_with('0') && spell(*number) == text,
            None => text.bytes().all(|byte| byte.is_ascii_digit()) || spell(*number + 0.0) == text,
        };
        match plain_number(&text).filter(is_printed) {
            _ if text.is_empty() => Self::Null,
            Some(number) => Self::Number(number),
            None => Self::Text(text.into_owned()),
        }
    }

    pub fn date(date: civil::Date) -> Self {
        Self::Date((date.duration_since(EPOCH).as_hours() / 24) as i32)
    }

    /// The value of a JSON scalar.
    pub fn from_json(json: &serde_json::Value) -> Option<Self> {
        use serde_json::Value as Json;
        match json {
            Json::Null => Some(Self::Null),
            Json::Bool(truth) => Some(Self::Bool(*truth)),
            Json::Number(number) => number.as_i128().map(Self::integer).or(number.as_f64().map(Self::number)),
            Json::String(text) => Some(Self::text(text)),
            Json::Array(_) | Json::Object(_) => None,
        }
    }

    /// A number, or the day number of a date.
    pub fn point(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Date(days) => Some(f64::from(*days)),
            _ => None,
        }
    }

    /// What the value means as a boolean, in any spelling that PostgreSQL accepts in full.
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Bool(truth) => Some(*truth),
            Self::Null | Self::Date(_) => None,
            _ => match self.to_string().to_ascii_lowercase().as_str() {
                "t" | "true" | "y" | "yes" | "on" | "1" | "1.0" => Some(true),
                "f" | "false" | "n" | "no" | "off" | "0" | "0.0" => Some(false),
                _ => None,
            },
        }
    }
}

/// The calendar date of a day number, within the years -9999 to 9999.
pub fn civil_date(days: i32) -> civil::Date {
    EPOCH.saturating_add(SignedDuration::from_hours(i64::from(days) * 24))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(truth) => truth.fmt(f),
            Self::Number(number) => f.write_str(&spell(*number)),
            Self::Date(days) => civil_date(*days).fmt(f),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => 2u8.hash(state),
            Self::Bool(truth) => truth.hash(state),
            Self::Number(number) => number.to_bits().hash(state),
            Self::Date(days) => days.hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_a_number_only_if_it_prints_as_it_was_spelled() {
        assert_eq!(Value::text(" 41"), Value::Number(41.0));
        assert_eq!(Value::text("1.5"), Value::Number(1.5));
        assert_eq!(Value::text(" \u{a0}"), Value::Null);
        for code in ["02134", "1E5", "12345678901234567890", "inf", "1,5", "1.10", "1.234", "1.5E+03", "+1", "-0", ".5"]
        {
            assert_eq!(Value::text(code), Value::Text(code.into()));
        }
    }

    #[test]
    fn dates_count_days_from_1970() {
        assert_eq!(Value::date(civil::date(2000, 1, 1)), Value::Date(10_957));
        assert_eq!(Value::Date(-1).to_string(), "1969-12-31");
    }
}
