//! How well a model does on its own relations: in rehearsals, and against each relation's counts.

use super::adjust::{self, answering, counts, known_groups};
use super::engine::Engine;
use super::evidence::Evidence;
use super::interval::z;
use crate::data::groupings::product;
use crate::error::{Kind, Result};
use crate::network::Network;
use crate::network::across::{Across, Rehearsal};
use crate::network::conditional::normalize;
use crate::network::margins::{Fit, Margins};
use crate::network::provenance::{Provenance, Relation};
use crate::text::{counted, list, percent, quoted};
use itertools::{Itertools, izip};
use std::f64::consts::FRAC_2_PI;

/// The most rows of each kind.
const REPORTED: usize = 10;
/// So many pairs are compared in all, and at least a few in each relation, of up to so many cells.
const COMPARED_PAIRS: usize = 600;
const FEWEST_PAIRS: usize = 3;
const COMPARED_CELLS: usize = 1 << 16;
/// A smaller error is rounding.
const NEGLIGIBLE: f64 = 1e-6;
/// An error up to this multiple of the noise is put down to chance.
const CHANCE: f64 = 2.5;

pub struct Row {
    pub kind: &'static str,
    pub variables: Vec<usize>,
    /// The error, and what sampling alone would make it.
    pub measured: Option<(f64, f64)>,
    pub finding: String,
}

impl Row {
    fn remark(kind: &'static str, variables: Vec<usize>, finding: String) -> Self {
        Self { kind, variables, measured: None, finding }
    }

    fn excess(&self) -> f64 {
        self.measured.map_or(f64::NEG_INFINITY, |(error, noise)| error - noise)
    }
}

/// The rows whose error most exceeds their noise come first, and those without an error last.
pub fn validate(engine: &mut Engine) -> Result<Vec<Row>> {
    let network = engine.network.clone();
    let (provenance, mut rows) = (network.provenance("lrbn_validate")?, Vec::new());
    let margins = network.model().margins.as_ref();
    for (position, relation) in provenance.relations.iter().enumerate() {
        let mut singles = Vec::new();
        for (&variable, own) in relation.variables.iter().zip(&relation.marginals) {
            singles.extend(compare(engine, position, &[variable], own.clone())?);
        }
        if let Some(margins) = margins {
            rows.extend(pairs(engine, provenance, position, &singles)?);
            rows.extend(tables(&network, relation, &margins.relations[position]));
            rows.extend(without_margins(&network, margins, position, relation));
        }
        rows.extend(singles);
    }
    match margins {
        Some(margins) if provenance.relations.len() > 1 => {
            rows.extend(rehearsals(&network, provenance, &margins.across))
        }
        Some(_) => {}
        None => {
            let finding = "The model has no margins, so only single variables could be compared with its relations. \
                           Learn it with adjust => true to check more.";
            rows.push(Row::remark("network", Vec::new(), finding.into()));
        }
    }
    rows.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
    let mut reported = foldhash::HashMap::default();
    rows.retain(|row| *reported.entry(row.kind).and_modify(|count| *count += 1).or_insert(1) <= REPORTED);
    Ok(rows)
}

fn names(network: &Network, variables: &[usize]) -> String {
    list(variables.iter().map(|&variable| &network.variables()[variable].name))
}

fn points(share: f64) -> String {
    format!("{:.1} points", 100.0 * share)
}

