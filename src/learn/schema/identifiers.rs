//! Tells keys, codes and free text from ordinary columns.

use super::profile::Profile;
use crate::data::column::MAX_LABEL_BYTES;
use crate::data::notation::{self, Notation};
use crate::data::variable::MAX_STATES;
use crate::error::{Error, Result};
use crate::learn::spec::Candidate;
use crate::network::finding::Skip;
use crate::text::{grouped, quoted};

/// The last words of names that identify things, and of names whose numbers are no quantities.
const IDENTIFIERS: [&str; 4] = ["key", "phone", "ssn", "rownum"];
const CODES: [&str; 10] = ["code", "zip", "zipcode", "zip5", "postcode", "postalcode", "postal", "plz", "fips", "sku"];
/// Any last word that ends in `id` identifies things too, unless it ends in one of these.
const WORDS_IN_ID: [&str; 14] = [
    "aid", "oid", "bid", "kid", "valid", "solid", "liquid", "fluid", "acid", "lipid", "rapid", "humid", "covid", "brid",
];
/// These identify things only where there are many of them.
const NUMBERS: [&str; 4] = ["no", "nr", "num", "number"];
/// An identifier with more values than this is not taken for a set of categories.
const CATEGORIES: usize = 1000;
/// With fewer rows, consecutive numbers may well be data.
const LEAST_NUMBERED_ROWS: f64 = 20.0;

pub enum Role {
    Variable,
    /// A variable that is a key in one relation and is referred to in another.
    JoinKey,
    /// An identifier with many values, which is kept only if nothing else links its relations.
    Reference,
    Skipped(Skip),
    /// No relation has a value for it.
    Absent,
}

/// `id` for `customer_id`, `Customer ID` or `customerId`. Nothing for `lines_of_code`.
fn last_word(name: &str) -> String {
    let mut words = name.rsplit(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let word = words.next().unwrap_or("");
    if words.next().is_some_and(|before| ["of", "on", "per", "by", "in"].contains(&before.to_lowercase().as_str())) {
        return String::new();
    }
    let humps =
        word.char_indices().zip(word.chars().skip(1)).filter(|((_, a), b)| a.is_lowercase() && b.is_uppercase());
    word[humps.last().map_or(0, |((at, letter), _)| at + letter.len_utf8())..].to_lowercase()
}

fn names_an_identifier(name: &str) -> bool {
    let word = last_word(name);
    IDENTIFIERS.contains(&word.as_str())
        || (word.ends_with("id")
            && !["mid", "grid"].contains(&word.as_str())
            && !WORDS_IN_ID.iter().any(|end| word.ends_with(end)))
}

fn names_a_code(name: &str) -> bool {
    names_an_identifier(name) || CODES.contains(&last_word(name).as_str())
}

/// Whether its numbers are names for things, and no quantities.
pub fn is_code(candidate: &Candidate) -> bool {
    candidate.is_categorical || (candidate.bins.is_none() && names_a_code(&candidate.name))
}

pub fn too_many_states(candidate: &Candidate) -> Error {
    Error::limit(format!("column {} has too many different values", quoted(&candidate.name)))
        .detail(format!(
            "A variable has at most {} states, whose labels take at most {} MB.",
            grouped(MAX_STATES as f64),
            MAX_LABEL_BYTES >> 20
        ))
        .hint("Group its values in a view.")
}

pub fn role(profiles: &[Profile]) -> Result<Role> {
    let Some(candidate) = profiles.first().map(|profile| profile.candidate) else { return Ok(Role::Absent) };
    let all = |holds: &dyn Fn(&Profile) -> bool| profiles.iter().all(holds);
    let has_overflowed = profiles.iter().any(Profile::is_lost);
    let has_many = profiles.iter().any(|profile| profile.distinct() > CATEGORIES);
    let is_numbered = has_many
        && NUMBERS.contains(&last_word(&candidate.name).as_str())
        && all(&|profile| profile.whole_range().is_some());
    let is_identifier = is_numbered || names_an_identifier(&candidate.name);
    let is_shared = profiles.len() > 1;
    Ok(match () {
        () if (candidate.is_forced || candidate.is_kept) && has_overflowed => return Err(too_many_states(candidate)),
        () if candidate.is_forced => Role::Variable,
        () if candidate.is_kept => {
            let is_join_key = is_shared && is_identifier && (has_many || profiles.iter().any(|own| is_key(own, true)));
            if is_join_key { Role::JoinKey } else { Role::Variable }
        }
        () if has_overflowed && is_identifier => Role::Skipped(Skip::Reference { is_shared }),
        () if has_overflowed => Role::Skipped(Skip::TooManyValues),
        () if all(&|profile| mostly(profile, is_email)) => Role::Skipped(Skip::Email),
        () if all(&|profile| mostly(profile, |text| notation::timestamp(text).is_some())) => {
            Role::Skipped(Skip::Timestamp)
        }
        () if all(&|profile| is_key(profile, is_identifier)) => Role::Skipped(Skip::Key { is_shared }),
        () if is_identifier && has_many => Role::Reference,
        () if is_identifier && profiles.iter().any(|profile| is_key(profile, true)) => Role::JoinKey,
        () if all(&is_free_text) => Role::Skipped(Skip::FreeText),
        () => Role::Variable,
    })
}

/// Whether most of the distinct values are labels of some kind.
fn mostly(profile: &Profile, is_such: impl Fn(&str) -> bool) -> bool {
    2 * profile.labels().filter(|label| is_such(label)).count() > profile.distinct()
}

fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(_, host)| host.contains('.')) && !text.contains(' ')
}

fn is_key(profile: &Profile, is_identifier: bool) -> bool {
    let rows = profile.known_rows();
    // A row number may have gaps where rows were deleted. A short run from elsewhere than 1 may be ages.
    let is_dense = |(low, high): (f64, f64)| {
        (rows - 1.5..2.0 * rows).contains(&(high - low)) && (low <= 1.0 || rows > 10.0 * LEAST_NUMBERED_ROWS)
    };
    let unique_share =
        || profile.column.distinct_share(profile.kept_rows) * profile.totals.rows as f64 / profile.totals.copies;
    if is_identifier || profile.attribute.is_key {
        unique_share() >= 0.99
    } else {
        rows >= LEAST_NUMBERED_ROWS && profile.whole_range().is_some_and(is_dense) && unique_share() >= 1.0
    }
}

fn is_free_text(profile: &Profile) -> bool {
    let rows = profile.known_rows();
    rows >= 50.0 && profile.labels().count() as f64 > 0.8 * rows && Notation::fitting(&profile.specimens()).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_known_by_their_last_word() {
        for name in ["customer_id", "Customer ID", "customerId", "CustomerID", "customerid", "zip", "home_postal_code"]
        {
            assert!(names_a_code(name), "{name}");
        }
        for name in ["paid", "PAID", "valid", "turkey", "id_count", "code_length", "lines_of_code", ""] {
            assert!(!names_a_code(name), "{name}");
        }
    }
}
