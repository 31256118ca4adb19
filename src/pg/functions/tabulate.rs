//! Tables for reports.

use super::states_object;
use crate::error::Result;
use crate::infer::condition::Condition;
use crate::infer::engine::Engine;
use crate::infer::tabulate::{self, Cell, Request, Summary};
use crate::network::Network;
use crate::pg::asker::Subject;
use crate::pg::catalog;
use crate::pg::given::Given;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::output::Set;
use crate::pg::sys::{datum, text};

/// Reads the arguments that both functions have. Nothing is made if the model or the variable is NULL.
fn with_request(call: &Call, make: impl FnOnce(&mut Engine, &Network, &Request) -> Result<()>) -> Answer {
    let (Some(name), Some(variable)) = (call.text(0)?, call.text(1)?) else { return Ok(None) };
    let model = catalog::open(call, &name)?;
    let (network, names) = (&*model.network, call.texts(2, "by")?.unwrap_or_default());
    let variable = network.require(&variable)?;
    let by: Vec<usize> = names.iter().map(|name| network.require(name)).collect::<Result<_>>()?;
    let subject = Subject::new(network, by.iter().copied().chain([variable]), Condition::default());
    let mut given = Given::new(call, 3, network)?;
    if given.read(call, network, &subject.is_asked)? {
        let request =
            Request { variable, by: &by, evidence: &given.evidence, level: call.scalar(4)?.unwrap_or(f64::NAN) };
        make(&mut model.engine.borrow_mut(), network, &request)?;
    }
    Ok(None)
}

pub fn crosstab(call: &Call) -> Answer {
    let mut table = Set::new(call)?;
    with_request(call, |engine, network, request| {
        let labels = &network.variables()[request.variable].states;
        tabulate::crosstab(engine, request, |Cell { group, state, probability, interval, lift, total, rows, basis }| {
            let (low, high) = interval.unzip();
            let [probability, low, high, lift, total, rows] =
                [probability, low, high, lift, total, rows].map(|number| number.and_then(datum::scalar));
            table.push(|| {
                let (group, state) = (states_object(network, request.by, group), text::datum(&labels[state])?);
                Ok([Some(group), Some(state), probability, low, high, lift, total, rows, Some(text::datum(basis)?)])
            })
        })
    })
}

pub fn summary(call: &Call) -> Answer {
    let mut table = Set::new(call)?;
    with_request(call, |engine, network, request| {
        tabulate::summary(engine, request, |Summary { group, mean, interval, total, quantiles, rows, basis }| {
            let ((low, high), quantiles) = (interval.unzip(), quantiles.map_or([None; 5], |own| own.map(Some)));
            let numbers = [mean, low, high, total].into_iter().chain(quantiles).chain([rows]);
            table.push(|| {
                let numbers = numbers.map(|number| number.and_then(datum::scalar));
                let (group, basis) = (states_object(network, request.by, group), text::datum(&basis)?);
                Ok([Some(group)].into_iter().chain(numbers).chain([Some(basis)]).collect::<Vec<_>>())
            })
        })
    })
}
