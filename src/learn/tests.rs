//! Learning from rows in memory, as the server's aggregate would read them.

use super::learn;
use super::options::Options;
use crate::data::column::Wanted;
use crate::data::recount::{self, Recount};
use crate::data::scan::{self, Scan};
use crate::data::source::{Attribute, Class, Reader, Source};
use crate::data::value::Value;
use crate::data::variable::{Domain, Variable};
use crate::data::weight::{Weight, Weighting};
use crate::error::Result;
use crate::network::{Model, Network};
use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};
use serde_json::json;

struct Relation {
    name: &'static str,
    columns: Vec<(&'static str, Class)>,
    rows: Vec<Vec<Value>>,
}

struct Memory<'a> {
    relations: &'a [Relation],
    row_bytes: usize,
    dictionary_bytes: usize,
}

impl Relation {
    /// Each row that has any mass, with the values of some columns.
    fn read<'a>(
        &'a self,
        weighting: &'a Weighting,
        columns: &[&str],
    ) -> impl Iterator<Item = (Weight, Vec<&'a Value>)> + use<'a> {
        let find = |name: &str| self.columns.iter().position(|column| column.0 == name).unwrap();
        let factors = [&weighting.weights, &weighting.counts].map(|name| name.as_deref().map_or(0, find));
        let positions = columns.iter().map(|name| find(name)).collect_vec();
        let read = move |row: &'a Vec<Value>| {
            (
                weighting.read(&row[factors[0]], &row[factors[1]]).unwrap(),
                positions.iter().map(|&at| &row[at]).collect(),
            )
        };
        self.rows.iter().map(read).filter(|(weight, _)| weight.mass() > 0.0)
    }
}

impl Reader for Memory<'_> {
    fn begin_phase(&mut self, _: &str) {}

    /// In two halves, as two parallel workers would.
    fn scan(&mut self, relation: usize, weighting: &Weighting, columns: Vec<Wanted>, _: usize) -> Result<Scan> {
        let names = columns.iter().map(|wanted| wanted.encoder.column.as_str()).collect_vec();
        let rows = self.relations[relation].read(weighting, &names).collect_vec();
        let (memory, dictionary_memory, is_weighted) = (self.row_bytes, self.dictionary_bytes, !weighting.is_plain());
        let request = scan::Request { columns: columns.clone(), memory, dictionary_memory, is_weighted };
        let mut whole = Scan::new(request.clone());
        for half in rows.chunks(rows.len().div_ceil(2)) {
            let mut scan = Scan::new(request.clone());
            for (weight, row) in half {
                let is_kept = scan.begin_row(*weight)?;
                for (column, &value) in scan.columns.iter_mut().zip(row) {
                    let cell = column.intern(value.clone());
                    if is_kept { column.push(cell) } else { column.pass_over(cell, column.wanted.mass(*weight)) }
                }
            }
            whole.append(scan)?;
        }
        Ok(whole)
    }

    fn recount(&mut self, relation: usize, weighting: &Weighting, request: &recount::Request) -> Result<Recount> {
        let names = request.variables.values().map(|variable| variable.encoders[0].column.as_str()).collect_vec();
        let (mut recount, mut block) = (Recount::new(request)?, recount::Block::new(request));
        for (weight, row) in self.relations[relation].read(weighting, &names) {
            let states = row.iter().enumerate().map(|(column, value)| block.read(column, value).unwrap()).collect_vec();
            block.add(&states, weight.mass(), request, &mut recount)?;
        }
        block.flush(request, &mut recount).map(|()| recount)
    }
}

fn learned(relations: &[Relation], options: &Options, bytes: usize) -> Model {
    let attribute = |(name, class): &(&str, Class)| Attribute {
        name: name.to_string(),
        sql_type: "any".into(),
        class: class.clone(),
        is_key: false,
        is_readable: true,
    };
    let source = |Relation { name, columns, .. }: &Relation| Source {
        name: name.to_string(),
        bare: name.to_string(),
        qualified: name.to_string(),
        attributes: columns.iter().map(attribute).collect(),
    };
    let mut reader = Memory { relations, row_bytes: bytes, dictionary_bytes: bytes.max(1 << 20) };
    learn(&relations.iter().map(source).collect_vec(), options, None, &mut reader).unwrap()
}

