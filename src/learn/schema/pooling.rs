//! Under `min_count`, pools the labels that few rows have.

use super::links;
use super::profile::Profile;
use crate::data::variable::{Domain, Place, Variable};
use crate::learn::disclosure::MinCount;
use itertools::Itertools;

const POOL: &str = "(other)";
/// A pool that is too small takes in the next rarest label, if that has no more than this share of the rows.
const SMALL_SHARE: f64 = 0.05;

/// The variable with one last state for its rare labels. Where that state would be rare too, or would
/// cost a large group its label, they are read as NULL.
pub fn pool(variable: Variable, profiles: &[Profile], min_count: MinCount) -> Variable {
    let Domain::Labels { matching, ordered } = variable.domain else { return variable };
    let of_columns = profiles.iter().map(|profile| links::masses(&variable, profile)).collect_vec();
    // Relations may hold the same people, so their rows are not added up.
    let rows = |states: &[usize]| {
        of_columns.iter().map(|own| states.iter().map(|&state| own[state]).sum()).fold(0.0, f64::max)
    };
    let all = (0..variable.states.len()).collect_vec();
    let (mut rare, mut kept): (Vec<usize>, Vec<usize>) = all.iter().partition(|&&own| min_count.is_thin(rows(&[own])));
    if rare.is_empty() {
        return variable;
    }
    let rarest = kept.iter().position_min_by(|&&a, &&b| rows(&[a]).total_cmp(&rows(&[b])));
    if let Some(at) = rarest.filter(|&at| rows(&[kept[at]]) <= SMALL_SHARE * rows(&all))
        && rows(&rare) > 0.0
        && min_count.is_thin(rows(&rare))
    {
        rare.push(kept.remove(at));
    }
    let has_pool = kept.is_empty() || !min_count.is_thin(rows(&rare));

    let mut states = kept.iter().map(|&state| variable.states[state].clone()).collect_vec();
    let mut spans = kept.iter().filter_map(|&state| variable.spans.get(state).cloned()).collect_vec();
    if has_pool {
        let mut names = std::iter::successors(Some(POOL.to_owned()), |name| Some(format!("({name})")));
        states.extend(names.find(|name| states.iter().all(|state| matching.key(state) != matching.key(name))));
        spans.push(None);
    }
    let domain = Domain::Labels { matching, ordered: ordered && !has_pool };
    let mut pooled = Variable::new(variable.name, variable.sql_type, states, domain);
    pooled.spans = if spans.iter().any(Option::is_some) { spans } else { Vec::new() };
    pooled.encoders = variable.encoders;
    pooled.rare = Some(if has_pool { Place::State(kept.len() as u16) } else { Place::Missing });
    pooled
}
