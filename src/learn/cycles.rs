//! Finds relations that no population could satisfy together.
//!
//! Pairs of links that form a cycle, each from its own relation, need not be the margins of any one
//! table. Raking a table to them then never settles. Links with many values are first put into a few
//! groups, which can hide a contradiction but not make one.

use super::matching::groups;
use super::schema::Sample;
use crate::data::counter::Counter;
use crate::data::rake::{Target, rake};
use crate::data::table::{Scope, Table};
use crate::data::variable::Variable;
use crate::network::conditional::normalize;
use crate::network::finding::{Finding, What};
use itertools::Itertools;
use petgraph::algo::astar;
use petgraph::graph::{NodeIndex, UnGraph};

/// The most links of one relation to try, the most cycles, and the most of those that are one pair twice.
const MOST_LINKS: usize = 12;
const MOST_CYCLES: (usize, usize) = (150, 15);
/// The most cells of a cycle's table.
const CELLS: usize = 1024;
/// Values are grouped by how they go with a neighbour's only where each has so many rows.
const VALUE_ROWS: f64 = 10.0;
const ROUNDS: usize = 100;
/// The share of the population that must be misplaced, beyond noise. Two samples of one pair are
/// pooled, so they may differ more.
const CLEAR: (f64, f64) = (0.02, 0.2);

/// Each link of a cycle, with the relation that pairs it with the next.
type Cycle = Vec<(usize, usize)>;

/// `name` gives that of a relation. A pair that the `population` holds is settled.
pub fn findings<'a>(
    variables: &[Variable],
    samples: &[Sample],
    population: Option<usize>,
    name: impl Fn(usize) -> &'a str,
) -> Vec<Finding> {
    let relations = |cycle: &Cycle| cycle.iter().map(|&(_, relation)| relation).sorted().dedup().collect_vec();
    let is_settled =
        |cycle: &Cycle| population.is_some_and(|own| cycle.iter().all(|link| samples[own].rows.holds(link.0)));
    let (pairs, longer): (Vec<_>, Vec<_>) =
        cycles(variables.len(), samples).into_iter().partition(|own| own.len() == 2);
    let tried = longer.into_iter().chain(pairs.into_iter().take(MOST_CYCLES.1)).filter(|cycle| !is_settled(cycle));
    let found = tried.filter_map(|cycle| Some((misplaced(variables, samples, &cycle)?, cycle)));
    let finding = |(share, cycle): (f64, Cycle)| {
        let links = cycle.iter().map(|&(link, _)| link).sorted().map(|link| &variables[link].name).join(", ");
        Finding::new(
            &links,
            What::Irreconcilable { relations: relations(&cycle).into_iter().map(&name).collect(), share },
        )
    };
    found.unique_by(|(_, cycle)| relations(cycle)).map(finding).collect()
}

/// For each pair of a relation's links, the shortest cycle that it closes with earlier relations.
fn cycles(count: usize, samples: &[Sample]) -> Vec<Cycle> {
    let is_link = |&variable: &usize| samples.iter().filter(|own| own.rows.holds(variable)).nth(1).is_some();
    let (links, mut graph) = ((0..count).filter(is_link).collect_vec(), UnGraph::<(), usize>::default());
    (0..count).for_each(|_| _ = graph.add_node(()));
    let (mut cycles, mut longer) = (Vec::new(), 0);
    for (relation, Sample { rows, .. }) in samples.iter().enumerate() {
        crate::interrupt::check();
        let own = links.iter().filter(|&&link| rows.holds(link)).take(MOST_LINKS).map(|&link| NodeIndex::new(link));
        let pairs = own.array_combinations::<2>().collect_vec();
        for &[a, b] in &pairs {
            let Some((_, path)) = astar(&graph, a, |node| node == b, |_| 1, |_| 0) else { continue };
            let step = |(&from, &to): (&NodeIndex, _)| Some((from.index(), graph[graph.find_edge(from, to)?]));
            let cycle = path.iter().tuple_windows().filter_map(step).chain([(b.index(), relation)]).collect_vec();
            longer += usize::from(cycle.len() > 2);
            cycles.extend((cycle.len() <= CELLS.ilog2() as usize).then_some(cycle));
            if longer >= MOST_CYCLES.0 {
                return cycles;
            }
        }
        for [a, b] in pairs {
            graph.find_edge(a, b).unwrap_or_else(|| graph.add_edge(a, b, relation));
        }
    }
    cycles
}

