//! Making models: learning, refreshing and importing.

use crate::data::source::Source;
use crate::error::{Error, Kind, Result};
use crate::exchange;
use crate::learn::options::Options;
use crate::learn::{self, summary::summary};
use crate::network::finding::{Finding, Severity};
use crate::network::{Model, Network};
use crate::pg::catalog::owned::{self, Owned};
use crate::pg::catalog::slot::Slot;
use crate::pg::progress::Progress;
use crate::pg::relations::Relations;
use crate::pg::sys::call::{Answer, Call};
use crate::pg::sys::{array, guc, message, relation, role, session, text, threads};
use crate::pg::tenancy::Dependence;
use crate::text::{counted, quoted, quoted_list};
use itertools::Itertools;

/// Further warnings are left to `lrbn_check`.
const WARNINGS: usize = 10;
/// PostgreSQL's own, for a model that has no search path on record.
const DEFAULT_PATH: &str = r#""$user", public"#;

fn options(call: &Call) -> Result<Options> {
    let json = |index: usize, name: &str| {
        let parse = |text: String| {
            serde_json::from_str(&text)
                .map_err(|_| Error::invalid(format!("{name} has a number out of range, or is nested too deeply")))
        };
        call.json(index)?.map(parse).transpose()
    };
    let edges = |index: usize, name: &str| match call.text_rows(index, name)? {
        Some((names, width)) if width != 2 && !names.is_empty() => {
            Err(Error::invalid(format!("{name} must be a list of pairs"))
                .hint("Write it as '{{parent,child},{parent,child}}'."))
        }
        edges => Ok(edges.map(|(names, _)| names.as_chunks().0.to_vec())),
    };
    Ok(Options {
        columns: call.texts(3, "columns")?,
        exclude: call.texts(4, "exclude")?,
        population: call.text(5)?,
        weights: json(6, "weights")?,
        counts: json(7, "counts")?,
        bins: json(8, "bins")?,
        categorical: call.texts(9, "categorical")?,
        score: call.text(10)?,
        search: call.text(11)?,
        smoothing: call.scalar(12)?,
        max_parents: call.scalar(13)?,
        required_edges: edges(14, "required_edges")?,
        forbidden_edges: edges(15, "forbidden_edges")?,
        seed: call.scalar(16)?,
        links: json(17, "links")?,
        missing: json(18, "missing")?,
        preserve: json(19, "preserve")?,
        adjust: call.scalar(20)?,
        margins: call.texts(21, "margins")?,
        extrapolate: call.scalar(22)?,
        unseen: call.text(23)?,
        min_count: call.scalar(24)?,
    })
}

pub fn learn(call: &Call) -> Answer {
    let names = call.texts(0, "relations")?.unwrap_or_default();
    learn_named(call, &names, call.text(1)?, call.scalar(2)?.unwrap_or(false), &options(call)?)
}

pub fn learn_plainly(call: &Call) -> Answer {
    let (names, model) =
        spelled(call.required_text(0, "relation")?, call.texts(1, "relations")?.unwrap_or_default(), None)?;
    learn_named(call, &names, model, false, &Options::default())
}

/// The arguments are placed as in [`learn`], but the second is a relation and the model comes last.
pub fn learn_spelled(call: &Call) -> Answer {
    let model = call.text(call.argument_count().saturating_sub(1))?;
    let (names, model) = spelled(call.required_text(0, "relation")?, call.text(1)?.into_iter().collect(), model)?;
    learn_named(call, &names, model, call.scalar(2)?.unwrap_or(false), &options(call)?)
}

/// The relations and the model that strings name. A list without a type arrives as the string
/// `{a,b}`, and is then followed by the model, as an array is.
fn spelled(first: String, mut others: Vec<String>, model: Option<String>) -> Result<(Vec<String>, Option<String>)> {
    let is_list = first.trim_start().starts_with('{');
    if first.trim_start().starts_with('[') || (is_list && others.len() + usize::from(model.is_some()) > 1) {
        return Err(Error::invalid(format!("cannot tell which relations {} and what follows it name", quoted(&first)))
            .hint("Write lrbn_learn(ARRAY['a', 'b'], model => 'name'), or cast a parameter to text[]."));
    }
    if is_list {
        return Ok((array::parse(&first, "relations")?, model.or(others.pop())));
    }
    others.insert(0, first);
    Ok((others, model))
}

fn learn_named(call: &Call, names: &[String], model: Option<String>, replace: bool, options: &Options) -> Answer {
    session::require_writable(c"lrbn_learn()");
    if names.is_empty() {
        return Err(Error::invalid("relations must name at least one relation"));
    }
    let schema = call.schema()?;
    let (mut relations, mut sources) = Relations::open(&schema, names.iter().map(|name| (name.as_str(), name.trim())))?;
    for name in options.margins.iter().flatten() {
        if !learn::is_among(name, &sources) {
            sources.push(relations.add(name, name.trim())?);
        }
    }
    let name = model.unwrap_or_else(|| sources.iter().map(|source| &source.bare).join("_"));
    let slot = slot(&schema, &name, replace, &sources, options);
    slot.check()?;
    let (_progress, _helpers) = (Progress::start(&name), threads::helpers());
    let session = Dependence::of(&relations.uses)?.record(&schema)?;
    let mut learned = relations.read(|relations| learn::learn(&sources, options, None, relations))?;
    learned.session = session;
    store(&slot, learned)
}

