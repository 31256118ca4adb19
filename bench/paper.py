"""The experiments of Zhang, Sanner, Bouadjenek and Gupta (IEEE TKDE), beside their figures."""

from dataclasses import dataclass
from itertools import permutations
from statistics import fmean

import numpy as np
import pandas as pd

from bench import datasets
from bench.database import Database, Options
from bench.harness import Benchmark, Run
from bench.network import Network, codes_of, equivalent
from bench.report import Table

METHODS: dict[str, Options] = {
    "published": {"score": "k2", "search": "hill_climb", "smoothing": 0},
    "default": {},
}
SYNTHETIC_ROWS = 1_000_000
SEED = 1


@dataclass(frozen=True)
class Experiment:
    relations: tuple[str, ...]
    paper_global: str
    paper_local: str
    synthetic: bool = False

    def columns(self) -> list[list[str]]:
        return [relation.split() for relation in self.relations]


EXPERIMENTS = {
    "student_sat": Experiment(("I S", "G L", "I D G"), "0.000221", "0.000221", synthetic=True),
    "shared_variables": Experiment(("A B C D E", "B C D E F"), "0.316", "0.316", synthetic=True),
    "gss": Experiment(("income workstat owngun", "income workstat happy attend"), "0.497", "0.495"),
    "hackerrank": Experiment(
        ("age gender stu recommend hr_challenge", "age gender stu edu degree"), "0.217", "0.225"
    ),
}

TABLE_5 = [
    ("hr_challenge", "degree", "Computer Science", (0.0229, 0.0015, 0.0243, 0.0017)),
    ("hr_challenge", "degree", "Other STEM", (0.0639, 0.0124, 0.0458, 0.0063)),
    ("degree", "hr_challenge", "Yes", (0.0378, 0.0130, 0.0276, 0.0080)),
    ("degree", "hr_challenge", "No", (0.0211, 0.0069, 0.0195, 0.0035)),
]


def complete_rows(name: str) -> pd.DataFrame:
    columns = sorted({column for held in EXPERIMENTS[name].columns() for column in held})
    return datasets.survey(name)[columns].dropna()


