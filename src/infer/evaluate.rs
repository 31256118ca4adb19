//! How well a model fits the rows of a relation, in bits.

use super::engine::Engine;
use super::evidence::Evidence;
use super::selection::Selection;
use crate::data::band::Band;
use crate::data::codes::Codes;
use crate::data::column::Column;
use crate::data::rows::Rows;
use crate::data::scan::Scan;
use crate::data::value::Value;
use crate::data::variable::{Place, Variable};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::network::Network;
use crate::network::conditional::normalize;
use crate::text::quoted;

/// The rows of a relation.
pub struct Observed {
    pub scan: Scan,
    /// One for each column of the scan.
    pub variables: Vec<usize>,
    /// The model's relation whose encoders read the columns, if that is known.
    pub relation: Option<usize>,
}

pub struct Evaluation {
    /// The rows that were compared.
    pub rows: usize,
    /// The two measures, if any row was.
    pub measures: Option<[f64; 2]>,
    /// A variable and a value of it that the model never saw. Rows with such values are left out.
    pub unseen: Option<(usize, Value)>,
}

/// The code of a missing value is that of the hidden state, and the next stands for unseen values.
/// Those after it are for the [`bands`].
fn unseen_code(variable: &Variable) -> usize {
    variable.states.len() + 1
}

fn bands(variable: &Variable) -> impl Iterator<Item = &Band> {
    variable.encoders.iter().flat_map(|encoder| &encoder.bands)
}

/// The values of the band that has this code.
fn band(variable: &Variable, code: usize) -> Option<Selection> {
    Some(Selection::ranges([bands(variable).nth(code.checked_sub(unseen_code(variable) + 1)?)?.interval()]))
}

fn whole_columns(scan: Scan, variables: &[Variable], read: &[usize]) -> Result<Vec<Column>> {
    if scan.is_sample() {
        return Err(Error::limit("the rows to evaluate do not fit in lrbn.learn_memory")
            .hint("Evaluate a sample in a view, or raise lrbn.learn_memory."));
    }
    match scan.columns.iter().position(|column| column.loss().is_some()) {
        Some(column) => {
            Err(Error::limit(format!("column {} has too many different values", quoted(&variables[read[column]].name))))
        }
        None => Ok(scan.columns),
    }
}

fn encode(
    network: &Network,
    position: usize,
    relation: Option<usize>,
    column: Column,
    unseen: &mut Option<(usize, Value)>,
) -> Codes {
    let variable = &network.variables()[position];
    let found = std::cell::RefCell::new(unseen);
    let code = |value: &Value| match variable.place_from(value, relation) {
        Place::State(state) => {
            let place = variable.band(value, relation).and_then(|own| bands(variable).position(|other| other == own));
            place.and_then(|place| u16::try_from(unseen_code(variable) + 1 + place).ok()).unwrap_or(state)
        }
        Place::Missing => variable.states.len() as u16,
        Place::Unseen => {
            found.borrow_mut().get_or_insert_with(|| (position, value.clone()));
            unseen_code(variable).min(u16::MAX.into()) as u16
        }
    };
    column.encode(unseen_code(variable) + 1 + bands(variable).count(), code)
}

