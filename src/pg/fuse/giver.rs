//! The donors of one relation, with their cells of the result.

use crate::data::weight::Weight;
use crate::error::{Error, Result};
use crate::infer::engine::Engine;
use crate::infer::evidence::Evidence;
use crate::infer::fuse::{Bootstrap, Donors, Matcher, Part, Pool, Row};
use crate::infer::sample::Draws;
use crate::network::Network;
use crate::pg::functions::draw::write_drawn;
use crate::pg::settings;
use crate::pg::sys::cursor::Keeper;
use crate::pg::sys::datum::Typed;
use crate::pg::sys::row::Field;
use crate::pg::sys::writer::Writer;
use itertools::Itertools;
use rand::Rng;

/// The most donors that are drawn from a model for one implicate.
const MOST_DRAWN: usize = 100_000;
/// About what a cell of a donor takes.
const CELL_BYTES: usize = 48;

/// A column of the result.
pub struct Output {
    column: usize,
    pub variable: usize,
    pub type_id: (pgrx::pg_sys::Oid, i32),
    pub writer: Writer,
}

pub struct Giver {
    pub part: Part,
    pub outputs: Vec<Output>,
    /// Donor after donor, a cell for each output.
    pub cells: Keeper,
    /// Real ones stay for all implicates.
    pub real: Option<Donors>,
    bootstrap: Option<Bootstrap>,
    drawn: Option<Donors>,
    matcher: Option<Matcher>,
    /// What its donors may take.
    pub memory: usize,
}

impl Giver {
    /// Each output is a column, with its variable and its field. So many givers share the memory.
    pub fn new(part: Part, outputs: Vec<(usize, usize, &Field)>, count: usize) -> Result<Self> {
        let output = |(column, variable, field): (usize, usize, &Field)| {
            let writer = Writer::new(field.type_id, field.modifier)?;
            Ok(Output { column, variable, type_id: (field.type_id, field.modifier), writer })
        };
        let (outputs, memory) =
            (outputs.into_iter().map(output).collect::<Result<_>>()?, settings::row_bytes() / count);
        Ok(Self {
            part,
            outputs,
            cells: Keeper::new(),
            real: None,
            bootstrap: None,
            drawn: None,
            matcher: None,
            memory,
        })
    }

    pub fn empty_pool(&self) -> Pool {
        Pool::new(self.part.links.clone(), self.part.variables.clone())
    }

    /// So many donors fit in memory.
    pub fn room(&self) -> usize {
        (self.memory / (self.empty_pool().bytes_of_each() + CELL_BYTES * self.outputs.len())).max(1)
    }

    /// Begins one of so many `implicates`. Real donors are bootstrapped. Drawn ones are as many as the relation
    /// is worth, and so vary from one implicate to the next as its sample could have.
    pub fn prepare(
        &mut self,
        engine: &mut Engine,
        (implicate, implicates): (i32, i32),
        rng: &mut impl Rng,
    ) -> Result<()> {
        let (donors, masses) = match &self.real {
            Some(donors) => {
                let new = || Bootstrap::new(&donors.pool.weights, implicates as usize);
                let bootstrap = self.bootstrap.take().filter(|_| implicate > 1).unwrap_or_else(new);
                (donors, self.bootstrap.insert(bootstrap).next(&donors.pool.weights, rng))
            }
            None => {
                self.drawn = None;
                let donors = self.draw(engine, rng)?;
                let masses = vec![1.0; donors.pool.size()];
                (&*self.drawn.insert(donors), masses)
            }
        };
        self.matcher = Some(Matcher::new(&engine.network, donors, &masses));
        Ok(())
    }

    fn draw(&mut self, engine: &mut Engine, rng: &mut impl Rng) -> Result<Donors> {
        let (network, Part { relation, links, variables, others }) = (engine.network.clone(), &self.part);
        let fit = network.model().margins.as_ref().zip(*relation).map(|(margins, own)| &margins.relations[own]);
        let relation = network.model().provenance.as_ref().zip(*relation).map(|(all, own)| &all.relations[own]);
        let rows = fit.map(|fit| fit.rows).or(relation.map(|own| own.effective_rows())).unwrap_or(f64::MAX);
        let rows = (rows.ceil() as usize).min(MOST_DRAWN).min(self.room());
        let all = links.iter().chain(variables).copied().collect_vec();
        let mut draws =
            Draws::new(engine, &all, &Evidence::none(&network), 4 * rows)?.expect("no evidence is possible");
        let (mut pool, mut row) = (self.empty_pool(), Row::new(&network));
        self.cells.clear();
        for _ in 0..MOST_DRAWN.max(rows * 10) {
            crate::interrupt::check();
            draws.draw(&network, rng);
            // The population may have people of a kind that the relation lacks.
            let is_covered = |&link: &usize| {
                relation.and_then(|own| own.marginal(link)).is_none_or(|rows| rows[draws.state(&network, link)] > 0.0)
            };
            if pool.size() == rows {
                break;
            } else if links.iter().all(is_covered) {
                let points = all.iter().map(|&variable| row.take_drawn(&network, &draws, variable)).collect_vec();
                pool.push(&row, points.into_iter(), Weight::ONE);
                for Output { variable, writer, .. } in &mut self.outputs {
                    self.cells.push(|| Ok(write_drawn(&network, &draws, *variable, writer)))?;
                }
            }
        }
        if pool.size() == 0 {
            return Err(Error::invalid("the donors' relation covers next to none of the population"));
        }
        Donors::new(engine, pool, others)
    }

    /// Fills its `cells` of the result, with NULL if there is no `row` to match. Returns the link, if
    /// there is one, by which the row can have no donor.
    #[inline]
    pub fn give(
        &mut self,
        network: &Network,
        row: Option<&mut Row>,
        cells: &mut [Option<Typed>],
        rng: &mut impl Rng,
    ) -> Option<usize> {
        let (donors, matcher) =
            self.real.as_ref().or(self.drawn.as_ref()).zip(self.matcher.as_mut()).expect("prepared");
        let (outside, mut donor) = (row.as_ref().and_then(|row| donors.outside(row)), None);
        if let Some(row) = row {
            donor = outside.is_none().then(|| matcher.choose(network, donors, row, rng));
            row.receive(&donors.pool, donor);
        }
        for (place, output) in self.outputs.iter().enumerate() {
            cells[output.column] = donor.and_then(|donor| self.cells.get(donor * self.outputs.len() + place));
        }
        outside
    }
}