/// Reads with the owner's rights, so that a refresh by a superuser adds nothing the owner may not see,
/// and under the search path that the model was learned with.
pub fn refresh(call: &Call) -> Answer {
    session::require_writable(c"lrbn_refresh()");
    let (schema, name) = (call.schema()?, call.required_text(0, "model")?);
    let Owned { owner, options, network, readers } = owned::lock(&schema, &name)?;
    let stored = &network.provenance("lrbn_refresh")?.relations;
    let options: Options = serde_json::from_str(&options).map_err(|_| Error::corrupt("Invalid options."))?;
    let owner = owner.ok_or_else(|| {
        Error::invalid(format!("the owner of model {} no longer exists", quoted(&name)))
            .hint("Give the model to a role with lrbn_reassign.")
    })?;
    if !role::can_become(owner) {
        let message = format!("must be able to SET ROLE to the owner of model {}", quoted(&name));
        return Err(Error::new(Kind::NotPermitted, message).detail("A refresh reads the relations as the owner."));
    }
    let (_progress, _helpers) = (Progress::start(&name), threads::helpers());
    let before = &network.model().session;
    // Relations that lie beside the extension follow it when its schema is renamed.
    let renamed = before.schema.as_ref().filter(|old| !relation::schema_exists(old)).map(|old| format!("{old}."));
    let source = |source: &str| match renamed.as_ref().and_then(|old| source.strip_prefix(old)) {
        Some(bare) => format!("{schema}.{bare}"),
        None => source.to_owned(),
    };
    let names = stored.iter().map(|relation| (source(&relation.source), &*relation.name)).collect_vec();
    let is_owner = session::is_current_user(owner);
    let (sources, learned) = session::as_role(owner, || -> Result<_> {
        let (mut relations, sources) = Relations::open(&schema, names.iter().map(|(source, name)| (&**source, *name)))?;
        let dependence = Dependence::of(&relations.uses)?;
        dependence.require_same("refresh", &name, before)?;
        let path = match &before.search_path {
            Some(path) => path.clone(),
            None if is_owner => guc::get("search_path")?,
            None => DEFAULT_PATH.to_owned(),
        };
        let mut session = dependence.record(&schema)?;
        // The caller's temporary tables must not stand in for those that were learned from.
        let confined = [path.trim(), "pg_temp"].iter().filter(|part| !part.is_empty()).join(", ");
        session.search_path = session.search_path.and(Some(path));
        let mut learned = guc::with(&[("search_path", &confined)], || {
            relations.read(|relations| learn::learn(&sources, &options, Some(network.model()), relations))
        })?;
        learned.session = session;
        Ok((sources, learned))
    })?;
    if !readers.is_empty() && !network.model().knows_its_rows() && learned.margins.is_some() {
        message::warning(
            &format!(
                "model {} now keeps counts for every pair of columns, and is granted to {}",
                quoted(&name),
                quoted_list(&readers)
            ),
            Some("Whoever may ask it can get those counts, and the mean of each number by every other column."),
            Some("To share less, use lrbn_revoke, or learn it again with adjust => false."),
        );
    }
    store(&slot(&schema, &name, true, &sources, &options), learned)
}

pub fn import(call: &Call) -> Answer {
    session::require_writable(c"lrbn_import()");
    let (schema, name) = (call.schema()?, call.required_text(0, "model")?);
    let slot = slot(&schema, &name, call.scalar(3)?.unwrap_or(false), &[], &Options::default());
    slot.check()?;
    slot.store(exchange::import(&call.required_text(1, "source")?, &call.required_text(2, "format")?)?)?;
    text::datum(&name).map(Some)
}

fn slot<'a>(schema: &'a str, name: &'a str, replace: bool, sources: &'a [Source], options: &Options) -> Slot<'a> {
    let relations = sources.iter().map(|source| source.qualified.as_str()).sorted().collect();
    Slot { schema, name, argument: "model", replace: replace.then_some(true), relations, options: options.to_json() }
}

fn store(slot: &Slot, model: Model) -> Answer {
    announce(&slot.store(model)?)?;
    text::datum(slot.name).map(Some)
}

fn announce(network: &Network) -> Result<()> {
    let provenance = network.provenance("lrbn_learn")?;
    let edges = network.model().tables.iter().map(|table| table.parents.len()).sum();
    let rows = provenance.relations.iter().map(|relation| relation.rows as usize).sum();
    let [variables, edges, rows] =
        [counted(network.variables().len(), "variable"), counted(edges, "edge"), counted(rows, "row")];
    let headline = format!("learned model {} with {variables} and {edges} from {rows}", quoted(network.name()));
    message::notice(
        &headline,
        Some(summary(network.variables(), provenance).join("\n").as_str()).filter(|detail| !detail.is_empty()),
    );

    let mut serious =
        provenance.findings.iter().map(Finding::words).filter(|finding| finding.severity == Severity::Warning);
    serious.by_ref().take(WARNINGS).for_each(|finding| message::warning(&finding.finding, None, Some(&finding.hint)));
    if let more @ 1.. = serious.count() {
        message::warning(&format!("lrbn_check lists {} more", counted(more, "warning")), None, None);
    }
    Ok(())
}
