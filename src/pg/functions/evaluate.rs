//! Comparing a model with a relation.

use crate::data::column::Wanted;
use crate::data::encoder::Encoder;
use crate::data::source::Reader;
use crate::data::variable::Domain;
use crate::data::weight::Weighting;
use crate::error::{Error, Kind, Result};
use crate::infer::condition::Condition;
use crate::infer::evaluate::{self, Evaluation, Observed};
use crate::network::Network;
use crate::network::columns::{Matched, match_columns};
use crate::pg::asker::Subject;
use crate::pg::catalog;
use crate::pg::given::{Given, warn_unseen};
use crate::pg::relations::Relations;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::{datum, output};
use crate::text::quoted;
use itertools::Itertools;

/// Reads the `needed` variables from the relation, or else all that it has.
fn scan(call: &Call, network: &Network, relation: &str, needed: Option<Vec<usize>>) -> Result<Observed> {
    let (mut relations, sources) = Relations::open(&call.schema()?, [(relation, relation)])?;
    let names: Vec<&str> = sources[0].attributes.iter().map(|attribute| attribute.name.as_str()).collect();
    let whose = format!("relation {}", quoted(relation));
    let Matched { relation, columns: matched } = match_columns(network, Some(&sources[0].qualified), &names, &whose)?;
    let variables = needed.unwrap_or_else(|| matched.iter().map(|(variable, _)| *variable).collect());
    let wanted = |&variable: &usize| match matched.iter().find(|found| found.0 == variable) {
        Some(&(_, column)) => {
            let variable = &network.variables()[variable];
            let notation =
                variable.encoders_of(relation).iter().map(|encoder| encoder.notation).all_equal_value().ok().flatten();
            let encoder = Encoder { column: names[column].to_owned(), notation, ..Encoder::default() };
            Ok(Wanted { encoder, lists_numbers: matches!(variable.domain, Domain::Labels { .. }), ..Wanted::default() })
        }
        None => Err(Error::new(
            Kind::UndefinedVariable,
            format!("{whose} has no column {}", quoted(&network.variables()[variable].name)),
        )),
    };
    let wanted: Vec<Wanted> = variables.iter().map(wanted).collect::<Result<_>>()?;
    let scan = relations.read(|relations| relations.scan(0, &Weighting::default(), wanted.clone(), 0))?;
    Ok(Observed { scan, variables, relation })
}

fn record(call: &Call, network: &Network, Evaluation { rows, measures, unseen }: Evaluation) -> Answer {
    if let Some((variable, value)) = unseen {
        warn_unseen(network, variable, &value, "Rows with a value that the model never saw are left out.");
    }
    let measure = |index: usize| measures.and_then(|measures| datum::scalar(measures[index]));
    output::record(call, &[datum::scalar(rows as i64), measure(0), measure(1)])
}

pub fn evaluate(call: &Call) -> Answer {
    let model = catalog::open(call, &call.required_text(0, "model")?)?;
    let observed = scan(call, &model.network, &call.required_text(1, "relation")?, None)?;
    let evaluation = evaluate::all(&mut model.engine.borrow_mut(), observed)?;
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
    let observed = scan(call, network, &relation, Some(needed))?;
    let evaluation = evaluate::query(&mut model.engine.borrow_mut(), observed, &given.evidence)?;
    record(call, network, evaluation)
}
