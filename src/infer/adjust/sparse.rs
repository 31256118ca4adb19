//! Answers from the margin of a pair that is too large for a dense table, such as zip by product.

use super::cache::{Layout, SparsePair};
use super::counts::{holders, single, stored};
use crate::data::table::Table;
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::network::conditional::normalize;
use std::rc::Rc;

pub fn pair(engine: &mut Engine, given: usize, target: usize) -> Result<Layout> {
    let network = engine.network.clone();
    let groupings = network.groupings();
    let scope = groupings.scope([given, target]);
    let (mut listed, mut rest, mut rows) =
        (None::<Table>, [given, target].map(|axis| vec![0.0; groupings.sizes[axis]]), 0.0);
    for relation in holders(&network, groupings.coarse(&scope).variables()) {
        let found = stored(&network, relation, &scope)?
            .into_iter()
            .find(|margin| groupings.refines(margin.table.scope(), &scope));
        let Some(margin) = found else { continue };
        let table = groupings.sum_to(&margin.table, scope.clone()).into_sparse();
        for (axis, rest) in [given, target].into_iter().zip(&mut rest) {
            let (all, own) = (single(&network, relation, axis)?, groupings.sum_to(&table, groupings.scope([axis])));
            if !margin.is_complete() {
                rest.iter_mut()
                    .zip(&all)
                    .zip(&*own.values())
                    .for_each(|((rest, all), own)| *rest += (all - own).max(0.0));
            }
        }
        rows += super::counts::margins(&network).relations[relation].rows;
        listed = Some(listed.map_or_else(|| table.clone(), |sum| sum.plus(&table)));
    }
    match listed {
        Some(listed) => {
            engine.adjusted.bytes += 16 * listed.nonzero().len() + 8 * (rest[0].len() + rest[1].len());
            Ok(Layout::Sparse(Rc::new(SparsePair { listed, rest, rows })))
        }
        None if scope == groupings.coarse(&scope) => Ok(Layout::Network),
        None => pair(engine, groupings.variable(given), groupings.variable(target)),
    }
}

impl SparsePair {
    /// The shares of all rows that are in each group of the target and in the given `groups`, which
    /// come with their weights. The rows of unlisted cells go to those that have any in the
    /// target's groups.
    pub fn slice(&self, groups: &[(usize, f64)]) -> Vec<f64> {
        let (cells, width) = (self.listed.nonzero(), self.rest[1].len());
        let mut shares = vec![0.0; width];
        for &(group, weight) in groups {
            let [start, end] =
                [group, group + 1].map(|group| cells.partition_point(|(cell, _)| (*cell as usize) < group * width));
            let own = cells[start..end].iter().map(|&(cell, rows)| (cell as usize - group * width, rows));
            own.clone().for_each(|(state, rows)| shares[state] += weight * rows / self.rows);
            if self.rest[0][group] > 1e-3 {
                let mut rest = self.rest[1].clone();
                own.for_each(|(state, _)| rest[state] = 0.0);
                normalize(&mut rest);
                shares
                    .iter_mut()
                    .zip(rest)
                    .for_each(|(share, part)| *share += weight * part * self.rest[0][group] / self.rows);
            }
        }
        shares
    }
}
