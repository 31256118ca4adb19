"""How near lrbn's answers across two samples of a survey are to the full survey."""

import hashlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd

from bench import datasets, matching, recovery, splits
from bench.database import Database, Options
from bench.files import cached_number
from bench.harness import Run
from bench.matching import Answers
from bench.report import Table
from bench.splits import Pair, Split

MODEL = "across"
THIRD_SIZES = (50, 200, 1_000, 5_000)
GROUP_ROWS = 20
INDEPENDENT = "`extrapolate => false`"
ERROR = "Total variation of two-variable tables from the full survey."


@dataclass(frozen=True)
class Trial:
    """One pair of samples, loaded as `tables`."""

    db: Database
    split: Split
    seed: int
    full: pd.DataFrame
    samples: list[pd.DataFrame]
    tables: list[str]

    def learn(self, options: Options | None = None, third: pd.DataFrame | None = None) -> None:
        more = [] if third is None else self.db.load_all("third", [third])
        self.db.learn(MODEL, self.tables + more, options)

    def error(self, pairs: Iterable[Pair] | None = None) -> float:
        """That of the model that was learned last, by default across the samples."""
        answers = {}
        for pair in pairs or self.split.across():
            labels = [self.full[name].cat.categories for name in pair]
            table = answers[pair] = np.zeros([len(own) for own in labels])
            query = "SELECT states, probability FROM lrbn_joint(%s, %s::text[])"
            for states, probability in self.db.execute(query, MODEL, list(pair)):
                cell = [own.get_loc(states[name]) for name, own in zip(pair, labels, strict=True)]
                table[tuple(cell)] = probability
        return matching.error(answers, self.full)

    def error_of(self, peer: Callable[[Split, list[pd.DataFrame]], Answers]) -> float:
        """It is kept for later runs, as long as the peers' code stays the same."""
        case = repr(
            (
                inspect.getsource(matching),
                self.split.survey,
                self.split.relations(),
                self.split.rows,
            )
        )
        name = (
            f"across/{peer.__name__}-{self.seed}-{hashlib.sha256(case.encode()).hexdigest()[:16]}"
        )
        return cached_number(
            name, lambda: matching.error(peer(self.split, self.samples), self.full)
        )


def chosen(run: Run) -> dict[str, Split]:
    surveys = run.among(splits.HELD_OUT_BY_TOPIC if run.options.held_out else splits.BY_TOPIC)
    return {name: split for survey in surveys for name, split in splits.of_survey(survey).items()}


def means(run: Run, split: Split, measure: Callable[[Trial], dict[str, float]]) -> dict[str, float]:
    """The mean of each figure over the seeds."""
    full, figures = split.full(), defaultdict(list)
    for seed in run.seeds():
        samples = split.samples(full, seed)
        trial = Trial(run.db, split, seed, full, samples, run.db.load_all("sample", samples))
        for name, value in measure(trial).items():
            figures[name].append(value)
    return {name: fmean(values) for name, values in figures.items()}


def geometric_means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: geometric_mean(row[name] for row in rows) for name in rows[0]} if rows else {}


def surveys(run: Run) -> None:
    def measure(trial: Trial) -> dict[str, float]:
        errors = {
            "logit": trial.error_of(matching.ridge_logit),
            "SQL join": trial.error_of(matching.joined),
            "LightGBM": trial.error_of(matching.boosted),
        }
        trial.learn({"extrapolate": False})
        errors[INDEPENDENT] = trial.error()
        trial.learn()
        return errors | {"lrbn": trial.error()}

    methods = ["SQL join", "LightGBM", INDEPENDENT]
    table = Table(
        "Surveys: across two tables",
        f"{ERROR} All but the first are multiples of the ridge logit's. {run.seeds_note()}",
        ["Split", "Ridge logit", *methods, "lrbn"],
    )
    rows = []
    for name, split in chosen(run).items():
        errors = means(run, split, measure)
        rows.append({method: error / errors["logit"] for method, error in errors.items()})
        ratios = [rows[-1][method] for method in methods]
        table.row(name, errors["logit"], *ratios, rows[-1]["lrbn"])
    if mean := geometric_means(rows):
        table.row("geometric mean", None, *map(mean.get, methods), mean["lrbn"])


