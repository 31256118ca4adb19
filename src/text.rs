//! Phrases that messages share.

use itertools::Itertools;

/// How many items a message lists before it counts the rest.
const LISTED: usize = 12;
/// How many characters of a name or label a message shows.
const SHOWN: usize = 100;

/// `"name"`, cut short if it is long.
pub fn quoted(name: &str) -> String {
    match name.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("\"{}...\"", &name[..end]),
        None => format!("\"{name}\""),
    }
}

/// `a, b, c and 40 more`.
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items = items.into_iter();
    let mut head = String::new();
    for (place, item) in items.by_ref().take(LISTED).enumerate() {
        head.extend([if place == 0 { "" } else { ", " }, item.as_ref()]);
    }
    match items.count() {
        0 => head,
        more => format!("{head} and {} more", grouped(more as f64)),
    }
}

/// `"a", "b", "c" and 40 more`.
pub fn quoted_list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    list(items.into_iter().map(|item| quoted(item.as_ref())))
}

/// A count with thousands separators.
pub fn grouped(count: f64) -> String {
    if count >= 1e18 {
        return format!("{count:.1e}");
    }
    let digits = format!("{count:.0}");
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// `1 row` or `1,200 rows`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as f64), if count == 1 { "" } else { "s" })
}

/// A share as a percentage, with one decimal where it is small.
pub fn percent(share: f64) -> String {
    let decimals = usize::from(share < 0.0995);
    format!("{:.decimals$}%", share * 100.0)
}

/// A hint that offers the names nearest to `wanted`, or else lists the `plural` there are.
pub fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone, plural: &str) -> String {
    let head = |name: &str| name.chars().take(SHOWN).collect::<String>().to_lowercase();
    let wanted = head(wanted);
    let nearest = names
        .clone()
        .inspect(|_| crate::interrupt::check())
        .map(|name| (strsim::normalized_damerau_levenshtein(&wanted, &head(name)), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .k_largest_by(3, |a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))
        .map(|(_, name)| quoted(name))
        .join(" or ");
    if nearest.is_empty() {
        format!("The {plural} are {}.", quoted_list(names))
    } else {
        format!("Perhaps you meant {nearest}.")
    }
}
