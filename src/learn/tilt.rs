//! Makes the network's marginals match the data.
//!
//! Parents that the graph leaves unconnected combine in ways that the data never does. Their child
//! then drifts from its observed distribution, and its descendants with it. Where that happens,
//! the child's table is tilted by one factor for each state until the drift is gone.

use super::counts::rows;
use crate::error::Result;
use crate::infer;
use crate::network::conditional::normalize;
use crate::network::{Model, Network};
use ndarray::{Array1, ArrayView2};

/// A total variation below this is left alone, and so is one below `NOISE / √rows`.
const TOLERATED: f64 = 0.003;
const NOISE: f64 = 0.3;
const ROUNDS: usize = 30;
/// The search keeps every question about one family well within this.
const MEMORY: usize = 128 << 20;

fn distance(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).sum::<f64>() / 2.0
}

pub fn apply(model: Model) -> Result<Model> {
    let mut network = Network::new("", model)?;
    let count = network.variables().len();
    // The distribution that each variable has in the model, and the one that it should have.
    let (mut actual, mut wanted) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for child in network.order().to_vec() {
        let parents = match network.parents(child) {
            [] => vec![1.0],
            [only] => actual[*only].clone(),
            several => match infer::joint_without_evidence(&network, several, MEMORY) {
                Ok(joint) => joint,
                Err(_) => break,
            },
        };
        // The network would keep every table that it expands, so this one is expanded apart.
        let table = network.model().tables[child].expand(network.sizes()[child], network.sizes());
        actual[child] = tilted(&parents, table.view(), &Array1::ones(table.ncols()));
        wanted[child] = observed(&network, child, &wanted).unwrap_or_else(|| actual[child].clone());
        let rows =
            network.model().tables[child].counts().unwrap_or_default().iter().map(|(_, count)| count).sum::<f64>();
        if !network.parents(child).is_empty()
            && distance(&actual[child], &wanted[child]) > TOLERATED.max(NOISE / rows.sqrt())
        {
            let tilt = tilt(&parents, table.view(), &wanted[child], 0.5 / rows);
            actual[child] = tilted(&parents, table.view(), &tilt);
            network.tilt(child, tilt.to_vec());
        }
    }
    Ok(network.into_model())
}

/// The child's distribution in its counts, after weighting their rows to the parents' `wanted`
/// distributions, which other relations may have had a say in. `None` if that tells too little.
fn observed(network: &Network, child: usize, wanted: &[Vec<f64>]) -> Option<Vec<f64>> {
    let (parents, size) = (network.parents(child), network.sizes()[child]);
    let provenance = network.model().provenance.as_ref()?;
    // The other relations also know how several links go together.
    if parents.iter().filter(|&&parent| provenance.holders(parent).count() > provenance.holders(child).count()).count()
        > 1
    {
        return None;
    }
    let rows: Vec<_> = rows(network.model().tables[child].counts()?, size).collect();
    let scope = network.scope(parents.iter().copied());
    let states: Vec<_> = rows.iter().map(|row| scope.states(row.index)).collect();
    let mut shares: Vec<f64> = rows.iter().map(|row| row.total).collect();
    normalize(&mut shares);
    let mut worst = 0.0;
    for _ in 0..ROUNDS {
        worst = 0.0;
        for (place, &parent) in parents.iter().enumerate() {
            let mut margin = vec![0.0; network.sizes()[parent]];
            shares.iter().zip(&states).for_each(|(share, states)| margin[states[place]] += share);
            worst = distance(&margin, &wanted[parent]).max(worst);
            for (share, states) in shares.iter_mut().zip(&states).filter(|(share, _)| **share > 0.0) {
                *share *= wanted[parent][states[place]] / margin[states[place]];
            }
        }
        if worst < TOLERATED / 30.0 {
            break;
        }
    }
    let mut observed = vec![0.0; size];
    for (row, share) in rows.iter().zip(shares) {
        row.counts().for_each(|(state, count)| observed[state] += share * count / row.total);
    }
    (worst < TOLERATED && normalize(&mut observed) > 0.0).then_some(observed)
}

/// The child's distribution once each row of its table is multiplied by `tilt` and scaled to 1.
fn tilted(parents: &[f64], table: ArrayView2<f64>, tilt: &Array1<f64>) -> Vec<f64> {
    let mut sum = Array1::zeros(tilt.len());
    table.outer_iter().zip(parents).for_each(|(row, share)| sum.scaled_add(share / row.dot(tilt), &row));
    (sum * tilt).to_vec()
}

/// The factors that give the child its `wanted` distribution, by iterative scaling. `least` keeps a state that was never seen possible.
fn tilt(parents: &[f64], table: ArrayView2<f64>, wanted: &[f64], least: f64) -> Array1<f64> {
    let mut tilt = Array1::<f64>::ones(wanted.len());
    for _ in 0..ROUNDS {
        crate::interrupt::check();
        let actual = tilted(parents, table, &tilt);
        if distance(&actual, wanted) < TOLERATED / 10.0 {
            break;
        }
        tilt.iter_mut().zip(actual.iter().zip(wanted)).for_each(|(factor, (actual, wanted))| {
            *factor = (*factor * (wanted + least) / (actual + least)).clamp(1e-3, 1e3)
        });
    }
    tilt
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tilt_multiplies_the_odds_of_every_row_alike() {
        // Odds of 1 and 1/3, times 3, give the second state 3/4 and 1/2.
        let table = ndarray::array![[0.5, 0.5], [0.75, 0.25]];
        let found = tilt(&[0.5, 0.5], table.view(), &[0.375, 0.625], 0.0);
        assert!((found[1] / found[0] - 3.0).abs() < 0.01, "{found}");
    }
}
