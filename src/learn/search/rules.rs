//! Which families the options and the limits allow.

use crate::error::{Error, Result};
use crate::learn::counts::Counts;
use crate::network::MAX_MODEL_CELLS;
use crate::network::graph::{Graph, Parents};
use crate::text::{grouped, quoted, quoted_list};
use foldhash::HashSet;
use itertools::Itertools;

/// The most cells of a learned table.
const MAX_TABLE_CELLS: f64 = (1 << 22) as f64;
/// The most that the search gives to a table of several parents: so many for each row, between
/// two limits.
const CELLS_PER_ROW: f64 = 16.0;
const SEARCHED_CELLS: (f64, f64) = (4096.0, 262_144.0);

#[derive(Clone)]
pub struct Rules {
    pub required: Parents,
    /// Pairs of parent and child.
    forbidden: HashSet<(usize, usize)>,
    max_parents: usize,
    searched_cells: f64,
    /// Whether a variable may only have parents that all of its relations hold.
    pub links_use_all_relations: bool,
}

impl Rules {
    /// Edges are pairs of parent and child. `names` has one entry for each variable, for errors.
    pub fn new(
        names: &[&str],
        required: &[(usize, usize)],
        forbidden: &[(usize, usize)],
        max_parents: Option<usize>,
        counts: &Counts,
    ) -> Result<Self> {
        let mut parents = vec![Vec::new(); names.len()];
        required.iter().sorted().dedup().for_each(|&(parent, child)| parents[child].push(parent));
        let rules = Self {
            required: parents,
            forbidden: forbidden.iter().copied().collect(),
            max_parents: max_parents.unwrap_or(usize::MAX),
            links_use_all_relations: false,
            searched_cells: (CELLS_PER_ROW * counts.most_rows()).clamp(SEARCHED_CELLS.0, SEARCHED_CELLS.1),
        };
        rules.check_required(names, counts).map(|()| rules)
    }

    fn check_required(&self, names: &[&str], counts: &Counts) -> Result<()> {
        let name = |variable: usize| quoted(names[variable]);
        Graph::new(&self.required)
            .order()
            .map_err(|variable| Error::invalid(format!("required_edges form a cycle through {}", name(variable))))?;
        let mut all_cells = 0.0;
        for (child, parents) in self.required.iter().enumerate() {
            let listed = quoted_list(parents.iter().map(|&parent| names[parent]));
            let cells = counts.table_cells(child, parents);
            all_cells += cells;
            if let Some(&parent) = parents.iter().find(|&&parent| self.forbidden.contains(&(parent, child))) {
                return Err(Error::invalid(format!(
                    "the edge from {} to {} is both required and forbidden",
                    name(parent),
                    name(child)
                )));
            } else if parents.len() > self.max_parents {
                return Err(Error::invalid(format!(
                    "{} has more required parents than max_parents allows",
                    name(child)
                )));
            } else if counts.cover(child, parents).is_empty() {
                return Err(Error::invalid(format!(
                    "no relation holds {} together with its required parents {listed}",
                    name(child)
                ))
                .detail(
                    "A family is learned from one relation, which for a variable of the population is that relation.",
                ));
            } else if cells > MAX_TABLE_CELLS || all_cells > MAX_MODEL_CELLS as f64 / 2.0 {
                return Err(Error::limit(format!("the table of {} would have {} cells", name(child), grouped(cells)))
                    .detail(format!(
                        "A learned table has at most {}, and all required tables together {}.",
                        grouped(MAX_TABLE_CELLS),
                        grouped(MAX_MODEL_CELLS as f64 / 2.0)
                    ))
                    .hint("Require fewer parents, or group their values."));
            }
        }
        Ok(())
    }

    /// Whether `child` may have exactly these parents, as far as it alone is concerned.
    pub fn allow(&self, counts: &Counts, child: usize, parents: &[usize]) -> bool {
        let limit = if parents.len() > 1 { self.searched_cells } else { MAX_TABLE_CELLS };
        parents == self.required[child]
            || (parents.len() <= self.max_parents
                && counts.table_cells(child, parents) <= limit
                && self.required[child].iter().all(|parent| parents.contains(parent))
                && !parents.iter().any(|&parent| self.forbidden.contains(&(parent, child)))
                && !counts.cover(child, parents).is_empty()
                && (!self.links_use_all_relations
                    || counts.cover(child, parents).len() == counts.cover(child, &[]).len()))
    }
}