/// The mean of a binned variable in the first relation.
fn mean(model: &Model, position: usize) -> f64 {
    let Variable { domain: Domain::Bins(bins), states, .. } = &model.variables[position] else { panic!("not binned") };
    let counts = &model.provenance.as_ref().unwrap().relations[0].marginal(position).unwrap()[..states.len()];
    counts.iter().enumerate().map(|(bin, rows)| rows * bins.mean(bin, 0.0, 1.0)).sum::<f64>()
        / counts.iter().sum::<f64>()
}

#[test]
fn neither_order_nor_memory_changes_states_or_means() {
    let rng = &mut SmallRng::seed_from_u64(5);
    let mut rows = (0..20_000)
        .map(|row| {
            let (amount, copies) = (rng.random_range(1_000..900_000), if row % 5000 == 7 { 30_000.0 } else { 1.0 });
            // Only the last spellings show that the point is no decimal point.
            let spelled =
                if row < 19_990 { format!("{}.{:03}", amount / 1000, amount % 1000) } else { "1.200.000".into() };
            let price = if copies > 1.0 { 5e4 } else { (8.0 * rng.random::<f64>()).exp() };
            vec![Value::text(&spelled), Value::number(price), Value::number(copies)]
        })
        .collect_vec();
    let average = |value: &dyn Fn(&[Value]) -> f64| {
        let copies = |row: &Vec<Value>| row[2].point().unwrap();
        rows.iter().map(|row| copies(row) * value(row)).sum::<f64>() / rows.iter().map(copies).sum::<f64>()
    };
    let wanted =
        [average(&|row| row[0].to_string().replace('.', "").parse().unwrap()), average(&|row| row[1].point().unwrap())];

    let options = Options { counts: Some(json!({"t": "copies"})), ..Options::default() };
    let mut states = Vec::new();
    for bytes in [1 << 30, 1 << 16] {
        let columns = vec![("amount", Class::Text), ("price", Class::Number), ("copies", Class::Number)];
        let model = learned(&[Relation { name: "t", columns, rows: rows.clone() }], &options, bytes);
        (0..2).for_each(|position| assert!((mean(&model, position) / wanted[position] - 1.0).abs() < 1e-9, "{bytes}"));
        states.push(model.variables.into_iter().map(|variable| variable.states).collect_vec());
        rows.shuffle(rng);
    }
    assert_eq!(states[0], states[1]);
}

#[test]
fn each_table_has_the_frequencies_of_the_relations_that_support_it() {
    let relation = |name, own, counts: [usize; 4]| {
        let row = |cell: usize| vec![Value::Bool(cell / 2 == 1), Value::Bool(cell % 2 == 1)];
        let rows = counts.into_iter().enumerate().flat_map(|(cell, count)| vec![row(cell); count]).collect();
        Relation { name, columns: vec![("link", Class::Boolean), (own, Class::Boolean)], rows }
    };
    let relations = [relation("a", "x", [3000, 1000, 500, 5500]), relation("b", "y", [900, 100, 2000, 2000])];
    let required_edges = Some(["x", "y"].map(|child| ["link".to_owned(), child.to_owned()]).to_vec());
    for bytes in [1 << 30, 1 << 12] {
        let options = Options { smoothing: Some(0.0), required_edges: required_edges.clone(), ..Options::default() };
        let network = Network::new("m", learned(&relations, &options, bytes)).unwrap();
        assert_eq!(network.model().provenance.as_ref().unwrap().support, [vec![0, 1], vec![0], vec![1]]);
        let wanted: [&[f64]; 3] =
            [&[1.0 / 3.0, 2.0 / 3.0], &[0.75, 0.25, 1.0 / 12.0, 11.0 / 12.0], &[0.9, 0.1, 0.5, 0.5]];
        for (variable, wanted) in wanted.into_iter().enumerate() {
            assert!(network.cells(variable).iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-12), "{variable}");
        }
    }
}
