//! Looking at a model.

use super::states_object;
use crate::error::{Kind, Result};
use crate::exchange::{self, Origin};
use crate::infer::evidence::Evidence;
use crate::infer::{self, adjust};
use crate::network::finding::Finding;
use crate::pg::catalog::{self, Opened};
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::datum;
use crate::pg::sys::output::Set;
use crate::pg::sys::{array, message, spi, text};
use std::rc::Rc;

fn model(call: &Call) -> Result<Rc<Opened>> {
    catalog::open(call, &call.required_text(0, "model")?)
}

/// A view lists all models, so one that cannot be opened is left out with a warning.
fn listed_model(call: &Call) -> Result<Option<Rc<Opened>>> {
    match model(call) {
        Err(error) if matches!(error.kind, Kind::Corrupt | Kind::Unsupported | Kind::Limit) => {
            message::warning(&error.message, error.detail.as_deref(), error.hint.as_deref());
            Ok(None)
        }
        model => model.map(Some),
    }
}

fn cell(text: &str) -> Answer {
    text::datum(text).map(Some)
}

pub fn variables(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    let Some(model) = listed_model(call)? else { return Ok(None) };
    let provenance = &model.network.model().provenance;
    for (position, variable) in model.network.variables().iter().enumerate() {
        let holders =
            provenance.iter().flat_map(|provenance| provenance.holders(position)).map(|relation| &relation.name);
        rows.push(|| {
            Ok([
                cell(&variable.name)?,
                cell(&variable.sql_type)?,
                Some(array::datum(&variable.states)?),
                Some(array::datum(holders)?),
            ])
        })?;
    }
    Ok(None)
}

pub fn edges(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    let Some(model) = listed_model(call)? else { return Ok(None) };
    let variables = model.network.variables();
    for (child, table) in variables.iter().zip(&model.network.model().tables) {
        for (place, &parent) in table.parents.iter().enumerate() {
            rows.push(|| {
                Ok([
                    cell(&variables[parent].name)?,
                    cell(&child.name)?,
                    table.strengths.get(place).copied().and_then(datum::scalar),
                ])
            })?;
        }
    }
    Ok(None)
}

pub fn cpt(call: &Call) -> Answer {
    let (mut rows, model) = (Set::new(call)?, model(call)?);
    let network = &*model.network;
    let position = network.require(&call.required_text(1, "variable")?)?;
    let (variable, parents) = (&network.variables()[position], network.parents(position));
    let mut counts = network.model().tables[position].counts().map(|counts| counts.iter().peekable());
    for ((row, state), probability) in network.probabilities(position).indexed_iter() {
        let is_here = |count: &&(u32, f64)| count.0 as usize == row * variable.size() + state;
        let count = counts.as_mut().map(|counts| counts.next_if(is_here).map_or(0.0, |count| count.1));
        rows.push(|| {
            let (given, label) =
                (states_object(network, parents, &network.states_at(parents, row)), variable.label(state));
            Ok([
                Some(given),
                label.map(text::datum).transpose()?,
                datum::scalar(*probability),
                count.and_then(datum::scalar),
            ])
        })?;
    }
    Ok(None)
}

pub fn check(call: &Call) -> Answer {
    let (mut rows, model) = (Set::new(call)?, model(call)?);
    for finding in model.network.provenance("lrbn_check")?.findings.iter().map(Finding::words) {
        rows.push(|| {
            Ok([cell(finding.severity.name())?, cell(&finding.subject)?, cell(&finding.finding)?, cell(&finding.hint)?])
        })?;
    }
    Ok(None)
}

pub fn validate(call: &Call) -> Answer {
    let (mut rows, model) = (Set::new(call)?, model(call)?);
    let found = infer::validate::validate(&mut model.engine.borrow_mut())?;
    for row in found {
        let names = row.variables.iter().map(|&variable| &model.network.variables()[variable].name);
        let (error, noise) = row.measured.unzip();
        rows.push(|| {
            let [error, noise] = [error, noise].map(|own| own.and_then(datum::scalar));
            Ok([cell(row.kind)?, Some(array::datum(names)?), error, noise, cell(&row.finding)?])
        })?;
    }
    Ok(None)
}

pub fn rank_links(call: &Call) -> Answer {
    let (mut rows, model) = (Set::new(call)?, model(call)?);
    let variable = |place: usize, name: &str| model.network.require(&call.required_text(place, name)?);
    let pair = [variable(1, "variable")?, variable(2, "other")?];
    let found = infer::rank_links::rank_links(&mut model.engine.borrow_mut(), pair)?;
    for own in found {
        rows.push(|| {
            let [alone, beyond, narrowing] =
                [own.alone, own.beyond_others, own.narrowing].map(|own| own.and_then(datum::scalar));
            Ok([cell(&model.network.variables()[own.link].name)?, alone, beyond, narrowing])
        })?;
    }
    Ok(None)
}

pub fn diff(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    let side = |place: usize, name: &str| {
        let model = catalog::open(call, &call.required_text(place, name)?)?;
        infer::diff::Side::of(&mut model.engine.borrow_mut())
    };
    for change in infer::diff::diff(&side(0, "model")?, &side(1, "other")?) {
        rows.push(|| {
            let [before, after] = change.figures.map(|figure| figure.and_then(datum::scalar));
            Ok([cell(change.kind)?, cell(&change.subject)?, before, after, cell(&change.finding)?])
        })?;
    }
    Ok(None)
}

pub fn export(call: &Call) -> Answer {
    cell(&exchange::export(&model(call)?.network, &call.required_text(1, "format")?)?)
}

pub fn report(call: &Call) -> Answer {
    let model = model(call)?;
    let (mut engine, nothing) = (model.engine.borrow_mut(), Evidence::none(&model.network));
    let marginal = |variable: usize| {
        adjust::answer(&mut engine, &[variable], &nothing).ok().flatten().map(|answer| answer.cells.to_vec())
    };
    let marginals: Vec<Option<Vec<f64>>> = (0..model.network.variables().len()).map(marginal).collect();
    let searches = infer::highlights::highlights(&mut engine)?;
    cell(&exchange::report(&model.network, &marginals, &searches, &origin(call, model.network.name())?)?)
}

fn origin(call: &Call, name: &str) -> Result<Origin> {
    let sql = format!(
        "SELECT to_char(learned_at, 'FMDD FMMonth YYYY \"at\" HH24:MI TZ'), options::text
         FROM {}._lrbn_readable WHERE model = $1",
        call.schema()?
    );
    let read = |row: &spi::Tuple| {
        Ok(Origin { time: row.text(0)?, options: serde_json::from_str(&row.text(1)?).unwrap_or_default() })
    };
    Ok(spi::query(&sql, &[spi::text_argument(name)?], spi::Access::Read, read)?.pop().unwrap_or_default())
}
