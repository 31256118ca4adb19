//! Findings in English.

use super::{Finding, Listed, Reading, Severity, Skip, Verdict, What};
use crate::data::value::Value;
use crate::data::variable::MAX_STATES;
use crate::text::{counted, grouped, percent, quoted, quoted_list};
use itertools::Itertools;
use std::fmt;

const JOIN: &str = "If it identifies the same things in both relations, a join may serve better than a model.";
const KEEP: &str = "To keep it, list it in columns together with all the others that you want.";
const TO_DATE: &str = "Convert the column with to_date in a view.";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Words {
    pub severity: Severity,
    pub subject: String,
    /// In lower case, without a full stop.
    pub finding: String,
    pub hint: String,
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.first.iter().map(|item| quoted(item)).format(", "))?;
        if self.more > 0 { write!(f, " and {} more", grouped(self.more as f64)) } else { Ok(()) }
    }
}

impl Skip {
    /// A few words for the NOTICE, and a hint.
    pub fn words(&self) -> (String, &'static str) {
        match self {
            Self::Key { is_shared } => ("key".into(), if *is_shared { JOIN } else { KEEP }),
            Self::Reference { is_shared } => ("identifier".into(), if *is_shared { JOIN } else { KEEP }),
            Self::Timestamp => (
                "timestamp".into(),
                "Give it bins such as \"month\", or derive a weekday or an hour from it in a view.",
            ),
            Self::Type(name) => (format!("type {name}"), "Derive labels or numbers from it in a view."),
            Self::FreeText => ("free text".into(), KEEP),
            Self::Email => ("e-mail addresses".into(), KEEP),
            Self::TooManyValues => (
                format!("over {} different labels, or very long ones", grouped(MAX_STATES as f64)),
                "In a view, group its labels, or cast it if it spells numbers.",
            ),
            Self::Empty => ("always NULL".into(), "Fill the column, or exclude it."),
            Self::TooFewRows => ("known in fewer rows than min_count".into(), "Fill the column, or exclude it."),
            Self::Unreadable => ("no SELECT privilege".into(), "Ask the relation's owner for the privilege."),
            Self::New => (
                "not in the model before".into(),
                "A refresh keeps the model's columns. To add this one, learn the model again with lrbn_learn.",
            ),
        }
    }
}