def third(run: Run) -> None:
    def measure(trial: Trial) -> dict[str, float]:
        trial.learn()
        errors = {"logit": trial.error_of(matching.ridge_logit), "none": trial.error()}
        for size in THIRD_SIZES:
            trial.learn(third=trial.split.third_sample(trial.full, trial.seed, size))
            errors[f"{size:,}"] = trial.error()
        rows = trial.split.third_sample(trial.full, trial.seed, 1_000)
        return errors | {
            "alone": matching.error(matching.raked(trial.split, trial.samples, rows), trial.full)
        }

    sizes = ["none", *(f"{size:,}" for size in THIRD_SIZES), "alone"]
    table = Table(
        "Surveys: with a third sample that has all columns",
        f"{ERROR} Multiples of the ridge logit's on two samples, by the rows of the third. The last"
        f" column is 1,000 rows alone, raked to the two samples. {run.seeds_note()}",
        ["Split", *sizes],
    )
    rows = []
    for name, split in chosen(run).items():
        errors = means(run, split, measure)
        rows.append({size: errors[size] / errors["logit"] for size in sizes})
        table.row(name, *rows[-1].values())
    if mean := geometric_means(rows):
        table.row("geometric mean", *mean.values())


def cells(trial: Trial, level: float) -> pd.DataFrame:
    """The estimate and the truth of each label given each label of the other sample."""
    found = []
    for pair in trial.split.across():
        for asked, given in (pair, pair[::-1]):
            truth = pd.crosstab(trial.full[given], trial.full[asked], normalize="index")
            first, second = trial.samples if (asked, given) == pair else trial.samples[::-1]
            counts = second[given].value_counts()
            labels = [list(first[asked].unique()), list(counts[counts >= GROUP_ROWS].index)]
            query = """SELECT a, g, ci_low, ci_high, lower_bound, upper_bound
                       FROM unnest(%s::text[]) a, unnest(%s::text[]) g,
                            lrbn_estimate(%s, jsonb_build_object(%s::text, a),
                                          jsonb_build_object(%s::text, g), %s)"""
            rows = trial.db.execute(query, *labels, MODEL, asked, given, level)
            found += [(truth.at[group, label], *ends) for label, group, *ends in rows]
    return pd.DataFrame(found, columns=["truth", "low", "high", "lower", "upper"])


def intervals(run: Run) -> None:
    def measure(trial: Trial) -> dict[str, float]:
        trial.learn()
        wide, narrow = cells(trial, 0.95), cells(trial, 0.8)
        bounded = wide.truth.between(wide.lower - 0.005, wide.upper + 0.005)
        return {
            "Held at 0.95": wide.truth.between(wide.low, wide.high).mean(),
            "Mean width": (wide.high - wide.low).mean(),
            "Held at 0.8": narrow.truth.between(narrow.low, narrow.high).mean(),
            "Held by the bounds": bounded.mean(),
            "Their width": (wide.upper - wide.lower).mean(),
        }

    rows = {name: means(run, split, measure) for name, split in chosen(run).items()}
    if rows:
        figures = pd.DataFrame(rows).T
        table = Table(
            "Surveys: intervals and bounds across two tables",
            f"The share of cells whose truth they hold, in groups of at least {GROUP_ROWS} rows."
            f" The bounds may miss by half a point. {run.seeds_note()}",
            ["Split", *figures.columns],
        )
        for name, own in [*figures.iterrows(), ("mean", figures.mean())]:
            table.row(name, *own)