/// By how much the nearest table misses a pair of the cycle, if that is more than noise.
fn misplaced(variables: &[Variable], samples: &[Sample], cycle: &Cycle) -> Option<f64> {
    let (len, sizes) = (cycle.len(), variables.iter().map(Variable::size).collect_vec());
    let most = ((CELLS as f64).powf(1.0 / len as f64) + 1e-9) as usize;
    let bands = |place: usize| groups(&variables[cycle[place].0], [cycle[place].1, cycle[(place + len - 1) % len].1]);
    let bands = (0..len).map(bands).collect_vec();
    // For each step, the rows that know both its links, by their bands.
    let mut steps = Vec::new();
    for (place, &(link, relation)) in cycle.iter().enumerate() {
        let (next, following) = ((place + 1) % len, cycle[(place + 1) % len].0);
        let scope = Some(Scope::new([link, following], &sizes)).filter(|own| own.cells() < u32::MAX as usize)?;
        let table = Counter::without_bitmaps(&samples[relation].rows, &sizes).table(&scope);
        let known = |&(cell, rows): &(u32, f64)| {
            let (a, b) = (cell as usize / sizes[following], cell as usize % sizes[following]);
            variables[link].label(a).and(variables[following].label(b)).map(|_| (bands[place][a], bands[next][b], rows))
        };
        steps.push(table.nonzero().iter().filter_map(known).collect_vec());
    }
    let rows = steps.iter().map(|cells| cells.iter().map(|cell| cell.2).sum::<f64>()).collect_vec();

    // A value joins the group of the link before with which it has most rows.
    let mut grouping: Vec<Vec<usize>> = Vec::new();
    for (place, &(link, _)) in cycle.iter().enumerate() {
        let count = variables[link].states.len();
        let mut own = (0..count).map(|state| state % most).collect_vec();
        if count > most && place > 0 && rows[place - 1] >= VALUE_ROWS * count as f64 {
            let mut sums = vec![vec![0.0; most]; count];
            steps[place - 1].iter().for_each(|&(a, b, rows)| sums[b][grouping[place - 1][a]] += rows);
            own = sums.iter().map(|sums| sums.iter().copied().position_max_by(f64::total_cmp).unwrap_or(0)).collect();
        }
        grouping.push(own);
    }
    let widths = cycle.iter().map(|&(link, _)| variables[link].states.len().clamp(1, most)).collect_vec();
    let pair = |(place, cells): (usize, &Vec<(usize, usize, f64)>)| {
        let next = (place + 1) % len;
        let cell = |&(a, b, own): &(usize, usize, f64)| (grouping[place][a] * widths[next] + grouping[next][b], own);
        Table::summed(Scope::new([place, next], &widths), cells.iter().map(cell))
    };
    let pairs = steps.iter().enumerate().map(pair).collect_vec();

    // That a link differs between two relations is another finding, so the pairs first agree on each.
    let target = |whole: &Scope, part: &Scope, mut totals: Vec<f64>| {
        normalize(&mut totals);
        Target { groups: (0..whole.cells()).map(whole.projection(part)).map(|cell| cell as u32).collect(), totals }
    };
    let single = |whole: &Scope, place: usize| {
        let scope = Scope::new([place], &widths);
        let both = pairs[place].sum_to(scope.clone()).plus(&pairs[(place + len - 1) % len].sum_to(scope.clone()));
        target(whole, &scope, both.values().into_owned())
    };
    let whole = Scope::new(0..len, &widths);
    let agreeing = |pair: &Table| {
        let mut cells = pair.values().iter().map(|rows| rows + 1e-3).collect_vec();
        let singles = pair.scope().variables().iter().map(|&place| single(pair.scope(), place)).collect_vec();
        rake(&mut cells, &singles, 1e-6, ROUNDS);
        target(&whole, pair.scope(), cells)
    };
    let (targets, mut cells) = (pairs.iter().map(agreeing).collect_vec(), vec![1.0; whole.cells()]);
    rake(&mut cells, &targets, 1e-5, ROUNDS);
    let miss = targets.iter().map(|target| target.miss(&cells)).fold(0.0, f64::max);
    let noise: f64 = pairs.iter().zip(&rows).map(|(pair, rows)| (pair.scope().cells() as f64 / rows).sqrt()).sum();
    (miss > 0.6 * noise + if len > 2 { CLEAR.0 } else { CLEAR.1 }).then_some(miss)
}