def divided(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    cut = len(rows) * 4 // 5
    return rows.iloc[:cut], rows.iloc[cut:]


def train_and_test(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    if EXPERIMENTS[name].synthetic:
        return divided(datasets.sample(name, SYNTHETIC_ROWS, SEED, plain=True))
    return divided(datasets.shuffled(datasets.categorised(complete_rows(name)), SEED))


def load_local(db: Database, name: str, train: pd.DataFrame) -> list[str]:
    return db.load_all("part", datasets.project(train, EXPERIMENTS[name].columns()))


def learn_all(db: Database, name: str, train: pd.DataFrame) -> list[str]:
    """Learns "local_METHOD" from the relations and "global_METHOD" from the whole table."""
    db.load("whole", train)
    sources = {"local": load_local(db, name, train), "global": ["whole"]}
    models = []
    for method, options in METHODS.items():
        for scope, tables in sources.items():
            models.append(f"{scope}_{method}")
            db.learn(models[-1], tables, options)
    return models


def kl_from_test(db: Database, model: str) -> float:
    kl = db.value("SELECT kl FROM lrbn_evaluate(%s, 'test')", model)
    return float("inf" if kl is None else kl)


def against_test(db: Database, model: str, variable: str, given: str, label: str) -> list[float]:
    """MAD and KL of one query."""
    query = (
        "SELECT mad, kl"
        " FROM lrbn_evaluate_query(%s, 'test', %s, jsonb_build_object(%s::text, %s::text))"
    )
    return list(db.execute(query, model, variable, given, label)[0])


def table4(run: Run) -> None:
    table = Table(
        "Table 4: KL from the test rows",
        "In bits, after an 80/20 split. The global network sees the whole table, the local one only"
        " its projections. The published method is K2, hill climbing and maximum likelihood; test"
        " rows to which it gives probability zero are left out for all. Surveys use complete rows."
        " gss stands in for the Pew survey, so the paper's figures there are for other data.",
        [
            *["Experiment", "Method", "Global", "Local", "Difference, %"],
            *["Paper: global", "Paper: local", "Rows left out"],
        ],
    )
    for name, experiment in run.chosen(EXPERIMENTS).items():
        train, test = train_and_test(name)
        models = learn_all(run.db, name, train)
        possible = np.isfinite(sum(run.db.network(m).log_probability(test) for m in models))
        run.db.load("test", test[possible])
        for method in METHODS:
            whole, local = (
                kl_from_test(run.db, f"{scope}_{method}") for scope in ("global", "local")
            )
            difference = 100 * (local / whole - 1)
            paper = experiment.paper_global, experiment.paper_local
            table.row(name, method, whole, local, difference, *paper, int((~possible).sum()))


def orders(run: Run) -> None:
    table = Table(
        "Student SAT: the true graph",
        "Orders of the three relations that give a graph I-equivalent to the true one.",
        ["Method", "Orders, of 6"],
    )
    for name in run.among(["student_sat"]):
        tables = load_local(run.db, name, train_and_test(name)[0])
        for method, options in METHODS.items():
            found = 0
            for order in permutations(tables):
                run.db.learn("paper", order, options)
                found += equivalent(run.db.network("paper").parents, datasets.network(name).parents)
            table.row(method, found)


def against_global(db: Database, method: str, variable: str, given: str, label: str) -> list[float]:
    """MAD and KL of one query."""
    query = (
        "SELECT probability"
        " FROM lrbn_dist(%s, %s, jsonb_build_object(%s::text, %s::text)) ORDER BY state"
    )
    whole, local = (
        np.ravel(db.execute(query, f"{scope}_{method}", variable, given, label))
        for scope in ("global", "local")
    )
    return [np.abs(whole - local).mean(), float(whole @ np.log2(whole / local))]


def table5(run: Run) -> None:
    table = Table(
        "Table 5: HackerRank queries across the two relations",
        "The local network against the test rows, and against the global network.",
        ["Query", "Method", "MAD, test", "KL, test", "MAD, global", "KL, global"],
    )
    for name in run.among(["hackerrank"]):
        train, test = train_and_test(name)
        learn_all(run.db, name, train)
        run.db.load("test", test)
        original = complete_rows(name)
        for variable, given, value, paper in TABLE_5:
            example = original[given].str.startswith(value).argmax()
            asked = variable, given, datasets.categorised(original)[given].iloc[example]
            query = f"P({variable} | {given} = {value})"
            table.row(query, "paper", *map(str, paper))
            for method in METHODS:
                from_test = against_test(run.db, f"local_{method}", *asked)
                table.row(query, method, *from_test, *against_global(run.db, method, *asked))


def convergence(run: Run) -> None:
    table = Table(
        "KL against the number of rows",
        "The local network against the test rows. KL is infinite where a model gives a test row"
        " probability zero.",
        ["Experiment", "Rows", *METHODS],
    )
    for name in run.among(EXPERIMENTS):
        train, test = train_and_test(name)
        run.db.load("test", test)
        smaller = [size for size in (1_000, 3_000, 10_000, 100_000) if size < len(train)]
        for size in [*smaller, len(train)]:
            tables = load_local(run.db, name, train.head(size))
            for method, options in METHODS.items():
                run.db.learn(method, tables, options)
            table.row(name, size, *(kl_from_test(run.db, method) for method in METHODS))


def linked_errors(db: Database, rows: pd.DataFrame, shared: list[str]) -> list[float]:
    """Each method's MAD of P(F | A), when A and F are in different relations."""
    train, test = divided(rows)
    db.load("test", test[["A", *shared, "F"]])
    tables = db.load_all("part", datasets.project(train, [["A", *shared], [*shared, "F"]]))
    errors = []
    for options in METHODS.values():
        db.learn("paper", tables, options)
        labels = rows["A"].cat.categories
        errors.append(fmean(against_test(db, "paper", "F", "A", label)[0] for label in labels))
    return errors


def sharing(run: Run) -> None:
    table = Table(
        "Error against the number of shared variables",
        "MAD of P(F | A) from the test rows, in the shared-variables experiment.",
        ["Shared", *METHODS],
    )
    for name in run.among(["shared_variables"]):
        rows = datasets.sample(name, SYNTHETIC_ROWS, SEED, plain=True)
        for shared in ("BCDE", "CDE", "DE", "E"):
            table.row(", ".join(shared), *linked_errors(run.db, rows, list(shared)))


def cardinality(run: Run) -> None:
    table = Table(
        "Error against the cardinality of a shared variable",
        "MAD of P(F | A) from the test rows, in a chain A → S → F. S has 16 ordered states, and the"
        " relations record it with neighbouring states merged.",
        ["States of S", *METHODS],
    )
    rising = (np.arange(16) + 0.5) / 16
    tables = {
        "A": np.array([0.5, 0.5]),
        "S": np.array([1 - rising, rising]) / 8,
        "F": np.array([1 - rising, rising]).T,
    }
    states = {name: datasets.plain_labels(own.shape[-1]) for name, own in tables.items()}
    chain = Network(states, {"A": [], "S": ["A"], "F": ["S"]}, tables)
    rows = chain.frame(chain.draw(SYNTHETIC_ROWS, SEED))
    for size in (16, 8, 4, 2):
        merged = pd.Categorical.from_codes(codes_of(rows["S"]) // (16 // size), states["S"])
        table.row(size, *linked_errors(run.db, rows.assign(S=merged), ["S"]))


def main() -> None:
    parts = (table4, orders, table5, convergence, sharing, cardinality)
    Benchmark(__doc__, {part.__name__: part for part in parts}, EXPERIMENTS).main()


if __name__ == "__main__":
    main()