def mean_intervals(run: Run) -> None:
    table = Table(
        "Surveys: intervals for means across two tables",
        "`lrbn_summary` of each number by each column of labels in the other sample, in groups of"
        f" at least {GROUP_ROWS} rows. Widths are in standard deviations. {run.seeds_note()}",
        ["Split", "Groups", "Held at 0.95", "Mean width"],
    )
    for name, split in chosen(run).items():
        full, found = datasets.survey(split.survey), []
        numbers = {own for own in full.select_dtypes("number") if full[own].nunique() > 2}
        labels = set(full.select_dtypes("string"))
        pairs = [own for pair in split.across() for own in (pair, pair[::-1])]
        for seed in run.seeds():
            run.db.learn(MODEL, run.db.load_all("sample", split.samples(full, seed)))
            for number, by in (pair for pair in pairs if pair[0] in numbers and pair[1] in labels):
                truths, spread = full.groupby(by)[number].mean().dropna(), full[number].std()
                query = """SELECT groups->>%s, ci_low, ci_high FROM lrbn_summary(%s, %s, ARRAY[%s])
                           WHERE rows >= %s AND ci_low IS NOT NULL"""
                for group, low, high in run.db.execute(query, by, MODEL, number, by, GROUP_ROWS):
                    if group in truths:
                        found.append((low <= truths[group] <= high, (high - low) / spread))
        if found:
            table.row(name, len(found), *np.mean(found, axis=0))


def independent(run: Run) -> None:
    def measure(trial: Trial) -> dict[str, float]:
        trial.learn({"extrapolate": False})
        errors = {"independent": trial.error()}
        trial.learn()
        wide = cells(trial, 0.95)
        return errors | {
            "lrbn": trial.error(),
            "held": wide.truth.between(wide.low, wide.high).mean(),
        }

    table = Table(
        "Where independence given the links is true",
        f"Two samples of 10,000 rows, against {splits.DRAWN_ROWS:,}. {run.seeds_note()}",
        ["Split", INDEPENDENT, "lrbn", "Ratio", "Held at 0.95"],
    )
    cases = {
        name: own
        for net in run.among(recovery.NETWORKS)
        for name, own in splits.of_network(net).items()
    }
    cases["two traits that look like one"] = splits.TWO_TRAITS
    for name, split in cases.items():
        errors = means(run, split, measure)
        ratio = errors["lrbn"] / errors["independent"]
        table.row(name, errors["independent"], errors["lrbn"], ratio, errors["held"])


def within(run: Run) -> None:
    def measure(trial: Trial) -> dict[str, float]:
        trial.learn({"score": "k2", "adjust": False})
        errors = {"K2": trial.error(trial.split.within())}
        trial.learn()
        return errors | {"lrbn": trial.error(trial.split.within())}

    table = Table(
        "Surveys: within one table",
        f"{ERROR} Every pair of columns that one sample holds. {run.seeds_note()}",
        ["Split", "K2", "lrbn", "lrbn / K2"],
    )
    ratios = []
    for name, split in chosen(run).items():
        if name.endswith("by topic"):
            errors = means(run, split, measure)
            ratios.append(errors["lrbn"] / errors["K2"])
            table.row(name, errors["K2"], errors["lrbn"], ratios[-1])
    if ratios:
        table.row("mean", None, None, fmean(ratios))


def thin(run: Run) -> None:
    def measure(trial: Trial) -> dict[str, float]:
        trial.learn()
        return {"join": trial.error_of(matching.joined), "lrbn": trial.error()}

    table = Table(
        "Surveys: thin cells",
        f"{ERROR} The join has few rows for each cell. {run.seeds_note()}",
        ["Split", "SQL join", "lrbn", "lrbn / join"],
    )
    by_topic = {name: split for name, split in chosen(run).items() if name.endswith("by topic")}
    cases = [(f"{name}, 2,000 rows", split.small()) for name, split in by_topic.items()]
    if "adult, by topic" in by_topic:
        cases.append(("adult, eight shared columns", splits.EIGHT_SHARED))
    for name, split in cases:
        errors = means(run, split, measure)
        table.row(name, *errors.values(), errors["lrbn"] / errors["join"])


PARTS = (surveys, third, intervals, mean_intervals, independent, within, thin)
