//! Reads real donors, with the caller's rights.

use super::giver::{Giver, Output};
use crate::data::value::Value;
use crate::data::variable::Domain;
use crate::data::weight::Weight;
use crate::error::{Error, Kind, Result};
use crate::infer::condition;
use crate::infer::evidence::Evidence;
use crate::infer::fuse::{Donors, Pool, Row};
use crate::network::provenance::Relation;
use crate::network::{Network, Unseen};
use crate::pg::catalog::Opened;
use crate::pg::given::Bindings;
use crate::pg::relations::Relations;
use crate::pg::sys::cursor::{self, Cells};
use crate::pg::sys::decoder::Decoder;
use crate::pg::sys::row::Field;
use crate::pg::sys::{guc, session, text};
use crate::pg::tenancy::Dependence;
use crate::text::quoted;
use itertools::Itertools;
use pgrx::pg_sys::errcodes::PgSqlErrorCode as Code;
use rand::{Rng, RngExt};

/// The most donors that the counts of a relation add to its rows.
const MOST_COPIES: usize = 100_000;
const USE_MODEL: &str = "Give method => 'model', which needs no rights on the data.";
const REFRESH: &str = "Run lrbn_refresh, or give method => 'model'.";
const GONE: [Code; 2] = [Code::ERRCODE_UNDEFINED_TABLE, Code::ERRCODE_INVALID_SCHEMA_NAME];

/// Gives the `giver` its real donors, unless its relation is a table of totals, which has none.
pub fn load(giver: &mut Giver, schema: &str, model: &Opened, rng: &mut impl Rng) -> Result<()> {
    let network = &*model.network;
    let provenance = network.provenance("method 'donor'").map_err(|error| error.hint(USE_MODEL))?;
    let position = giver.part.relation.expect("the model was learned");
    let (relation, fit) =
        (&provenance.relations[position], network.model().margins.as_ref().map(|own| &own.relations[position]));
    if fit.is_some_and(|fit| fit.is_totals) {
        return Ok(());
    } else if !network.model().knows_its_rows() {
        let message = format!("model {} does not say how its relations were read", quoted(network.name()));
        return Err(Error::new(Kind::Unsupported, message).detail("It was learned by lrbn 0.1.0.").hint(REFRESH));
    }
    let before = &network.model().session;
    let mut read = || {
        let open = || Relations::open(schema, [(relation.source.as_str(), relation.name.as_str())]);
        let (mut relations, _) =
            session::attempt(&GONE, open).ok_or_else(|| changed(relation, "It no longer exists."))??;
        let dependence = Dependence::of(&relations.uses)?;
        dependence.require_same("read the donors of", network.name(), before).map_err(|error| {
            let hint = format!("{} Or give method => 'model'.", error.hint.as_deref().unwrap_or_default());
            error.hint(hint)
        })?;
        // The caller's temporary tables must not stand in for those that were learned from.
        let path = before.search_path.clone().map_or_else(|| guc::get("search_path"), Ok)?;
        let path = [path.trim(), "pg_temp"].iter().filter(|part| !part.is_empty()).join(", ");
        guc::with(&[("search_path", &path)], || {
            relations.read(|relations| read_rows(giver, network, (position, relation), relations.fields(0), rng))
        })
    };
    let mut pool = session::attempt(&[Code::ERRCODE_INSUFFICIENT_PRIVILEGE], &mut read)
        .unwrap_or_else(|| {
            Err(Error::new(
                Kind::NotPermitted,
                format!("permission denied for the donors in {}", quoted(&relation.name)),
            ))
        })
        .map_err(|error| if error.kind == Kind::NotPermitted { error.hint(USE_MODEL) } else { error })?;
    let engine = &mut model.engine.borrow_mut();
    if fit.is_some_and(|fit| fit.is_reweighted) {
        pool.reweight(engine)?;
    }
    giver.real = Some(Donors::new(engine, pool, &giver.part.others)?);
    Ok(())
}

fn changed(relation: &Relation, detail: impl Into<String>) -> Error {
    let message = format!("relation {} has changed since the model was learned", quoted(&relation.name));
    Error::new(Kind::WrongState, message).detail(detail.into()).hint(REFRESH)
}