/// The log-likelihood of the rows, and the KL divergence of the model from their distribution.
/// Variables that were not observed are summed out.
pub fn all(engine: &mut Engine, Observed { scan, variables: read, relation }: Observed) -> Result<Evaluation> {
    let network = engine.network.clone();
    let (len, mut unseen) = (scan.kept_rows(), None);
    let columns = whole_columns(scan, network.variables(), &read)?.into_iter().zip(&read);
    let columns =
        columns.map(|(column, &variable)| Some(encode(&network, variable, relation, column, &mut unseen))).collect();
    let table = Rows { len, columns, masses: None };

    // The network has no NULL for a link that is missing at random, so that takes its share of these rows.
    let provenance = network.model().provenance.as_ref();
    let null_share = |(column, &variable): (usize, &usize)| {
        let (described, size) = (&network.variables()[variable], network.sizes()[variable]);
        let nulls = || table.column(column).histogram(size + 2 + bands(described).count(), None)[size - 1] / len as f64;
        provenance.is_some_and(|provenance| provenance.is_filled(variable, described)).then(nulls)
    };
    let null_shares: Vec<Option<f64>> = read.iter().enumerate().map(null_share).collect();

    let mut evidence = Evidence::none(&network);
    let (mut rows, mut likelihood, mut own_likelihood) = (0, 0.0, 0.0);
    'rows: for (row, count) in table.distinct() {
        interrupt::check();
        evidence.clear();
        let mut of_nulls = 0.0;
        for (column, &variable) in read.iter().enumerate() {
            let is_null = table.column(column).get(row) == network.variables()[variable].states.len();
            of_nulls += null_shares[column].map_or(0.0, |share| if is_null { share } else { 1.0 - share }.ln());
            match table.column(column).get(row) {
                _ if is_null && null_shares[column].is_some() => {}
                state if state < network.sizes()[variable] => evidence.observe(variable, state as u16),
                code if code == unseen_code(&network.variables()[variable]) => continue 'rows,
                code => band(&network.variables()[variable], code)
                    .into_iter()
                    .for_each(|band| evidence.restrict(&network, variable, band)),
            }
        }
        rows += count;
        likelihood += count as f64 * (engine.ln_probability(&evidence)? + of_nulls) / std::f64::consts::LN_2;
        own_likelihood += count as f64 * (count as f64).log2();
    }
    let kl = (own_likelihood - likelihood) / rows as f64 - (rows as f64).log2();
    Ok(Evaluation { rows, measures: (rows > 0).then_some([likelihood, kl]), unseen })
}

/// The KL divergence and the mean absolute difference between the model's distribution of a
/// variable and that of the rows which match the evidence. The variable is the first one observed.
pub fn query(
    engine: &mut Engine,
    Observed { scan, variables: read, relation }: Observed,
    evidence: &Evidence,
) -> Result<Evaluation> {
    let network = engine.network.clone();
    let (mut matches, mut unseen) = (vec![true; scan.kept_rows()], None);
    let mut columns = whole_columns(scan, network.variables(), &read)?.into_iter();
    let states = encode(&network, read[0], relation, columns.next().expect("the variable is read"), &mut unseen);
    for (column, &variable) in columns.zip(&read[1..]) {
        interrupt::check();
        let admitted = column.encode(2, |value| evidence.admits(&network, variable, relation, value).into());
        matches.iter_mut().enumerate().for_each(|(row, matches)| *matches &= admitted.get(row) == 1);
    }
    let variable = &network.variables()[read[0]];
    let (known, mut by_code) = (variable.states.len(), vec![0; unseen_code(variable) + 1 + bands(variable).count()]);
    (0..matches.len()).filter(|&row| matches[row]).for_each(|row| by_code[states.get(row)] += 1);
    by_code[known..=unseen_code(variable)].fill(0);
    let rows: usize = by_code.iter().sum();
    let measures = super::query::distribution(engine, &read[..1], evidence)?.filter(|_| rows > 0).map(|modelled| {
        let mut counts: Vec<f64> = by_code[..known].iter().map(|&count| count as f64).collect();
        // Rows in a band cannot disagree with the model about where in it they are.
        for (band, &count) in
            by_code.iter().enumerate().filter_map(|(code, count)| Some((band(variable, code)?, count)))
        {
            let mut shares: Vec<f64> = band
                .weights(variable)
                .iter()
                .zip(&modelled)
                .map(|(weight, share)| weight * share.max(1e-300))
                .collect();
            normalize(&mut shares);
            counts.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share * count as f64);
        }
        let pairs = counts.iter().map(|count| count / rows as f64).zip(modelled);
        let kl = pairs.clone().filter(|(p, _)| *p > 0.0).map(|(p, q)| p * (p / q).log2()).sum();
        [kl, pairs.map(|(p, q)| (p - q).abs()).sum::<f64>() / counts.len() as f64]
    });
    Ok(Evaluation { rows, measures, unseen })
}
