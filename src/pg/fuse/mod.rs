//! `lrbn_fuse`: the rows of a relation, each with values from donors.

mod giver;
mod real;

use super::catalog;
use super::given::Bindings;
use super::relations::Relations;
use super::sys::call::{Answer, Call};
use super::sys::cursor::{self, Cells};
use super::sys::output::Set;
use super::sys::row::Field;
use super::sys::session::{self, Once};
use super::sys::writer::Writer;
use super::sys::{message, text};
use crate::data::label::name_key;
use crate::data::value::Value;
use crate::error::{Error, Kind, Result};
use crate::infer::evidence::Evidence;
use crate::infer::fuse::{Row, parts};
use crate::learn::options::choice;
use crate::network::Network;
use crate::text::{grouped, quoted, suggestion};
use giver::Giver;
use itertools::Itertools;

const MAX_IMPLICATES: i32 = 1_000;
const IMPLICATE: &str = "implicate";

/// Where a column of the result comes from.
enum Origin {
    Implicate,
    Variable(usize),
    /// A field of the recipient.
    Recipient(usize),
}

/// A variable goes before a column of the recipient that has its name.
fn origin(network: &Network, field: &Field, wanted: &[usize], own: &[&Field]) -> Result<Origin> {
    let exact = own.iter().position(|own| own.name == field.name);
    let alike = || own.iter().positions(|own| name_key(&own.name) == name_key(&field.name)).exactly_one().ok();
    let variable = network.find(&field.name).filter(|variable| wanted.contains(variable));
    if field.name == IMPLICATE && (exact.is_some() || variable.is_some()) {
        Err(Error::invalid(format!("column {} is ambiguous", quoted(IMPLICATE)))
            .detail(
                "It numbers the implicates of this call, and a variable or a column of the recipient has that name.",
            )
            .hint("Rename that column in a view."))
    } else if field.name == IMPLICATE {
        Ok(Origin::Implicate)
    } else if let Some(variable) = variable {
        Ok(Origin::Variable(variable))
    } else {
        exact.or_else(alike).map(Origin::Recipient).ok_or_else(|| {
            let variables = wanted.iter().map(|&variable| network.variables()[variable].name.as_str());
            let names = variables.chain(own.iter().map(|own| own.name.as_str())).chain([IMPLICATE]);
            let message = format!(
                "{} is neither among the variables nor a readable column of the recipient",
                quoted(&field.name)
            );
            Error::new(Kind::UndefinedVariable, message).hint(suggestion(&field.name, names, "choices"))
        })
    }
}

pub fn fuse(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    let (name, recipient) = (call.required_text(0, "model")?, call.required_text(1, "recipient")?);
    let implicates = call
        .scalar::<i32>(3)?
        .filter(|count| (1..=MAX_IMPLICATES).contains(count))
        .ok_or_else(|| Error::invalid(format!("implicates must be from 1 to {}", grouped(MAX_IMPLICATES.into()))))?;
    let is_real = choice("method", call.text(4)?.as_deref(), &[("donor", true), ("model", false)])?;
    let (model, schema) = (catalog::open(call, &name)?, call.schema()?);
    let (network, names) = (&*model.network, call.texts(2, "variables")?.unwrap_or_default());
    let wanted: Vec<usize> = names.iter().map(|name| network.require(name)).try_collect()?;
    let wanted = wanted.into_iter().unique().collect_vec();
    if wanted.is_empty() {
        return Err(Error::invalid("variables must name at least one variable"));
    }
    let is_asked = (0..network.variables().len()).map(|variable| wanted.contains(&variable)).collect_vec();

    let (mut relations, sources) = Relations::open(&schema, [(recipient.as_str(), recipient.trim())])?;
    let readable = relations.fields(0).iter().zip(&sources[0].attributes).filter(|(_, own)| own.is_readable);
    let (own, source) = (readable.map(|(field, _)| field).collect_vec(), sources[0].qualified.as_str());
    let fields = own.iter().enumerate().map(|(place, own)| (place, own.name.as_str(), own.type_id)).collect_vec();
    let mut bindings =
        Bindings::bind(network, Some(source), &fields, &format!("relation {}", quoted(&sources[0].name)))?;
    let (read, known): (Vec<usize>, Vec<usize>) = bindings.keep(|variable| !is_asked[variable]).into_iter().unzip();
    let mut selected = read.iter().map(|&place| text::identifier(&own[place].name)).collect_vec();

    let columns = rows.fields()?;
    let mut origins: Vec<Origin> = columns.iter().map(|field| origin(network, field, &wanted, &own)).try_collect()?;
    for (origin, field) in origins.iter_mut().zip(&columns) {
        if let Origin::Recipient(place) = origin {
            selected.push(cursor::cast(&own[*place].name, field)?);
            *place = selected.len() - 1;
        }
    }
    let sql = format!("SELECT {} FROM {source}", selected.join(", "));

    let (rng, mut givers) = (&mut session::rng(), Vec::new());
    let parts = parts(network, Some(source), &known, &wanted);
    let count = parts.len();
    for part in parts {
        let of_part = |(column, origin): (usize, &Origin)| match origin {
            Origin::Variable(variable) if part.variables.contains(variable) => {
                Some((column, *variable, &columns[column]))
            }
            _ => None,
        };
        let outputs = origins.iter().enumerate().filter_map(of_part).collect_vec();
        let mut giver = Giver::new(part, outputs, count)?;
        if is_real {
            real::load(&mut giver, &schema, &model, rng)?;
        }
        givers.push(giver);
    }

    let (mut evidence, mut row, mut cells) = (Evidence::none(network), Row::new(network), vec![None; columns.len()]);
    let scales = known.iter().enumerate().filter(|(_, own)| network.variables()[**own].unit().is_some()).collect_vec();
    relations.read(|_| {
        rows.clear();
        for implicate in 1..=implicates {
            for (column, _) in origins.iter().enumerate().filter(|(_, origin)| matches!(origin, Origin::Implicate)) {
                let mut writer = Writer::new(columns[column].type_id, columns[column].modifier)?;
                cells[column] = writer.write(&Value::Number(implicate.into()));
            }
            // The engine is not held while a query runs, since that may ask the same model.
            givers
                .iter_mut()
                .try_for_each(|giver| giver.prepare(&mut model.engine.borrow_mut(), (implicate, implicates), rng))?;
            cursor::for_each_row(&sql, |own: &Cells| {
                evidence.clear();
                let is_read = bindings.read(network, |column| own.raw(column), &is_asked, &mut evidence)?;
                row.read(network, &known, &evidence, rng);
                for &(place, &variable) in &scales {
                    let point = evidence.has(variable).then(|| bindings.point(network, place, own.raw(place)));
                    row.points[variable] = point.transpose()?.flatten().unwrap_or(f64::NAN);
                }
                for giver in &mut givers {
                    let outside = giver.give(network, is_read.then_some(&mut row), &mut cells, rng);
                    outside.into_iter().for_each(|link| warn_outside(network, link));
                }
                for (cell, origin) in cells.iter_mut().zip(&origins) {
                    if let Origin::Recipient(column) = origin {
                        *cell = own.typed(*column);
                    }
                }
                rows.push(|| Ok(&cells))
            })?;
        }
        Ok(None)
    })
}

fn warn_outside(network: &Network, link: usize) {
    if session::is_first_in_statement(Once::NoDonor) {
        message::warning(
            &format!("some recipients have a value of {} that no donor has", quoted(&network.variables()[link].name)),
            Some("They are outside what the donors' relation covers, and get NULL for its variables."),
            Some("Leave them out in a view, or leave out that column to give them donors all the same."),
        );
    }
}