/// The model's table of some variables against a relation's `own` counts. `None` if they agree.
fn compare(engine: &mut Engine, position: usize, variables: &[usize], mut own: Vec<f64>) -> Result<Option<Row>> {
    crate::interrupt::check();
    let network = engine.network.clone();
    let provenance = network.provenance("lrbn_validate")?;
    let answer = match adjust::answer(engine, variables, &Evidence::none(&network)) {
        Err(error) if error.kind == Kind::Limit => None,
        answer => answer?,
    };
    let Some(mut modelled) = answer.map(|answer| answer.cells) else { return Ok(None) };
    let is_filled = |variable: usize| provenance.is_filled(variable, &network.variables()[variable]);
    let known = product(variables.iter().map(|&variable| known_groups(&network, variable, is_filled(variable))));
    izip!(&mut own, &mut modelled, known)
        .for_each(|(own, other, known)| (*own, *other) = (*own * known, *other * known));
    let rows = normalize(&mut own);
    if !(rows > 0.0 && normalize(&mut modelled) > 0.0) {
        return Ok(None);
    }
    let gaps = own.iter().zip(&modelled).map(|(own, other)| (own - other).abs()).collect_vec();
    let error = gaps.iter().sum::<f64>() / 2.0;
    if error < NEGLIGIBLE {
        return Ok(None);
    }
    let fit = network.model().margins.as_ref().map(|margins| &margins.relations[position]);
    // The mean absolute deviation of a share, which for a nearly empty cell is twice the share.
    let deviation = |&share: &f64| (FRAC_2_PI * share * (1.0 - share).max(0.0) / rows).sqrt().min(2.0 * share);
    let is_exact = fit.is_some_and(|fit| fit.is_published);
    let noise = if is_exact { 0.0 } else { modelled.iter().map(deviation).sum::<f64>() / 2.0 };

    let worst = super::query::mode(gaps.iter().copied());
    // Enough of them to tell the two shares apart.
    let decimals = (-(100.0 * gaps[worst]).log10()).ceil().clamp(1.0, 6.0) as usize;
    let term = |(&variable, state): (&usize, usize)| {
        let variable = &network.variables()[variable];
        format!("{} is {}", variable.name, variable.label(state).map_or("NULL".into(), quoted))
    };
    let is_reweighted = fit.is_some_and(|fit| fit.is_reweighted);
    let verdict = match (error <= CHANCE * noise, is_reweighted) {
        (true, _) => "Sampling can explain that",
        (false, true) if variables.len() == 1 => "The relation was reweighted, so answers are about another population",
        (false, _) => "That is more than sampling explains",
    };
    let finding = format!(
        "The model differs most from {}{} where {}: that is {:.decimals$}% of its rows, and {:.decimals$}% in the \
         model. {verdict}.",
        provenance.relations[position].name,
        if is_reweighted && variables.len() > 1 { ", as reweighted," } else { "" },
        variables.iter().zip(network.states_at(variables, worst)).map(term).join(" and "),
        100.0 * own[worst],
        100.0 * modelled[worst],
    );
    let kind = if variables.len() == 1 { "variable" } else { "pair" };
    Ok(Some(Row { kind, variables: variables.into(), measured: Some((error, noise)), finding }))
}

/// The pairs of a relation in which others have a say, beginning with the variables whose `singles` are worst.
fn pairs(engine: &mut Engine, provenance: &Provenance, position: usize, singles: &[Row]) -> Result<Vec<Row>> {
    let (network, mut rows) = (engine.network.clone(), Vec::new());
    let worst = singles.iter().sorted_by(|a, b| b.excess().total_cmp(&a.excess())).map(|row| row.variables[0]);
    let all = worst.chain(provenance.relations[position].variables.iter().copied()).unique();
    let links = all.filter(|&variable| provenance.holders(variable).count() > 1).collect_vec();
    let pairs =
        links.iter().enumerate().flat_map(|(place, &b)| links[..place].iter().map(move |&a| [a.min(b), a.max(b)]));
    let pairs =
        pairs.filter(|&pair| network.scope(pair).cells() <= COMPARED_CELLS && answering(&network, &pair) != [position]);
    for pair in pairs.take((COMPARED_PAIRS / provenance.relations.len()).max(FEWEST_PAIRS)) {
        let Some(own) = counts(engine, &[position], &network.scope(pair))? else { continue };
        rows.extend(compare(engine, position, &pair, own)?);
    }
    Ok(rows)
}

