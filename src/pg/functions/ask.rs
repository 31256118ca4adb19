//! Questions about one event, or about a few variables.

use super::states_object;
use crate::infer::{estimate, query};
use crate::network::{Network, Unseen};
use crate::pg::asker::{About, Question, ask};
use crate::pg::catalog;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::output::{self, Set};
use crate::pg::sys::{datum, text};
use std::rc::Rc;

pub fn prob(call: &Call) -> Answer {
    ask(call, About::Event, |Question { network, engine, subject, evidence, answers, .. }| {
        let answer = || Ok(query::probability(engine, &subject.event, evidence)?.map(|found| found.value));
        Ok(answers.numbers.recall(evidence.number(network), answer)?.and_then(datum::scalar))
    })
}

pub fn predict(call: &Call) -> Answer {
    ask(call, About::Variable, |Question { network, engine, subject, evidence, answers, .. }| {
        let variable = subject.variables[0];
        let answer = || Ok(query::predict(engine, variable, evidence)?.map(|state| state as f64));
        answers
            .numbers
            .recall(evidence.number(network), answer)?
            .map(|state| text::datum(&network.variables()[variable].states[state as usize]))
            .transpose()
    })
}

pub fn expect(call: &Call) -> Answer {
    ask(call, About::Variable, |Question { network, engine, subject, evidence, answers, .. }| {
        let answer = || query::mean(engine, subject.variables[0], evidence);
        Ok(answers.numbers.recall(evidence.number(network), answer)?.and_then(datum::scalar))
    })
}

pub fn map(call: &Call) -> Answer {
    ask(call, About::Variables, |Question { network, engine, subject, evidence, .. }| {
        Ok(query::most_probable(engine, &subject.variables, evidence)?
            .map(|states| states_object(network, &subject.variables, &states)))
    })
}

pub fn dist(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    let mut list = |network: &Network, variable: usize, cells: Option<&[f64]>| {
        network.variables()[variable].states.iter().enumerate().try_for_each(|(state, label)| {
            rows.push(|| Ok([Some(text::datum(label)?), cells.and_then(|cells| datum::scalar(cells[state]))]))
        })
    };
    let listed = ask(call, About::Variable, |Question { network, engine, subject, evidence, .. }| {
        let cells = query::distribution(engine, &subject.variables, evidence)?;
        list(network, subject.variables[0], cells.as_deref()).map(Some)
    })?;
    // A lateral join keeps its row if the states are there, with NULL for their probabilities.
    if listed.is_none()
        && let Some((name, variable)) = call.text(0)?.zip(call.text(1)?)
    {
        let network = &catalog::open(call, &name)?.network;
        if network.model().unseen == Unseen::Null {
            list(network, network.require(&variable)?, None)?;
        }
    }
    Ok(None)
}

pub fn joint(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    ask(call, About::Variables, |Question { network, engine, subject, evidence, .. }| {
        let variables = &subject.variables;
        for (cell, probability) in query::joint(engine, variables, evidence)?.into_iter().flatten().enumerate() {
            let states = network.states_at(variables, cell);
            if variables
                .iter()
                .zip(&states)
                .all(|(&variable, &state)| network.variables()[variable].label(state).is_some())
            {
                rows.push(|| Ok([Some(states_object(network, variables, &states)), datum::scalar(probability)]))?;
            }
        }
        Ok(None)
    })
}

pub fn estimate(call: &Call) -> Answer {
    let level = call.scalar(3)?.unwrap_or(f64::NAN);
    let estimate = ask(call, About::Event, |Question { network, engine, subject, evidence, answers, .. }| {
        let answer = || Ok(estimate::estimate(engine, &subject.event, evidence, level)?.map(Rc::new));
        answers.estimates.recall(evidence.number(network).map(|number| (number, level.to_bits())), answer)
    })?;
    let Some(estimate) = estimate else { return output::record(call, &[None; 6]) };
    let ((ci_low, ci_high), (lower, upper)) = (estimate.interval.unzip(), estimate.bounds.unzip());
    let [probability, ci_low, ci_high, lower, upper] =
        [estimate.probability, ci_low, ci_high, lower, upper].map(|number| number.and_then(datum::scalar));
    output::record(call, &[probability, ci_low, ci_high, lower, upper, Some(text::datum(&estimate.basis)?)])
}
