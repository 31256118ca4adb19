//! When two spellings are one label.

use crate::frozen::v1;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Removes what nobody sees: outer and repeated spaces, and byte-order marks.
pub fn tidy(text: &str) -> Cow<'_, str> {
    let trimmed = text.trim_ascii();
    if trimmed.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && !trimmed.contains("  ") {
        return Cow::Borrowed(trimmed);
    }
    let visible: String = text.chars().filter(|c| !matches!(c, '\u{feff}' | '\u{200b}')).collect();
    Cow::Owned(visible.split_whitespace().join(" "))
}

/// Names of columns and relations that differ only in case or stray spaces have equal keys.
pub fn name_key(name: &str) -> String {
    Matching::Exact.key(&tidy(name)).to_lowercase()
}

/// Which differences between tidy spellings a variable ignores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Matching {
    /// Letter case, accents, kinds of dash, and the spelling of a number.
    Loose,
    /// Letter case.
    Caseless,
    /// Only the choice between composed and decomposed accents, which the others ignore too.
    Exact,
    Format1(v1::Matching),
}

impl Matching {
    /// Spellings of one label have equal keys.
    pub fn key(self, label: &str) -> String {
        match self {
            Self::Loose => v1::label::key(v1::Matching::Loose, label),
            Self::Caseless => v1::label::caseless(label),
            Self::Exact => v1::label::composed(label),
            Self::Format1(matching) => v1::label::key(matching, label),
        }
    }

    /// The groups of `labels` that this matching would merge, in order.
    pub fn collisions<'a>(self, labels: impl IntoIterator<Item = &'a str>) -> Vec<Vec<&'a str>> {
        let groups = labels
            .into_iter()
            .unique_by(|label| Self::Exact.key(label))
            .into_group_map_by(|label| self.key(label))
            .into_values();
        groups.filter(|group| group.len() > 1).map(|group| group.into_iter().sorted().collect()).sorted().collect()
    }
}

/// Whether spellings that differ in case are one word typed carelessly (`male`, `Male`, `MALE`),
/// as opposed to codes in which case carries meaning (`AA`, `Aa`, `aa`; `xK3p`, `Xk3P`).
pub fn is_one_word(spellings: &[&str]) -> bool {
    let is_usual = |word: &str| {
        let tail = word.chars().skip_while(|c| !c.is_alphabetic()).skip(1);
        !word.chars().any(char::is_lowercase) || !tail.into_iter().any(char::is_uppercase)
    };
    let odd = spellings.iter().filter(|spelling| !spelling.split([' ', '-', '_', '.', '/']).all(is_usual));
    let letters = spellings[0].to_lowercase().chars().filter(|c| c.is_alphabetic()).unique().count();
    letters >= 3 && odd.count() <= 1
}

const FIRST_WORDS: [&str; 9] = ["total", "totals", "subtotal", "sum", "all", "both", "overall", "everyone", "persons"];
pub const TOTAL_WORDS: [&str; 3] = ["total", "totals", "subtotal"];
/// The hint where a row such as "Total" is in the way.
pub const NO_SUM: &str = "A total is left out only if the other rows add up to it. Add the rows that are missing, or leave it out in a view.";

/// Whether a label reads like that of a row which adds up others.
pub fn is_named_a_sum(label: &str) -> bool {
    let text = label.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    text == "(,)"
        || words.next().is_some_and(|word| FIRST_WORDS.contains(&word))
        || words.next_back().is_some_and(|word| TOTAL_WORDS.contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_differences_are_removed() {
        assert_eq!(tidy("\u{feff} New \u{a0}York\t"), "New York");
        assert_eq!(Matching::Exact.key("Cafe\u{301}"), "Café");
    }

    #[test]
    fn loose_matching_ignores_case_accents_and_padding() {
        assert_eq!(Matching::Loose.key("CAFÉ"), Matching::Loose.key("cafe"));
        assert_eq!(Matching::Loose.key("02134"), Matching::Loose.key("2134"));
        assert_ne!(Matching::Caseless.key("año"), Matching::Caseless.key("ano"));
    }

    #[test]
    fn words_are_told_from_codes() {
        assert!(is_one_word(&["MALE", "Male", "male"]));
        assert!(is_one_word(&["HS-GRAD", "HS-grad", "Hs-Grad"]));
        assert!(!is_one_word(&["AA", "Aa", "aa"]));
        assert!(!is_one_word(&["AaBbCc", "AABbcc"]));
    }
}