/// The larger tables that learning found its pairs to miss. The error is the reach of a 95% interval
/// for a share of a half, in a group of the usual size.
fn tables(network: &Network, relation: &Relation, fit: &Fit) -> Vec<Row> {
    let row = |(variables, &misfit): (&Vec<usize>, &f64)| {
        let sizes: Vec<usize> =
            variables.iter().map(|&own| network.sizes().get(own).copied()).collect::<Option<_>>()?;
        let groups = sizes.iter().map(|&size| size as f64).product::<f64>() / *sizes.iter().max()? as f64;
        let sampling = if fit.is_published { 0.0 } else { (groups / fit.rows).min(1.0) };
        let reach = |variance: f64| (z(0.95) * (variance / 4.0).sqrt()).min(1.0);
        let advice = match misfit > sampling {
            true => "List these variables in preserve to have it counted",
            false => "Sampling error is larger, so counting it would gain little",
        };
        let finding = format!(
            "In {}, the pairs do not explain the table of {}: in its worst groups a share can be {} off, beyond \
             sampling. {advice}.",
            relation.name,
            names(network, variables),
            points(reach(misfit)),
        );
        let measured = Some((reach(misfit + sampling), reach(sampling)));
        (reach(misfit) >= 0.001).then(|| Row { kind: "table", variables: variables.clone(), measured, finding })
    };
    fit.misfits.iter().filter_map(row).collect()
}

/// The pairs of a relation that only the network answers.
fn without_margins(network: &Network, margins: &Margins, position: usize, relation: &Relation) -> Option<Row> {
    let varies = |(_, own): &(&usize, &Vec<f64>)| own.iter().filter(|&&rows| rows > 0.0).nth(1).is_some();
    let held = relation.variables.iter().zip(&relation.marginals).filter(varies).map(|(&own, _)| own).collect_vec();
    let mut lacking = held.into_iter().array_combinations::<2>().filter(|pair| {
        crate::interrupt::check();
        margins.scopes(position, pair, network.groupings()).is_empty()
    });
    let first = lacking.next()?;
    let finding = format!(
        "The model has no counts from {} for {}, such as {}. Unless another relation has them, only the network \
         answers about those, and it could not be checked.",
        relation.name,
        counted(1 + lacking.count(), "pair"),
        names(network, &first),
    );
    Some(Row::remark("network", first.into(), finding))
}

fn rehearsals(network: &Network, provenance: &Provenance, across: &Across) -> Vec<Row> {
    let row = |own: &Rehearsal| {
        let independent = (points(own.error) != points(own.independent_error))
            .then(|| format!(" Without hidden traits it was {}.", points(own.independent_error)));
        let coverage =
            own.coverage.map(|share| format!(" The 95% intervals held {} of the counted shares.", percent(share)));
        let finding = format!(
            "Learning answered {} of columns of {} through {} alone, and compared with the counts. The mean error of \
             a pair's table was {}, where sampling alone would give {}.{}{}",
            counted(own.pairs, "pair"),
            provenance.relations[own.relation].name,
            names(network, &own.links),
            points(own.error),
            points(own.noise),
            independent.unwrap_or_default(),
            coverage.unwrap_or_default(),
        );
        Row { kind: "rehearsal", variables: own.links.clone(), measured: Some((own.error, own.noise)), finding }
    };
    let mut rows = across.rehearsals.iter().map(row).collect_vec();
    if rows.is_empty() {
        let finding = "Nothing could be rehearsed, which takes a relation with links and two variables of its own that \
                       vary and do not have very many labels. Intervals across relations use a default for the error of the assumption.";
        rows.push(Row::remark("rehearsal", Vec::new(), finding.into()));
    }
    if across.extrapolation > 0.0 {
        let signs = across.signs.iter().copied().filter(|&link| link < network.variables().len()).collect_vec();
        let finding = format!(
            "The links {} look like signs of hidden traits. Answers across relations take {} of the tie that those \
             traits would add to independence given the links.",
            names(network, &signs),
            percent(across.extrapolation),
        );
        rows.push(Row::remark("extrapolation", signs, finding));
    }
    rows
}
