"""How accurate lrbn's answers are: on split surveys, and on known networks."""

from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd

from bench import across, datasets, peers, recovery, splits
from bench.database import Database
from bench.harness import Benchmark, Run
from bench.recovery import Trial
from bench.report import Table

MODEL = "accuracy"


def model_kl(db: Database, trial: Trial) -> float:
    db.learn(MODEL, db.load_all("sample", trial.relations()))
    return trial.kl(db.network(MODEL))


def networks(run: Run) -> None:
    tried = "; ".join(f"{p}: {', '.join(own)}" for p, own in recovery.SETTINGS.items())
    table = Table(
        "Networks: three projections of 20,000 rows",
        f"KL in bits from the true network, on {recovery.TEST_ROWS:,} fresh rows."
        f" {run.seeds_note()}"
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
        trials = [Trial(name, seed) for seed in run.seeds()]
        kl = fmean(model_kl(run.db, trial) for trial in trials)
        theirs = {
            peer: {s: fmean(t.peer_kl(peer, s) for t in trials) for s in recovery.SETTINGS[peer]}
            for peer in run.peers
        }
        best = [min(theirs[peer].values()) if peer in theirs else None for peer in peers.NAMES]
        default = gain = ratio = None
        if bnlearn := theirs.get("bnlearn"):
            default = bnlearn["hc-bic"]
            gain, ratio = default / kl, kl / min(bnlearn.values())
            gains.append(gain)
        table.row(name, fmean(t.true_graph_kl() for t in trials), default, *best, kl, gain, ratio)
    if gains:
        table.row("geometric mean", *[None] * 6, geometric_mean(gains), None)


def disjoint(run: Run) -> None:
    table = Table(
        "Networks: disjoint samples of 2,000, 50,000 and 10,000 rows",
        "KL in bits from the true network. The true graph is fitted to the same rows, under the"
        f" best of four priors. {run.seeds_note()}",
        ["Network", "True graph", "lrbn", "lrbn / true graph"],
    )
    for name in run.among(recovery.NETWORKS):
        trials = [Trial(name, seed, disjoint=True) for seed in run.seeds()]
        reference = fmean(trial.true_graph_kl() for trial in trials)
        kl = fmean(model_kl(run.db, trial) for trial in trials)
        table.row(name, reference, kl, kl / reference)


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
        table.row(name, len(network.states), np.max(differences) * 1e9)


def main() -> None:
    benchmark = Benchmark(
        __doc__,
        {part.__name__: part for part in (*across.PARTS, networks, disjoint, wide)},
        [*splits.BY_TOPIC, *splits.HELD_OUT_BY_TOPIC, *recovery.NETWORKS],
        peers.NAMES,
    )
    benchmark.add_seeds()
    benchmark.main()


if __name__ == "__main__":
    main()
