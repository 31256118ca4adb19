//! Signs that a row of evidence says less than its user thinks.

use super::Network;
use crate::data::label::name_key;
use crate::error::Error;
use crate::interrupt;
use crate::text::{quoted, quoted_list};
use itertools::Itertools;

/// Words that say how a thing is coded, and not which thing it is.
const CODINGS: [&str; 16] = [
    "band", "bin", "bracket", "bucket", "cat", "category", "cd", "class", "code", "group", "grp", "label", "level",
    "name", "range", "tier",
];
/// Stems of this many letters may differ by one slip of the keyboard.
const LONG: usize = 5;

/// `age` for `age_band`, `Age Groups` and `agegrp`.
fn stem(name: &str) -> String {
    let letters: String = name_key(name).chars().filter(|c| c.is_alphanumeric()).collect();
    let singular = letters.strip_suffix('s').unwrap_or(&letters);
    let mut stems = CODINGS.iter().filter_map(|word| letters.strip_suffix(word).or(singular.strip_suffix(word)));
    stems.find(|stem| stem.len() > 2).unwrap_or(&letters).to_owned()
}

/// Numbered or lettered items, such as `item1` and `item2`, are different things.
fn are_alike(first: &str, second: &str) -> bool {
    let is_series = || {
        let ends = [first, second].map(|stem| stem.char_indices().last().map(|(at, _)| &stem[..at]));
        ends[0] == ends[1] || first.matches(char::is_numeric).ne(second.matches(char::is_numeric))
    };
    (first == second && !first.is_empty())
        || (first.len().min(second.len()) >= LONG
            && first.len().abs_diff(second.len()) <= 1
            && !is_series()
            && strsim::osa_distance(first, second) == 1)
}

/// What to warn of, for a row with columns of these `names`. `source` and `matched` are as for
/// [`super::columns::match_columns`] and its result.
pub fn about_row(network: &Network, source: Option<&str>, names: &[&str], matched: &[(usize, usize)]) -> Option<Error> {
    let (provenance, model) = (network.model().provenance.as_ref(), quoted(network.name()));
    let (all, name) = (0..network.variables().len(), |variable: usize| &network.variables()[variable].name);
    let is_supplied = |variable: usize| matched.binary_search_by_key(&variable, |own| own.0).is_ok();
    let links = all.clone().filter(|&own| provenance.is_some_and(|from| from.holders(own).count() > 1)).collect_vec();
    let has_no_link = !links.is_empty() && !links.iter().any(|&link| is_supplied(link));
    let links = || format!("The links are {}.", quoted_list(links.iter().map(|&link| name(link))));

    // A row of one of the model's relations is not expected to have the variables of the others.
    let relation = provenance.and_then(|from| from.relations.iter().find(|own| Some(&*own.source) == source));
    let unused = (0..names.len()).filter(|&column| matched.iter().all(|own| own.1 != column));
    let unused = unused.map(|column| (names[column], stem(names[column]))).collect_vec();
    let mut lacking =
        all.filter(|&own| !unused.is_empty() && !is_supplied(own) && relation.is_none_or(|from| from.holds(own)));
    let near = lacking.find_map(|variable| {
        interrupt::check();
        let wanted = stem(name(variable));
        Some((unused.iter().find(|column| are_alike(&column.1, &wanted))?.0, name(variable)))
    });
    match near {
        Some((column, variable)) => Some(Error {
            detail: has_no_link.then(|| format!("The row has no link either. {}", links())),
            ..Error::invalid(format!(
                "column {} of the row given as evidence is no variable of model {model}, and is left out",
                quoted(column)
            ))
            .hint(format!("Perhaps it is {}, which the row lacks. If so, rename it with AS.", quoted(variable)))
        }),
        None => has_no_link.then(|| {
            Error::invalid(format!("the row given as evidence has no link of model {model}"))
                .detail(links())
                .hint("Answers across relations rest on the links. Add their columns to the row, under these names.")
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codings_and_slips_are_near_and_other_things_are_not() {
        let is_near = |(first, second): (&str, &str)| are_alike(&stem(first), &stem(second));
        let near = [("age_group", "age_band"), ("AgeGrp", "age"), ("educaton", "education"), ("regions", "region")];
        let far = [("item1", "item2"), ("item_a", "item_b"), ("order_id", "order_total"), ("wage", "age")];
        assert!(near.into_iter().all(is_near) && !far.into_iter().any(is_near));
    }
}