/// If there are too many for the memory, a random part of them.
fn read_rows(
    giver: &mut Giver,
    network: &Network,
    (position, relation): (usize, &Relation),
    fields: &[Field],
    rng: &mut impl Rng,
) -> Result<Pool> {
    let (mut pool, weighting) = (giver.empty_pool(), &relation.weighting);
    let all = pool.links.iter().chain(&pool.variables).copied().collect_vec();
    let of_variable = |&own: &usize| {
        network.variables()[own].encoders_of(Some(position)).first().map_or("", |own| own.column.as_str())
    };
    let names = all
        .iter()
        .map(of_variable)
        .chain([&weighting.weights, &weighting.counts].into_iter().flatten().map(String::as_str));
    let find = |name: &str| {
        let found = fields.iter().find(|field| field.name == name);
        found.ok_or_else(|| changed(relation, format!("It has no column {}.", quoted(name))))
    };
    let fields: Vec<&Field> = names.map(find).try_collect()?;
    let sql =
        format!("SELECT {} FROM {}", fields.iter().map(|own| text::identifier(&own.name)).join(", "), relation.source);
    let decoders: Vec<Decoder<()>> = fields.iter().map(|own| Decoder::new(own.type_id)).try_collect()?;
    let mut bindings = Bindings::new(
        all.iter().zip(&fields).enumerate().map(|(at, (&own, field))| (at, own, field.type_id)),
        Some(position),
    )?;

    let (kept_share, nothing) = (giver.room() as f64 / relation.rows as f64, vec![false; network.variables().len()]);
    let (mut evidence, mut row) = (Evidence::none(network), Row::new(network));
    let donors_per_copy = ((giver.room() / 4).min(MOST_COPIES) as f64 / relation.effective_rows()).min(1.0);
    giver.cells.clear();
    cursor::for_each_row(&sql, |cells: &Cells| {
        let value = |column: usize| decoders[column].value(cells.raw(column));
        let mut factors = (all.len()..fields.len()).map(value);
        let mut factor = |name: &Option<String>| name.as_ref().and_then(|_| factors.next()).unwrap_or(Ok(Value::Null));
        let weight = weighting.read(&factor(&weighting.weights)?, &factor(&weighting.counts)?)?;
        if weight.mass() == 0.0 || (kept_share < 1.0 && rng.random::<f64>() >= kept_share) {
            return Ok(());
        }
        evidence.clear();
        if let Some((variable, unseen)) =
            bindings.read_until_unseen(network, |column| cells.raw(column), &nothing, &mut evidence, false)?
        {
            let error = condition::unseen(network.name(), &network.variables()[variable], &unseen);
            // A row of sums was left out when the model was learned, too.
            let is_tolerated = network.model().unseen != Unseen::default() || weighting.counts.is_some();
            return if is_tolerated { Ok(()) } else { Err(changed(relation, format!("The {}.", error.message))) };
        }
        row.read(network, &all, &evidence, rng);
        let point = |column: usize| -> Result<Option<f64>> {
            let variable = &network.variables()[all[column]];
            let has_one = variable.unit().is_some() && evidence.has(all[column]);
            Ok(if has_one { variable.point_from(&value(column)?, Some(position)) } else { None })
        };
        let points: Vec<Option<f64>> = (0..all.len()).map(point).try_collect()?;
        // A row that is counted becomes several donors, since neighbourhoods and rules go by their number.
        let donors = (weight.copies * donors_per_copy).floor().max(1.0);
        for _ in 0..donors as usize {
            for Output { variable, type_id, writer, .. } in &mut giver.outputs {
                let column = all.iter().position(|own| own == variable).expect("it is given");
                let (described, field) = (&network.variables()[*variable], fields[column]);
                giver.cells.push(|| {
                    Ok(match (evidence.state(network, *variable), points[column]) {
                        _ if !evidence.has(*variable) => writer.write(&Value::Null),
                        _ if type_id.0 == field.type_id && [-1, field.modifier].contains(&type_id.1) => {
                            cells.typed(column)
                        }
                        (_, Some(point)) if !writer.is_text => writer.write(&described.quantity(point)),
                        (Some(state), _) if !writer.is_text && described.domain == Domain::Boolean => {
                            writer.write(&described.value(state))
                        }
                        _ => writer.write(&value(column)?),
                    })
                })?;
            }
            pool.push(&row, points.iter().copied(), Weight { copies: weight.copies / donors, ..weight });
            if pool.size() * pool.bytes_of_each() + giver.cells.bytes() > 2 * giver.memory {
                return Err(Error::limit(format!(
                    "the donors in {} do not fit in lrbn.learn_memory",
                    quoted(&relation.name)
                ))
                .hint(format!("Raise that setting. If the relation has grown: {REFRESH}")));
            }
        }
        Ok(())
    })?;
    if pool.size() == 0 { Err(changed(relation, "It has no rows for you.")) } else { Ok(pool) }
}
