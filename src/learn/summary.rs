//! The sentences that tell a user what became of the columns.

use crate::data::variable::{Domain, Variable};
use crate::network::finding::{Finding, What};
use crate::network::provenance::Provenance;
use crate::text::list;

/// Further remarks are left to `lrbn_check`.
const REMARKS: usize = 6;

fn sentence<S: AsRef<str>>(opening: &str, items: impl IntoIterator<Item = S>) -> Option<String> {
    Some(list(items)).filter(|items| !items.is_empty()).map(|items| format!("{opening} {items}."))
}

pub fn skipped(findings: &[Finding]) -> Option<String> {
    let entry = |finding: &Finding| match &finding.what {
        What::Skipped(reason) => Some(format!("{} ({})", finding.subject, reason.words().0)),
        _ => None,
    };
    sentence("Skipped:", findings.iter().filter_map(entry))
}

pub fn summary(variables: &[Variable], provenance: &Provenance) -> Vec<String> {
    let linked = variables.iter().enumerate().filter(|(position, _)| provenance.holders(*position).count() > 1);
    let binned = variables.iter().filter(|variable| matches!(variable.domain, Domain::Bins(_)));
    let columns = [
        sentence("Linked by", linked.map(|(_, variable)| &variable.name)),
        skipped(&provenance.findings),
        sentence("Binned:", binned.map(|variable| &variable.name)),
    ];
    let mut remarks = provenance.findings.iter().filter_map(Finding::remark);
    let mut sentences: Vec<String> = columns.into_iter().flatten().chain(remarks.by_ref().take(REMARKS)).collect();
    sentences.extend(remarks.next().map(|_| "See lrbn_check for more.".to_owned()));
    sentences
}
