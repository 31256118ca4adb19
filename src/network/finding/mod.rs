//! What learning found out about columns, links and tables. It is kept as data, and worded when
//! it is shown.

mod words;

use serde::{Deserialize, Serialize};
pub use words::Words;

/// How many names or labels a finding keeps.
const LISTED: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Severity {
    /// Answers may be wrong; also raised as a WARNING at learning.
    Warning,
    Notice,
    Info,
}

/// A row of `lrbn_check`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The variable or column concerned.
    pub subject: String,
    pub what: What,
}

/// The first few of some names or labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    first: Vec<String>,
    more: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum What {
    /// Format 1 kept only the words.
    Worded {
        severity: Severity,
        finding: String,
        hint: String,
    },
    Skipped(Skip),
    /// How a column was read. It is named with its relation if others have the same name.
    Column(String, Reading),
    /// An identifier links relations.
    JoinKey,
    /// The Hellinger distance between the two relations that differ most in a link.
    Distance {
        relations: [String; 2],
        distance: f64,
        noise: f64,
        verdict: Verdict,
    },
    /// A relation has no rows for these values of a link, which this share of the population has.
    Lacking {
        relation: String,
        values: Listed,
        share: f64,
        severity: Severity,
    },
    /// The largest share of NULL in a link, and whether those rows are shared out.
    NullLink {
        share: f64,
        is_filled: bool,
        severity: Severity,
    },
    /// Nothing in these relations depends on a link.
    WeakLink(Listed),
    /// Raking to pairs misses this table of a relation, by up to about this much of a share.
    Missed {
        relation: String,
        variables: Vec<String>,
        error: f64,
    },
    /// A limit of the search kept the network from joining a variable to this one.
    LostEdge(String),
    /// So many pairs have no margin.
    PairsLeftOut(usize),
    /// This share of a table's rows is in combinations of parents with fewer than so many.
    Thin {
        share: f64,
        rows: f64,
    },
    /// So many rows of a relation, which have these labels, are sums of others and were left out.
    Sums {
        rows: usize,
        labels: Listed,
    },
    /// A relation was reweighted: the least and greatest factor as multiples of the mean, its effective
    /// rows before and after, and the share of its rows that is outside the population.
    Weights {
        range: [f64; 2],
        rows: [f64; 2],
        outside: f64,
        severity: Severity,
    },
    /// The pairs of links in these relations are not those of one population, by this share of it.
    Irreconcilable {
        relations: Listed,
        share: f64,
    },
    /// A finding that would quote rows, under `min_count`.
    Withheld(Severity),
}

/// Why a column is no variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Skip {
    Key {
        is_shared: bool,
    },
    /// It refers to many different things, as a foreign key does.
    Reference {
        is_shared: bool,
    },
    Timestamp,
    Type(String),
    FreeText,
    Email,
    TooManyValues,
    Empty,
    Unreadable,
    /// The model was refreshed, and did not have it before.
    New,
    TooFewRows,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reading {
    CaseMerged(Listed),
    CaseKeptApart(Listed),
    AccentsKeptApart(Listed),
    /// In a date such as this, day and month could be either way, so the column is not used.
    AmbiguousDate(String),
    AmbiguousSeparator {
        example: String,
        number: f64,
    },
    ShortYears {
        example: String,
        day: i32,
    },
    MixedUnits(Listed),
    Markers(Listed),
    /// These values keep it from being a scale.
    StrayLabels(Listed),
    /// These labels would be one number, or are not spelled as decimals are.
    NotDecimals(Listed),
    OpenEnds(Listed),
    CompactDates,
    MissingCodes(Listed),
    /// It looks like the weights of this relation.
    Weight(String),
    Count(String),
    /// It is the first of so many that look like replicate weights.
    Replicates(usize),
    /// Its commas join two numbers of which the second is always the greater, so it is labels.
    RisingPairs,
    /// Its commas are read as decimal points, though they could join ticked answers.
    DecimalCommas,
    /// These numbers keep integers such as 20150131 from being dates.
    NotDates(Listed),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Alike,
    /// They differ, and the user has said which to follow.
    FollowsPopulation,
    Pooled,
    FarApart,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Notice => "notice",
            Self::Info => "info",
        }
    }
}

impl<S: ToString> FromIterator<S> for Listed {
    fn from_iter<I: IntoIterator<Item = S>>(items: I) -> Self {
        let mut items = items.into_iter();
        Self { first: items.by_ref().take(LISTED).map(|item| item.to_string()).collect(), more: items.count() }
    }
}

impl Finding {
    pub fn new(subject: &str, what: What) -> Self {
        Self { subject: subject.to_owned(), what }
    }

    pub fn severity(&self) -> Severity {
        self.words().severity
    }
}
