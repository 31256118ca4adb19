//! Makes the model's marginals match the data.
//!
//! Parents that the graph leaves unconnected combine in ways that the data never does. Their child
//! then drifts from its observed distribution, and its descendants with it. Where that happens,
//! the child's table is tilted by one factor for each state until the drift is gone.

use super::counts::{rows, total};
use crate::error::Result;
use crate::infer;
use crate::network::conditional::normalize;
use crate::network::{Model, Network};
use ndarray::{Array1, ArrayView1, ArrayView2};

/// A total variation below this is left alone, and so is one below `NOISE / √rows`.
const TOLERATED: f64 = 0.003;
const NOISE: f64 = 0.3;
const ROUNDS: usize = 30;
/// The search keeps every question about one family well within this.
const MEMORY: usize = 128 << 20;

fn distance(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).sum::<f64>() / 2.0
}

pub fn rake(model: Model) -> Result<Model> {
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
        let table = network.probabilities(child).view();
        actual[child] = ArrayView1::from(&parents).dot(&table).to_vec();
        wanted[child] = observed(&network, child, &wanted).unwrap_or_else(|| actual[child].clone());
        let rows = total(network.model().tables[child].counts().unwrap_or_default());
        if !network.parents(child).is_empty()
            && distance(&actual[child], &wanted[child]) > TOLERATED.max(NOISE / rows.sqrt())
        {
            let tilt = tilt(&parents, table, &wanted[child], 0.5 / rows);
            network.tilt(child, tilt);
            actual[child] = ArrayView1::from(&parents).dot(network.probabilities(child)).to_vec();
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
    let states: Vec<Vec<usize>> = rows.iter().map(|row| network.states_at(parents, row.index)).collect();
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

/// Iterative scaling. `least` keeps a state that was never seen possible.
fn tilt(parents: &[f64], table: ArrayView2<f64>, wanted: &[f64], least: f64) -> Vec<f64> {
    let mut tilt = Array1::<f64>::ones(wanted.len());
    for _ in 0..ROUNDS {
        crate::interrupt::check();
        let actual = (&ArrayView1::from(parents) / &table.dot(&tilt)).dot(&table) * &tilt;
        if distance(&actual.to_vec(), wanted) < TOLERATED / 10.0 {
            break;
        }
        tilt.iter_mut().zip(actual.iter().zip(wanted)).for_each(|(factor, (actual, wanted))| {
            *factor = (*factor * (wanted + least) / (actual + least)).clamp(1e-3, 1e3)
        });
    }
    tilt.to_vec()
}
