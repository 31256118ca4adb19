//! How well a model fits the rows of a relation, in bits.

use super::engine::Engine;
use super::evidence::Evidence;
use crate::data::codes::Codes;
use crate::data::column::{Cells, Column};
use crate::data::rows::Rows;
use crate::data::scan::Scan;
use crate::data::value::Value;
use crate::data::variable::{Place, Variable};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::text::quoted;

pub struct Evaluation {
    /// The rows that were compared.
    pub rows: usize,
    /// The two measures, if any row was.
    pub measures: Option<[f64; 2]>,
    /// A variable and a value of it that the model never saw. Rows with such values are left out.
    pub unseen: Option<(usize, Value)>,
}

/// The code of a missing value is that of the hidden state, and the next stands for unseen values.
fn unseen_code(variable: &Variable) -> usize {
    variable.states.len() + 1
}

fn whole_columns(scan: Scan, variables: &[Variable], read: &[usize]) -> Result<Vec<Column>> {
    if scan.is_sample() {
        return Err(Error::limit("the rows to evaluate do not fit in lrbn.learn_memory")
            .hint("Evaluate a sample in a view, or raise lrbn.learn_memory."));
    }
    match scan.columns.iter().position(|column| matches!(column.cells, Cells::Overflowed)) {
        Some(column) => {
            Err(Error::limit(format!("column {} has too many different values", quoted(&variables[read[column]].name))))
        }
        None => Ok(scan.columns),
    }
}

impl Engine {
    fn encode(&self, position: usize, column: Column, unseen: &mut Option<(usize, Value)>) -> Codes {
        let variable = &self.network.variables()[position];
        let found = std::cell::RefCell::new(unseen);
        let code = |value: &Value| match variable.place(value) {
            Place::State(state) => state,
            Place::Missing => variable.states.len() as u16,
            Place::Unseen => {
                found.borrow_mut().get_or_insert_with(|| (position, value.clone()));
                unseen_code(variable).min(u16::MAX.into()) as u16
            }
        };
        column.encode(unseen_code(variable) + 1, code)
    }

    /// The log-likelihood of the rows, and the KL divergence of the model from their distribution.
    /// `scan` has a column for each of the variables `read`, and the others are summed out.
    pub fn evaluate(&mut self, scan: Scan, read: &[usize]) -> Result<Evaluation> {
        let network = self.network.clone();
        let (len, mut unseen) = (scan.kept_rows(), None);
        let columns = whole_columns(scan, network.variables(), read)?.into_iter().zip(read);
        let columns = columns.map(|(column, &variable)| Some(self.encode(variable, column, &mut unseen))).collect();
        let table = Rows { len, columns, masses: None };

        let mut evidence = Evidence::none(&network);
        let (mut rows, mut likelihood, mut own_likelihood) = (0, 0.0, 0.0);
        'rows: for (row, count) in table.distinct() {
            interrupt::check();
            evidence.clear();
            for (column, &variable) in read.iter().enumerate() {
                match table.column(column).get(row) {
                    state if state < network.sizes()[variable] => evidence.observe(variable, state as u16),
                    code if code == unseen_code(&network.variables()[variable]) => continue 'rows,
                    _ => {}
                }
            }
            rows += count;
            likelihood += count as f64 * self.ln_probability(&evidence)? / std::f64::consts::LN_2;
            own_likelihood += count as f64 * (count as f64).log2();
        }
        let kl = (own_likelihood - likelihood) / rows as f64 - (rows as f64).log2();
        Ok(Evaluation { rows, measures: (rows > 0).then_some([likelihood, kl]), unseen })
    }

    /// The KL divergence and the mean absolute difference between the model's distribution of a
    /// variable and that of the rows which match the evidence. The variable is the first one `read`.
    pub fn evaluate_query(&mut self, scan: Scan, read: &[usize], evidence: &Evidence) -> Result<Evaluation> {
        let network = self.network.clone();
        let (mut matches, mut unseen) = (vec![true; scan.kept_rows()], None);
        let mut columns = whole_columns(scan, network.variables(), read)?.into_iter();
        let states = self.encode(read[0], columns.next().expect("the variable is read"), &mut unseen);
        for (column, &variable) in columns.zip(&read[1..]) {
            interrupt::check();
            let admitted = column.encode(2, |value| evidence.admits(&network, variable, value).into());
            matches.iter_mut().enumerate().for_each(|(row, matches)| *matches &= admitted.get(row) == 1);
        }
        let mut counts = vec![0; network.variables()[read[0]].states.len()];
        for state in (0..matches.len()).filter(|&row| matches[row]).map(|row| states.get(row)) {
            counts.get_mut(state).into_iter().for_each(|count| *count += 1);
        }
        let rows: usize = counts.iter().sum();
        let measures = super::query::distribution(self, &read[..1], evidence)?.filter(|_| rows > 0).map(|modelled| {
            let pairs = counts.iter().map(|&count| count as f64 / rows as f64).zip(modelled);
            let kl = pairs.clone().filter(|(p, _)| *p > 0.0).map(|(p, q)| p * (p / q).log2()).sum();
            [kl, pairs.map(|(p, q)| (p - q).abs()).sum::<f64>() / counts.len() as f64]
        });
        Ok(Evaluation { rows, measures, unseen })
    }
}
