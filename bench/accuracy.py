"""How accurate lrbn's answers are: beside a SQL join on surveys, and other tools on networks."""

from collections import defaultdict
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd

from bench import datasets, matching, peers, recovery
from bench.database import Database
from bench.harness import Benchmark, Run
from bench.matching import Pair, Split
from bench.recovery import Trial
from bench.report import Table, at_least, at_most

FIRST_HELD_OUT_SEED = 101
MODEL = "accuracy"


def seeds(run: Run) -> range:
    first = FIRST_HELD_OUT_SEED if run.options.held_out else 1
    return range(first, first + run.options.seeds)


def seeds_note(run: Run) -> str:
    return f"Means over seeds {seeds(run)[0]} to {seeds(run)[-1]}."


def splits(run: Run) -> dict[str, Split]:
    return run.chosen(matching.HELD_OUT_SPLITS if run.options.held_out else matching.SPLITS)


def model_error(db: Database, full: pd.DataFrame, pair: Pair) -> float:
    labels = [full[name].cat.categories for name in pair]
    table = np.zeros([len(own) for own in labels])
    query = "SELECT states, probability FROM lrbn_joint(%s, %s::text[])"
    for states, probability in db.execute(query, MODEL, list(pair)):
        cell = [own.get_loc(states[name]) for name, own in zip(pair, labels, strict=True)]
        table[tuple(cell)] = probability
    return matching.error(table, full, pair)


def survey_errors(run: Run, split: Split) -> dict[str, float]:
    full = split.full()
    errors = defaultdict(list)
    for seed in seeds(run):
        samples = split.samples(full, seed)
        for pair in split.across():
            table = matching.joined(samples, split.shared.split(), pair)
            errors["join"].append(matching.error(table, full, pair))
        tables = run.db.load_all("sample", samples)
        for method, options in {"lrbn": {}, "k2": {"score": "k2", "adjust": False}}.items():
            run.db.learn(MODEL, tables, options)
            errors[method] += [model_error(run.db, full, pair) for pair in split.across()]
            errors[f"{method} within"] += [model_error(run.db, full, p) for p in split.within()]
    return {name: fmean(values) for name, values in errors.items()}


def across_table(run: Run, title: str, samples: str) -> Table:
    note = f"Total variation of two-variable tables from the full survey, {samples}."
    columns = ["Survey", "SQL join", "K2", "lrbn", "lrbn / join"]
    return Table(title, f"{note} {seeds_note(run)}", columns)


def across_cells(errors: dict[str, float], target: float) -> list[object]:
    ratio = errors["lrbn"] / errors["join"]
    return [errors["join"], errors["k2"], errors["lrbn"], at_most(ratio, target)]


def surveys(run: Run) -> None:
    across = across_table(run, "Surveys: across two tables", "given two disjoint 40% samples")
    results = {}
    for name, split in splits(run).items():
        results[name] = survey_errors(run, split)
        across.row(name, *across_cells(results[name], 1.05))
    within = Table(
        "Surveys: within one table",
        "The same models, on every pair of columns that one sample holds.",
        ["Survey", "K2", "lrbn", "lrbn / K2"],
    )
    ratios = []
    for name, errors in results.items():
        ratios.append(errors["lrbn within"] / errors["k2 within"])
        within.row(name, errors["k2 within"], errors["lrbn within"], ratios[-1])
    if ratios:
        within.row("mean", None, None, at_most(fmean(ratios), 0.5))


def thin(run: Run) -> None:
    table = across_table(run, "Surveys: thin cells", "where the join has few rows for each cell")
    if "adult" in splits(run):
        errors = survey_errors(run, matching.EIGHT_SHARED)
        table.row("adult, eight shared columns", *across_cells(errors, 0.6))
    for name, split in splits(run).items():
        table.row(f"{name}, 2,000 rows", *across_cells(survey_errors(run, split.small()), 1))


def model_kl(db: Database, trial: Trial) -> float:
    db.learn(MODEL, db.load_all("sample", trial.relations()))
    return trial.kl(db.network(MODEL))


