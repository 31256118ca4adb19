//! Answers from a margin that is too large for a dense table, such as zip by product.

use super::cache::{Layout, SparseTable};
use super::counts::{holders, single, stored};
use crate::data::table::Table;
use crate::error::Result;
use crate::infer::engine::Engine;
use crate::infer::evidence::Evidence;
use crate::network::Network;
use crate::network::conditional::normalize;
use itertools::Itertools;
use std::rc::Rc;

pub fn table(engine: &mut Engine, given: &[usize], target: usize) -> Result<Layout> {
    let network = engine.network.clone();
    let groupings = network.groupings();
    let scope = groupings.scope([given, &[target]].concat());
    let (mut listed, mut rest, mut rows) =
        (None::<Table>, scope.sizes().iter().map(|&size| vec![0.0; size]).collect_vec(), 0.0);
    for relation in holders(&network, groupings.coarse(&scope).variables()) {
        let found = stored(&network, relation, &scope)?
            .into_iter()
            .find(|margin| groupings.refines(margin.table.scope(), &scope));
        let Some(margin) = found else { continue };
        let table = groupings.sum_to(&margin.table, scope.clone()).into_sparse();
        for (&axis, rest) in scope.variables().iter().zip(&mut rest).filter(|_| !margin.is_complete()) {
            let (all, own) = (single(&network, relation, axis)?, groupings.sum_to(&table, groupings.scope([axis])));
            rest.iter_mut().zip(&all).zip(&*own.values()).for_each(|((rest, all), own)| *rest += (all - own).max(0.0));
        }
        rows += super::counts::margins(&network).relations[relation].rows;
        listed = Some(listed.map(|sum| sum.plus(&table)).unwrap_or(table));
    }
    match listed {
        Some(listed) => {
            engine.adjusted.bytes += 16 * listed.nonzero().len() + 8 * scope.sizes().iter().sum::<usize>();
            Ok(Layout::Sparse(Rc::new(SparseTable { listed, rest, rows })))
        }
        None if scope == groupings.coarse(&scope) => Ok(Layout::Network),
        None => {
            table(engine, &given.iter().map(|&axis| groupings.variable(axis)).collect_vec(), groupings.variable(target))
        }
    }
}

impl SparseTable {
    /// The shares of all rows that are in each group of the target and meet the evidence. The rows
    /// of unlisted cells go to those that have any in the target's groups.
    pub fn slice(&self, network: &Network, evidence: &Evidence) -> Vec<f64> {
        let (cells, given) = (self.listed.nonzero(), self.rest.len() - 1);
        let (width, axes) = (self.rest[given].len(), self.listed.scope().axes().take(given));
        let mut shares = vec![0.0; width];
        for groups in axes.map(|(axis, _)| evidence.groups(network, axis)).multi_cartesian_product() {
            crate::interrupt::check();
            let both = groups.into_iter().zip(self.listed.scope().sizes());
            let (group, weight) =
                both.fold((0, 1.0), |(row, weight), ((group, own), size)| (row * size + group, weight * own));
            let [start, end] =
                [group, group + 1].map(|group| cells.partition_point(|(cell, _)| (*cell as usize) < group * width));
            let own = cells[start..end].iter().map(|&(cell, rows)| (cell as usize - group * width, rows));
            own.clone().for_each(|(state, rows)| shares[state] += weight * rows / self.rows);
            if given == 1 && self.rest[0][group] > 1e-3 {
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
