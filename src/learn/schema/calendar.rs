//! Bins that are days, weeks, months, quarters or years.

use crate::data::sketch::Bucket;
use crate::data::value::{Value, civil_date};
use crate::error::{Error, Result};
use crate::learn::spec::Period;
use crate::text::{grouped, quoted};
use jiff::civil::Date;

/// The days of about 27 years.
const MAX_PERIODS: usize = 10_000;

/// The first day of the period that `day` is in, and of the next. A week starts on Monday.
pub fn around(period: Period, day: f64) -> (f64, f64) {
    let date = civil_date(day as i32);
    let months = |first: i8, last: i8| {
        let [first, last] =
            [first, last].map(|month| Date::new(date.year(), month, 1).expect("a month of a valid year"));
        let [first, last] = [first, last.last_of_month()].map(|date| Value::date(date).point().expect("a date"));
        (first, last + 1.0)
    };
    let (monday, quarter) = (day - f64::from(date.weekday().to_monday_zero_offset()), (date.month() - 1) / 3 * 3);
    match period {
        Period::Day => (day, day + 1.0),
        Period::Week => (monday, monday + 7.0),
        Period::Month => months(date.month(), date.month()),
        Period::Quarter => months(quarter + 1, quarter + 3),
        Period::Year => months(1, 12),
    }
}

/// The edges and the labels of every period from the first of the `days` to the last.
pub fn bins(name: &str, period: Period, days: &[Bucket]) -> Result<(Vec<f64>, Vec<String>)> {
    let (first, last) = (days[0].low, days[days.len() - 1].high);
    let periods =
        std::iter::successors(Some(around(period, first)), |&(_, next)| (next <= last).then(|| around(period, next)));
    let periods: Vec<(f64, f64)> = periods.take(MAX_PERIODS + 1).collect();
    if periods.len() > MAX_PERIODS {
        return Err(Error::limit(format!(
            "column {} would have over {} bins",
            quoted(name),
            grouped(MAX_PERIODS as f64)
        ))
        .detail(format!("Its dates run from {} to {}.", civil_date(first as i32), civil_date(last as i32)))
        .hint("Choose a longer period, or list dates that stand for none in missing."));
    }
    let label = |&(start, next): &(f64, f64)| {
        let date = civil_date(start as i32);
        match period {
            Period::Day => date.to_string(),
            Period::Week => format!("[{date},{})", civil_date(next as i32)),
            Period::Month => format!("{:04}-{:02}", date.year(), date.month()),
            Period::Quarter => format!("{:04}-Q{}", date.year(), (date.month() + 2) / 3),
            Period::Year => format!("{:04}", date.year()),
        }
    };
    Ok((periods[1..].iter().map(|(start, _)| *start).collect(), periods.iter().map(label).collect()))
}