fn of_reading(column: &str, reading: &Reading) -> (Severity, String, String) {
    use Severity::{Info, Notice, Warning};
    let json = |text: &str| serde_json::Value::from(text).to_string();
    let declare = |option: &str, relation: &str| {
        let bare = column.strip_prefix(&format!("{relation}.")).unwrap_or(column);
        format!(
            "If it is, give {option} => '{{{}: {}}}'. If it is not, name it in columns.",
            json(relation),
            json(bare)
        )
    };
    let (severity, what, hint) = match reading {
        Reading::CaseMerged(labels) => (
            Info,
            format!("has labels that differ only in case and were merged, such as {labels}"),
            "If they mean different things, recode them in a view.".into(),
        ),
        Reading::CaseKeptApart(labels) => (
            Notice,
            format!("has labels that differ only in case and were kept apart, such as {labels}"),
            "If they mean the same, apply lower() in a view.".into(),
        ),
        Reading::AccentsKeptApart(labels) => (
            Notice,
            format!("has labels that differ only in accents, dashes or zeros and were kept apart, such as {labels}"),
            "If they mean the same, recode them in a view.".into(),
        ),
        Reading::AmbiguousDate(example) => (
            Warning,
            format!("cannot be used: in dates such as {}, day and month could be either way", quoted(example)),
            TO_DATE.into(),
        ),
        Reading::AmbiguousSeparator { example, number } => (
            Notice,
            format!("has numbers that fit two notations; {} is read as {}", quoted(example), Value::number(*number)),
            "If the separator means something else, convert the column with to_number in a view.".into(),
        ),
        Reading::ShortYears { example, day } => (
            // From 2045 on, a century earlier is more likely.
            if *day >= 27_394 { Warning } else { Notice },
            format!("has years of two digits, so {} is read as {}", quoted(example), Value::Date(*day)),
            TO_DATE.into(),
        ),
        Reading::MixedUnits(units) => (
            Warning,
            format!("mixes the units {units}, which are read as one"),
            "Convert them to one unit in a view.".into(),
        ),
        Reading::Markers(markers) => {
            (Info, format!("has {markers}, read as NULL"), "Recode them in a view if they stand for a value.".into())
        }
        Reading::StrayLabels(labels) => (
            Warning,
            format!("is read as labels and not as numbers or dates, because it has {labels}"),
            "List those values in missing, recode them in a view, or name the column in categorical.".into(),
        ),
        Reading::NotDecimals(labels) => (
            Warning,
            format!("is read as labels and not as numbers, because it has both of {labels}"),
            "If they are numbers, give the column bins or cast it in a view. If not, name it in categorical.".into(),
        ),
        Reading::RisingPairs => (
            Warning,
            "is read as labels and not as numbers, because its commas seem to join ticked answers".into(),
            "If they are numbers, give the column bins or cast it in a view. If not, name it in categorical.".into(),
        ),
        Reading::DecimalCommas => (
            Notice,
            "has commas that are read as decimal points; if they join ticked answers, name it in categorical".into(),
            "If they are decimal points, nothing needs to be done.".into(),
        ),
        Reading::OpenEnds(values) => (
            Notice,
            format!("has the open-ended {values}: conditions take each as beyond its bound, and means use the bound"),
            "For other means, recode them as numbers in a view.".into(),
        ),
        Reading::CompactDates => (
            Info,
            "has integers such as 20150131 that are all dates, and is read as dates".into(),
            "If they are amounts, add a fraction to them in a view. If they are codes, name the column in categorical."
                .into(),
        ),
        Reading::NotDates(strays) => (
            Warning,
            format!("is read as numbers and not as dates such as 20150131, because it has {strays}"),
            format!(
                "If those stand for no date, give missing => '{{{}: [{}]}}'.",
                json(column),
                strays.first.join(", ")
            ),
        ),
        Reading::MissingCodes(codes) => (
            Warning,
            format!("has {codes}, which may stand for a missing value but counts as a number"),
            format!("If it does, give missing => '{{{}: [{}]}}'.", json(column), codes.first.join(", ")),
        ),
        Reading::Weight(relation) => {
            (Warning, "looks like a survey weight, but is learned as a variable".into(), declare("weights", relation))
        }
        Reading::Count(relation) => {
            (Warning, "looks like a count of rows, but is learned as a variable".into(), declare("counts", relation))
        }
        Reading::Replicates(count) => (
            Warning,
            format!("and {} more look like replicate weights, but are learned as variables", count.saturating_sub(1)),
            "If they are, exclude them, and give the main weight in weights.".into(),
        ),
    };
    (severity, format!("column {} {what}", quoted(column)), hint)
}