def networks(run: Run) -> None:
    tried = "; ".join(f"{p}: {', '.join(own)}" for p, own in recovery.SETTINGS.items())
    table = Table(
        "Networks: three projections of 20,000 rows",
        f"KL in bits from the true network, on {recovery.TEST_ROWS:,} fresh rows. {seeds_note(run)}"
        " The peers see the whole table, with its columns in random order, and each is shown at"
        f" its best setting ({tried}). Their graphs and the true one are fitted under four priors,"
        " of which the best counts. lrbn has its default options.",
        [
            *["Network", "True graph", "bnlearn default", *peers.NAMES],
            *["lrbn", "bnlearn default / lrbn", "lrbn / bnlearn best"],
        ],
    )
    gains = []
    for name in run.among(recovery.NETWORKS):
        trials = [Trial(name, seed) for seed in seeds(run)]
        kl = fmean(model_kl(run.db, trial) for trial in trials)
        theirs = {
            peer: {s: fmean(t.peer_kl(peer, s) for t in trials) for s in recovery.SETTINGS[peer]}
            for peer in run.peers
        }
        best = [min(theirs[peer].values()) if peer in theirs else None for peer in peers.NAMES]
        default = gain = ratio = None
        if bnlearn := theirs.get("bnlearn"):
            default = bnlearn["hc-bic"]
            gain, ratio = default / kl, at_most(kl / min(bnlearn.values()), 1)
            gains.append(gain)
        table.row(name, fmean(t.true_graph_kl() for t in trials), default, *best, kl, gain, ratio)
    if gains:
        table.row("geometric mean", *[None] * 6, at_least(geometric_mean(gains), 3), None)


def disjoint(run: Run) -> None:
    table = Table(
        "Networks: disjoint samples of 2,000, 50,000 and 10,000 rows",
        "KL in bits from the true network. The true graph is fitted to the same rows, under the"
        f" best of four priors. {seeds_note(run)}",
        ["Network", "True graph", "lrbn", "lrbn / true graph"],
    )
    for name in run.among(recovery.NETWORKS):
        trials = [Trial(name, seed, disjoint=True) for seed in seeds(run)]
        reference = fmean(trial.true_graph_kl() for trial in trials)
        kl = fmean(model_kl(run.db, trial) for trial in trials)
        table.row(name, reference, kl, at_most(kl / reference, 1.5))


def wide(run: Run) -> None:
    table = Table(
        "A wide table: each variable given all the others",
        "`lrbn_dist` of a bare network against the product of its own tables, on 20 rows.",
        ["Survey", "Variables", "Largest difference, in billionths"],
    )
    for name in run.among(["coil2000"]):
        rows = datasets.categorised(datasets.survey(name))
        asked = rows.head(20)
        run.db.load("survey", rows)
        run.db.load("asked", asked.assign(position=range(len(asked))))
        run.db.learn(MODEL, ["survey"], {"adjust": False})
        network = run.db.network(MODEL)
        differences = []
        for variable, states in network.states.items():
            variants = asked.iloc[np.repeat(range(len(asked)), len(states))]
            variants = variants.assign(**{variable: pd.Categorical(states * len(asked))})
            joint = np.exp2(network.log_probability(variants)).reshape(len(asked), -1)
            answers = np.zeros_like(joint)
            query = "SELECT position, state, probability FROM asked a, lrbn_dist(%s, %s, a)"
            for position, state, probability in run.db.execute(query, MODEL, variable):
                answers[position, states.index(state)] = probability
            differences.append(np.abs(answers - joint / joint.sum(axis=1, keepdims=True)).max())
        table.row(name, len(network.states), at_most(np.max(differences) * 1e9, 1_000))


def main() -> None:
    benchmark = Benchmark(
        __doc__,
        {part.__name__: part for part in (surveys, thin, networks, disjoint, wide)},
        [*matching.SPLITS, *matching.HELD_OUT_SPLITS, *recovery.NETWORKS],
        peers.NAMES,
    )
    benchmark.parser.add_argument("--seeds", type=int, default=3, help="how many (default: 3)")
    benchmark.parser.add_argument(
        "--held-out",
        action="store_true",
        help="use the splits and seeds that are kept for confirming, never for tuning",
    )
    benchmark.main()


if __name__ == "__main__":
    main()
