//! The means of a number by each other variable.
//!
//! A sum over one person is that person's salary. So the smallest groups are pooled until each pool
//! has five known values. Where groups nest, as zips do in states, pools stay within those of the
//! wider variable, and so no smaller sum follows by subtracting one table from the other.

use crate::data::counting::Sum;
use crate::data::groupings::Groupings;
use crate::network::margins::Means;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use std::collections::BTreeMap;

const LEAST_VALUES: f64 = 5.0;

/// The means by each axis. `look_ups` has, for
/// a variable, the narrower ones that it determines. A row `counts_people` if it stands for several.
pub fn pool(
    number: usize,
    by_axis: &BTreeMap<usize, &[Sum]>,
    look_ups: &HashMap<usize, Vec<(usize, Vec<u16>)>>,
    groupings: &Groupings,
    counts_people: bool,
) -> Vec<Means> {
    let mut pools: HashMap<usize, Vec<u16>> = HashMap::default();
    let mut results = Vec::new();
    for (&axis, &sums) in by_axis.iter().sorted_by_key(|(axis, _)| (groupings.sizes[**axis], **axis)) {
        let values = sums.iter().map(|sum| if counts_people { sum.mass.max(sum.rows) } else { sum.rows }).collect_vec();
        let wider = look_ups.get(&axis).into_iter().flatten().filter_map(|(to, states)| Some((pools.get(to)?, states)));
        let classes = match wider.max_by_key(|(pools, _)| pools.len()) {
            _ if groupings.is_fine(axis) => {
                let bins = (0..sums.len()).map(|group| groupings.state(axis, group).0).collect_vec();
                let mut of_bins = vec![0.0; groupings.sizes[groupings.variable(axis)]];
                bins.iter().zip(&values).for_each(|(&bin, values)| of_bins[bin] += values);
                let pools = merge(&of_bins, &vec![0; of_bins.len()]);
                bins.into_iter().map(|bin| pools[bin]).collect()
            }
            Some((pools, states)) => states.iter().map(|&state| pools[usize::from(state)]).collect(),
            None => vec![0; sums.len()],
        };
        // By its own bins, a number has only its overall mean: the histogram has the rest.
        let own = if axis == number { vec![0; sums.len()] } else { merge(&values, &classes) };
        let mut totals = vec![Sum::default(); usize::from(own.iter().copied().max().unwrap_or(0)) + 1];
        sums.iter().zip(&own).for_each(|(sum, &pool)| totals[usize::from(pool)].add(sum));
        let is_enough = axis == number || values.iter().sum::<f64>() >= LEAST_VALUES;
        let means = totals.iter().map(|sum| if is_enough { sum.total / sum.mass } else { f64::NAN }).collect();
        let groups = sums.iter().zip(&own).map(|(sum, &pool)| (sum.mass.min(f32::MAX.into()) as f32, pool)).collect();
        results.push(Means { axis, groups, means });
        pools.extend((axis != number).then_some((axis, own)));
    }
    results
}

/// The groups of `axis`, by either grouping of the variable that the `means` are by, whose own
/// mean those do not give away.
pub fn hidden(means: &Means, axis: usize, groupings: &Groupings) -> Vec<u16> {
    let in_both = |own: usize, group: usize| if axis == means.axis { group } else { groupings.state(own, group).0 };
    let filled = means.groups.iter().enumerate().filter(|(_, (mass, _))| *mass > 0.0);
    let members = filled.map(|(group, &(_, pool))| (pool, in_both(means.axis, group))).unique().into_group_map();
    let shared: HashSet<usize> = members.into_values().filter(|groups| groups.len() > 1).flatten().collect();
    (0..groupings.sizes[axis])
        .filter(|&group| shared.contains(&in_both(axis, group)))
        .map(|group| group as u16)
        .collect()
}

/// The pool of each group. Within each of the `classes`, the groups with too few `values` form one
/// pool, together with the smallest others that it takes to have enough.
fn merge(values: &[f64], classes: &[u16]) -> Vec<u16> {
    let order = (0..values.len())
        .sorted_by(|&a, &b| classes[a].cmp(&classes[b]).then(values[a].total_cmp(&values[b])))
        .collect_vec();
    let (mut pools, mut next) = (vec![0; values.len()], 0);
    for class in order.chunk_by(|&a, &b| classes[a] == classes[b]) {
        let mut pooled = 0.0;
        for &group in class {
            if pooled >= LEAST_VALUES && values[group] >= LEAST_VALUES {
                next += 1;
            }
            (pools[group], pooled) = (next as u16, pooled + values[group]);
        }
        next += 1;
    }
    pools
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_small_group_takes_the_next_smallest_of_its_class() {
        assert_eq!(merge(&[50.0, 2.0, 9.0, 3.0, 2.0, 7.0, 0.0], &[0, 0, 0, 1, 1, 1, 1]), [1, 0, 0, 2, 2, 3, 2]);
    }
}
