//! Random draws.

use crate::data::variable::Domain;
use crate::error::{Error, Result};
use crate::infer::condition::Condition;
use crate::infer::draw::realise;
use crate::infer::sample::{Draws, Pieces};
use crate::network::Network;
use crate::pg::asker::{About, Question, Subject, ask};
use crate::pg::catalog;
use crate::pg::given::Given;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::datum::Typed;
use crate::pg::sys::output::Set;
use crate::pg::sys::writer::Writer;
use crate::pg::sys::{json, session};
use crate::text::grouped;

const MAX_ROWS: i64 = 100_000_000;

pub fn impute(call: &Call) -> Answer {
    ask(call, About::Variables, |Question { network, engine, imputer, subject, evidence, .. }| {
        let rng = &mut session::rng();
        let Some(states) = imputer.impute(engine, &subject.variables, evidence, rng)? else { return Ok(None) };
        let entry = |(&variable, state): (&usize, usize)| {
            let pieces = Pieces::new(engine, variable, evidence)?;
            let group = pieces.map_or((variable, state), |pieces| pieces.draw(network, state, rng));
            Ok((network.variables()[variable].name.as_str(), realise(network, evidence, group, rng)))
        };
        let entries: Vec<_> = subject.variables.iter().zip(states).map(entry).collect::<Result<_>>()?;
        Ok(Some(json::object(entries.into_iter())))
    })
}

/// Makes one column of a sample.
struct Output {
    variable: usize,
    writer: Writer,
    /// The cell of each state that has been drawn. Empty if values are drawn from bins.
    cells: Vec<Option<Option<Typed>>>,
}

pub fn sample(call: &Call) -> Answer {
    let mut rows = Set::new(call)?;
    let (Some(name), Some(count)) = (call.text(0)?, call.scalar::<i64>(1)?) else { return Ok(None) };
    if count < 0 {
        return Err(Error::invalid("n must not be negative"));
    } else if count > MAX_ROWS {
        return Err(Error::limit(format!("the sample would have {} rows", grouped(count as f64)))
            .detail(format!("The limit is {} for one call.", grouped(MAX_ROWS as f64))));
    }
    let model = catalog::open(call, &name)?;
    let network = &*model.network;
    let mut columns = Vec::new();
    for field in rows.fields()? {
        let variable = network.require(&field.name)?;
        let states =
            if let Domain::Bins(_) = network.variables()[variable].domain { 0 } else { network.sizes()[variable] };
        columns.push(Output {
            variable,
            writer: Writer::new(field.type_id, field.modifier)?,
            cells: vec![None; states],
        });
    }
    let subject = Subject::new(network, columns.iter().map(|column| column.variable), Condition::default());
    let mut given = Given::new(call, 2, network)?;
    if !given.read(call, network, &subject.is_asked)? {
        return Ok(None);
    }
    let Some(mut draws) =
        Draws::new(&mut model.engine.borrow_mut(), &subject.variables, &given.evidence, count as usize)?
    else {
        return Ok(None);
    };

    let (rng, mut row) = (&mut session::rng(), vec![None; columns.len()]);
    for _ in 0..count {
        draws.draw(network, rng);
        for (cell, Output { variable, writer, cells }) in row.iter_mut().zip(&mut columns) {
            if let Some(known) = cells.get_mut(draws.state(network, *variable)) {
                *cell = *known.get_or_insert_with(|| write_drawn(network, &draws, *variable, writer));
            }
        }
        rows.push(|| -> Result<_> {
            for (cell, Output { variable, writer, .. }) in
                row.iter_mut().zip(&mut columns).filter(|(_, column)| column.cells.is_empty())
            {
                *cell = write_drawn(network, &draws, *variable, writer);
            }
            Ok(&row)
        })?;
    }
    Ok(None)
}

/// The value of a variable in the latest row.
pub fn write_drawn(network: &Network, draws: &Draws, variable: usize, writer: &mut Writer) -> Option<Typed> {
    let value = draws.value(network, variable, writer.is_text);
    writer.write(&if writer.is_range { network.variables()[variable].as_range(value) } else { value })
}
