//! Comparing a model with a relation.

use crate::data::scan::{Scan, Wanted};
use crate::data::weight::Weighting;
use crate::error::{Error, Kind, Result};
use crate::infer::condition::Condition;
use crate::infer::evaluate::Evaluation;
use crate::learn::source::Reader;
use crate::network::Network;
use crate::pg::asker::Subject;
use crate::pg::catalog;
use crate::pg::given::{Given, match_columns, warn_unseen};
use crate::pg::relations::Relations;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::{datum, output};
use crate::text::quoted;

/// Reads the `needed` variables from the relation, or else all that it has, and tells which.
fn scan(call: &Call, network: &Network, relation: &str, needed: Option<Vec<usize>>) -> Result<(Scan, Vec<usize>)> {
    let (mut relations, sources) = Relations::open(&call.schema()?, [(relation, relation)])?;
    let names: Vec<&str> = sources[0].attributes.iter().map(|attribute| attribute.name.as_str()).collect();
    let whose = format!("relation {}", quoted(relation));
    let matched = match_columns(network, &names, &whose)?;
    let variables = needed.unwrap_or_else(|| matched.iter().map(|(variable, _)| *variable).collect());
    let wanted = |&variable: &usize| match matched.iter().find(|found| found.0 == variable) {
        Some(&(_, column)) => Ok(Wanted { name: names[column].to_owned(), is_code: false, is_forced: true }),
        None => Err(Error::new(
            Kind::UndefinedVariable,
            format!("{whose} has no column {}", quoted(&network.variables()[variable].name)),
        )),
    };
    let wanted: Vec<Wanted> = variables.iter().map(wanted).collect::<Result<_>>()?;
    Ok((relations.read(|relations| relations.scan(0, &Weighting::default(), wanted.clone()))?, variables))
}

fn record(call: &Call, network: &Network, Evaluation { rows, measures, unseen }: Evaluation) -> Answer {
    if let Some((variable, value)) = unseen {
        warn_unseen(network, variable, || Ok(value), "Rows with a value that the model never saw are left out.")?;
    }
    let measure = |index: usize| measures.and_then(|measures| datum::scalar(measures[index]));
    output::record(call, &[datum::scalar(rows as i64), measure(0), measure(1)])
}

pub fn evaluate(call: &Call) -> Answer {
    let model = catalog::open(call, &call.required_text(0, "model")?)?;
    let (scan, read) = scan(call, &model.network, &call.required_text(1, "relation")?, None)?;
    let evaluation = model.engine.borrow_mut().evaluate(scan, &read)?;
    record(call, &model.network, evaluation)
}

pub fn evaluate_query(call: &Call) -> Answer {
    let (Some(name), Some(relation), Some(variable)) = (call.text(0)?, call.text(1)?, call.text(2)?) else {
        return Ok(None);
    };
    let model = catalog::open(call, &name)?;
    let network = &*model.network;
    let subject = Subject::new(network, [network.require(&variable)?], Condition::default());
    let mut given = Given::new(call, 3, network)?;
    if !given.read_exactly(call, network, &subject.is_asked)? {
        return Ok(None);
    }
    let needed = subject.variables.iter().copied().chain(given.evidence.variables()).collect();
    let (scan, read) = scan(call, network, &relation, Some(needed))?;
    let evaluation = model.engine.borrow_mut().evaluate_query(scan, &read, &given.evidence)?;
    record(call, network, evaluation)
}
