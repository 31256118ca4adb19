//! The delta method, against derivatives that are taken numerically from the enumerated joint distribution.

use super::{condition, engine, evidence, model, variable};
use crate::infer::delta::network_rows;
use crate::network::provenance::Provenance;
use itertools::Itertools;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::{RngExt, SeedableRng};

const COUNT: usize = 6;
const SIZE: usize = 3;
const STEP: f64 = 1e-6;

type Tables = Vec<(Vec<usize>, Vec<f64>)>;
type Terms = [(usize, Vec<usize>)];

fn mass(tables: &Tables, terms: &Terms) -> f64 {
    let all = (0..COUNT).map(|_| 0..SIZE).multi_cartesian_product();
    let probability = |states: Vec<usize>| -> f64 {
        let cell =
            |parents: &[usize], child| parents.iter().chain([&child]).fold(0, |at, &own| at * SIZE + states[own]);
        tables.iter().enumerate().map(|(child, (parents, cells))| cells[cell(parents, child)]).product()
    };
    all.filter(|states| terms.iter().all(|(variable, left)| left.contains(&states[*variable]))).map(probability).sum()
}

/// A table that was given has no counts, so each of its rows is a sample of one.
#[test]
fn the_variance_is_that_of_all_cells_of_all_tables() {
    for seed in 0..25 {
        let rng = &mut Rng::seed_from_u64(seed);
        let table = |child: usize| {
            let parents = (0..child).filter(|_| rng.random_bool(0.4)).take(2).collect_vec();
            let cells = (0..SIZE.pow(parents.len() as u32 + 1)).map(|_| rng.random_range(0.1..1.0)).collect_vec();
            let rows = cells.chunks(SIZE).flat_map(|row| row.iter().map(|cell| cell / row.iter().sum::<f64>()));
            (parents, rows.collect())
        };
        let tables: Tables = (0..COUNT).map(table).collect();
        let (first, mut event, mut given) = (rng.random_range(0..COUNT), Vec::new(), Vec::new());
        for variable in 0..COUNT {
            let term = (variable, (rng.random_range(1..SIZE)..SIZE).collect_vec());
            match rng.random_range(0..8) {
                role if role == 0 || variable == first => event.push(term),
                1..5 => given.push(term),
                _ => {}
            }
        }
        let both = [&event[..], &given].concat();
        let ratio = |tables: &Tables| mass(tables, &both) / mass(tables, &given);
        let (probability, mut variance) = (ratio(&tables), 0.0);
        for (child, (_, cells)) in tables.iter().enumerate() {
            let slope = |cell: usize| {
                let mut moved = tables.clone();
                moved[child].1[cell] += STEP;
                (ratio(&moved) - probability) / STEP
            };
            for row in (0..cells.len()).map(|cell| (cells[cell], slope(cell))).collect_vec().chunks(SIZE) {
                let moment = |power| row.iter().map(|(share, slope)| share * slope.powi(power)).sum::<f64>();
                variance += moment(2) - moment(1).powi(2);
            }
        }

        let mut engine = engine(model((0..COUNT).map(|at| variable(at, SIZE, false)).collect(), tables));
        let (network, provenance) =
            (engine.network.clone(), Provenance { relations: Vec::new(), support: Vec::new(), findings: Vec::new() });
        let (event, given) = (condition(&network, &event), evidence(&network, &given));
        let rows = network_rows(&mut engine, &provenance, &event, &given, &given.with_event(&network, &event)).unwrap();
        assert!((rows * variance / (probability * (1.0 - probability)) - 1.0).abs() < 1e-4, "seed {seed}");
    }
}