impl Finding {
    pub fn words(&self) -> Words {
        use Severity::{Info, Notice, Warning};
        let name = quoted(&self.subject);
        let (severity, finding, hint) = match &self.what {
            What::Worded { severity, finding, hint } => (*severity, finding.clone(), hint.clone()),
            What::Skipped(reason) => (Info, format!("column {name} was skipped: {}", reason.words().0), reason.words().1.into()),
            What::Column(column, reading) => of_reading(column, reading),
            What::JoinKey => (Notice, format!("the identifier {name} links relations"), JOIN.into()),
            What::Distance { relations: [first, second], distance, noise, verdict } => {
                let (severity, verb, hint) = match verdict {
                    Verdict::Alike => (Info, "do not clearly differ in", "Nothing needs to be done."),
                    Verdict::FarApart => (
                        Warning,
                        "are far apart in",
                        "Check that both use the same units and codes, and recode one in a view if not. If they describe different people, set population.",
                    ),
                    Verdict::FollowsPopulation => {
                        (Notice, "disagree about", "Answers follow the population. Check that both relations measure the same thing.")
                    }
                    Verdict::Pooled => (
                        Warning,
                        "disagree about",
                        "Answers are about all rows pooled. Set population to the relation whose rows they should be about, or give weights.",
                    ),
                };
                let figures = format!("Hellinger distance {distance:.3}, where noise alone gives about {noise:.3}");
                (severity, format!("{} and {} {verb} {name}: {figures}", quoted(first), quoted(second)), hint.into())
            }
            What::Lacking { relation, values, share, severity } => (
                *severity,
                format!("{} has no data for {} of the population: it lacks the {name} values {values}", quoted(relation), percent(*share)),
                "Answers about those values are extrapolated. In a view, recode them if they are other spellings, or else leave out their rows.".into(),
            ),
            What::NullLink { share, is_filled, severity } => {
                let effect = match (is_filled, severity) {
                    (true, _) => "those rows are taken as missing at random",
                    (false, Warning) => "NULL links as one more value, which weakens answers across relations",
                    (false, _) => "NULL links as one more value",
                };
                (
                    *severity,
                    format!("link {name} is NULL in up to {} of a relation's rows; {effect}", percent(*share)),
                    "If NULL means something, give it a label in a view. If it does not, fill it in or leave out its rows.".into(),
                )
            }
            What::WeakLink(relations) => (
                Notice,
                format!("link {name} carries almost no information about the other columns of {relations}"),
                "Answers across relations rest on the other links, and without any they ignore the evidence. Add shared columns or rows.".into(),
            ),
            What::Missed { relation, variables, error } => (
                Info,
                format!("the table of {} in {} is not what its pairs suggest: a share can be {:.0} points off", quoted_list(variables), quoted(relation), 100.0 * error),
                format!("Intervals allow for that. To have it counted, give preserve => '{}'.", serde_json::json!([variables])),
            ),
            What::LostEdge(other) => (
                Notice,
                format!("{name} and {} are strongly tied, but a limit on the size of tables left their edge out of the network", quoted(other)),
                "Questions about the two are still counted. Wider ones, draws and exports may miss the tie, unless you group their labels or exclude one.".into(),
            ),
            What::Withheld(severity) => (
                *severity,
                format!("min_count withholds a finding about {name}, which quotes its values or weights"),
                "To read it, learn once without min_count.".into(),
            ),
            What::PairsLeftOut(count) => (
                Notice,
                format!("the {} least related pairs of columns have no margin, and are answered by the network alone", grouped(*count as f64)),
                "Learn from fewer columns to have every pair counted.".into(),
            ),
            What::Thin { share, rows } => (
                Notice,
                format!("the table of {name} is thin: {} of its rows are in combinations of parents with fewer than {rows} rows", percent(*share)),
                "Its answers lean on smoothing; see their intervals in lrbn_estimate. Add rows, or group rare labels.".into(),
            ),
            What::Sums { rows, labels } => (
                Notice,
                format!("left out {} of {name}, marked {labels}, for being the sum of others", counted(*rows, "row")),
                "If such a label is a group of its own, rename it in a view.".into(),
            ),
            What::Weights { range: [least, most], rows: [before, after], outside, severity } => {
                let outside = (*outside > 0.0).then(|| format!("; {} of its rows are outside the population", percent(*outside)));
                let (before, after, outside) = (grouped(before.round()), grouped(after.round()), outside.unwrap_or_default());
                (
                    *severity,
                    format!("{name} is reweighted by factors from {least:.3} to {most:.3}, which leaves {after} of its {before} effective rows{outside}"),
                    match severity {
                        Warning => "Answers rest on few of its rows. Check that its labels mean the same as the population's, and merge rare ones in a view.",
                        _ => "Intervals allow for that.",
                    }.into(),
                )
            }
            What::Irreconcilable { relations, share } => (
                Warning,
                format!("no population could satisfy {relations} together: their pairs of {} conflict for about {} of it", self.subject, percent(*share)),
                "Each still answers for its own columns, but answers across them cannot agree with all. Check that they code these columns alike and describe the same people.".into(),
            ),
        };
        Words { severity, subject: self.subject.clone(), finding, hint }
    }

    /// A sentence for the NOTICE of learning, if the finding belongs there. A warning is raised by itself.
    pub fn remark(&self) -> Option<String> {
        let name = quoted(&self.subject);
        match &self.what {
            What::Skipped(Skip::Key { is_shared: true } | Skip::Reference { is_shared: true }) => {
                Some(format!("The relations share {name}. {JOIN}"))
            }
            What::JoinKey => Some(format!("The relations are linked by the identifier {name}. {JOIN}")),
            What::Sums { .. } => Some(format!("L{}.", &self.words().finding[1..])),
            What::Column(..) => Some(self.words())
                .filter(|words| words.severity != Severity::Warning)
                .map(|words| format!("C{}.", &words.finding[1..])),
            _ => None,
        }
    }
}
