"""Eight clients ask a model while another keeps learning it again."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from statistics import median
from threading import Event

import numpy as np

from bench import datasets, memory, pgbench
from bench.database import Database, literal
from bench.harness import Benchmark, Run
from bench.report import Table
from tests.cluster import Cluster

CLIENTS = 8
PEOPLE = 2_000
SOURCES = ("source_1", "source_2")


def prepare(db: Database) -> str:
    """Records each person's answers under both versions of the model; returns the clients' script.

    A client asks two questions in one statement. Unless both answers are those of one version, it
    records the person in the table "mixed".
    """
    samples = [datasets.sample("alarm", 5_000, seed, plain=True) for seed in (1, 2)]
    db.load_all("source", samples)
    # Each pattern of NULLs is another shape of question, which keeps the plan cache busy.
    people = datasets.sample("alarm", PEOPLE, 3, plain=True).iloc[:, ::3]
    unknown = np.random.default_rng(0).random(people.shape) < 0.3
    db.load("people", people.mask(unknown).assign(id=range(PEOPLE)))
    db.execute("ALTER TABLE people ADD PRIMARY KEY (id)")
    events = [literal(json.dumps({variable: "s0"})) for variable in ("BP", "SAO2")]
    asked = ", ".join(f"round(lrbn_prob('soak', {event}, p)::numeric, 9)" for event in events)
    db.execute("CREATE TABLE expected (id bigint, answers numeric[])")
    db.execute("CREATE INDEX ON expected (id)")
    db.execute("CREATE TABLE mixed (id bigint)")
    for source in SOURCES:
        db.learn("soak", [source])
        db.execute(f"INSERT INTO expected SELECT id, ARRAY[{asked}] FROM people p")
    db.execute("ANALYZE expected")
    return (
        f"\\set id random(0, {PEOPLE - 1})\n"
        f"INSERT INTO mixed SELECT id FROM people p WHERE id = :id"
        f" AND ARRAY[{asked}] NOT IN (SELECT answers FROM expected WHERE id = :id)"
    )


def relearn(cluster: Cluster, finished: Event) -> int:
    sources = cycle(SOURCES)
    versions = 0
    with Database(cluster) as db:
        db.execute("SET application_name = learner")
        while not finished.is_set():
            db.learn("soak", [next(sources)])
            versions += 1
    return versions


def soak(run: Run) -> None:
    script = prepare(run.db)
    backends = (
        "SELECT application_name, pid FROM pg_stat_activity"
        " WHERE application_name IN ('pgbench', 'learner') AND backend_type = 'client backend'"
    )
    histories = defaultdict(list)
    finished = Event()
    with ThreadPoolExecutor(2) as pool:
        learning = pool.submit(relearn, run.db.cluster, finished)
        asking = pool.submit(pgbench.run, run.db.cluster, script, CLIENTS, run.options.seconds)
        try:
            while not asking.done():
                for backend in run.db.execute(backends):
                    histories[backend].append(memory.usage(backend[1]).private)
                time.sleep(0.25)
        finally:
            finished.set()
    outcome = asking.result()
    mixed = run.db.value("SELECT count(*) FROM mixed")
    Table(
        "Asking while learning",
        f"{CLIENTS} pgbench clients for {run.options.seconds} s, while the model of alarm"
        " alternates between two samples.",
        ["Statements", "Models learned", "Errors", "Answers from a mixed model"],
    ).row(outcome.transactions, learning.result(), len(outcome.errors), mixed)
    for error in outcome.errors:
        print(f"\n    {error}")
    table = Table(
        "Memory of each backend",
        "Private megabytes: the median in the second and in the last quarter of the run.",
        ["Backend", "Second quarter", "Last quarter", "Peak", "Growth"],
    )
    for (role, _), history in sorted(histories.items()):
        if quarter := len(history) // 4:
            early, late = median(history[quarter : 2 * quarter]), median(history[-quarter:])
            table.row(role, early, late, max(history), late - early)


def main() -> None:
    benchmark = Benchmark(__doc__, {"soak": soak})
    benchmark.parser.add_argument("--seconds", type=int, default=120, help="(default: 120)")
    benchmark.main(settings={})


if __name__ == "__main__":
    main()
