"""Fused and synthetic rows, beside a quantile regression forest and a hot deck."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from quantile_forest import RandomForestQuantileRegressor
from scipy import stats
from sklearn.neighbors import NearestNeighbors

from bench import datasets, splits
from bench.database import Database, literal
from bench.harness import Benchmark, Run, seconds
from bench.report import Table

MODEL = "fusion"
IMPLICATES = 5
GROUP_ROWS = 50
SYNTHETIC_ROWS = 200_000
Implicates = list[pd.DataFrame]


@dataclass(frozen=True)
class Case:
    links: list[str]
    variables: list[str]

    @staticmethod
    def of(links: str, variables: str) -> "Case":
        return Case(links.split(), variables.split())


CASES = {
    "recs": Case.of(
        (
            "income age race education employment hh_size division urban_rural climate renter"
            " home_type"
        ),
        "square_feet electricity natural_gas televisions heating_share cooling_share",
    ),
    "nhanes": Case.of(
        "gender age race1 education maritalstatus hhincome homeown work",
        "bmi height pulse bpsysave bpdiaave directchol totchol",
    ),
    "adult": Case.of(
        "age sex race marital_status relationship workclass occupation",
        "education_num hours_per_week capital_gain capital_loss",
    ),
}


def halves(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Donors and recipients, among the rows that know all the variables. The peers need that."""
    case = CASES[name]
    rows = datasets.survey(name)[case.links + case.variables].dropna(subset=case.variables)
    rows = datasets.shuffled(rows.astype(dict.fromkeys(case.variables, float)), seed)
    middle = len(rows) // 2
    return rows.iloc[:middle].reset_index(drop=True), rows.iloc[middle:].reset_index(drop=True)


def encoded(case: Case, *parts: pd.DataFrame) -> list[np.ndarray]:
    """The links as numbers, such that a city-block distance is Gower's."""
    links = pd.concat([rows[case.links] for rows in parts], ignore_index=True)
    numbers = links.select_dtypes("number").astype(float)
    labels = pd.get_dummies(links.drop(columns=numbers.columns).astype("string"), dummy_na=True) / 2
    all = np.c_[numbers / (numbers.max() - numbers.min()), labels].astype(float)
    return np.split(all, [len(parts[0])])


def forest(case: Case, donors: pd.DataFrame, recipients: pd.DataFrame) -> Implicates:
    """Each variable in turn, from the links and those before it, at a random quantile."""
    random, quantiles = np.random.default_rng(0), list(np.linspace(0.01, 0.99, 50))
    known, asked = encoded(case, donors, recipients)
    asked, drawn = np.tile(asked, (IMPLICATES, 1)), {}
    for name in case.variables:
        model = RandomForestQuantileRegressor(n_jobs=-1, random_state=0).fit(known, donors[name])
        found = model.predict(asked, quantiles=quantiles)
        drawn[name] = found[np.arange(len(asked)), random.integers(len(quantiles), size=len(asked))]
        known, asked = np.c_[known, donors[name]], np.c_[asked, drawn[name]]
    rows = pd.DataFrame(drawn)
    return [own.reset_index(drop=True) for _, own in rows.groupby(rows.index // len(recipients))]


def hot_deck(case: Case, donors: pd.DataFrame, recipients: pd.DataFrame) -> Implicates:
    """One of the five nearest donors, at random."""
    random, (known, asked) = np.random.default_rng(0), encoded(case, donors, recipients)
    nearest = NearestNeighbors(metric="cityblock").fit(known).kneighbors(asked, 5, False)
    chosen = (
        nearest[np.arange(len(asked)), random.integers(5, size=len(asked))]
        for _ in range(IMPLICATES)
    )
    return [donors[case.variables].iloc[own].reset_index(drop=True) for own in chosen]


def fuse_query(variables: list[str], implicates: int, method: str) -> str:
    columns = ", ".join(f"{name} float8" for name in variables)
    arguments = ", ".join(map(literal, [MODEL, "recipients", variables, implicates, method]))
    return f"SELECT * FROM lrbn_fuse({arguments}) AS f(implicate int, id bigint, {columns})"


def load(db: Database, links: list[str], donors: pd.DataFrame, recipients: pd.DataFrame) -> None:
    db.load("donors", donors)
    db.load("recipients", recipients[links].assign(id=range(len(recipients))))


def by_lrbn(
    db: Database, variables: list[str], method: str, implicates: int = IMPLICATES
) -> tuple[Implicates, float]:
    """With the time to learn, and to store the fused rows in a table."""
    db.execute("DROP TABLE IF EXISTS fused")
    db.execute("SELECT setseed(0)")
    start = time.perf_counter()
    db.learn(MODEL, ["donors", "recipients"])
    db.execute(f"CREATE UNLOGGED TABLE fused AS {fuse_query(variables, implicates, method)}")
    taken = time.perf_counter() - start
    rows = pd.DataFrame(
        db.execute("SELECT * FROM fused ORDER BY id"), columns=["implicate", "id", *variables]
    )
    return [own[variables].reset_index(drop=True) for _, own in rows.groupby("implicate")], taken


def timed(peer: Callable[..., Implicates], *arguments: object) -> tuple[Implicates, float]:
    start = time.perf_counter()
    return peer(*arguments), time.perf_counter() - start


def errors(case: Case, truth: pd.DataFrame, implicates: Implicates) -> tuple[float, float]:
    """That of the means in the
    links' groups, in standard deviations, and that of the rank correlations."""
    gaps = (sum(implicates) / len(implicates) - truth[case.variables]) / truth[case.variables].std()
    of_means = []
    for _, groups in datasets.categorised(truth[case.links]).items():
        large = groups.value_counts().loc[lambda rows: rows >= GROUP_ROWS].index
        of_means.append(gaps.groupby(groups).mean().loc[large].abs().to_numpy())
    numbers = truth[case.links].select_dtypes("number").astype(float)

    def correlations(rows: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([rows[case.variables], numbers], axis=1).corr("spearman")[case.variables]

    missed = (sum(map(correlations, implicates)) / len(implicates) - correlations(truth)).to_numpy()
    return float(np.concatenate(of_means).mean()), float(
        np.abs(missed[np.tril_indices_from(missed, -1)]).mean()
    )


def slope(case: Case, links: pd.DataFrame, values: pd.DataFrame) -> tuple[float, float]:
    """Of electricity on floor area, given all links, and its standard error."""
    controls = np.c_[np.ones(len(links)), encoded(case, links)[0]]
    both = values[["square_feet", "electricity"]].to_numpy()
    area, use = (both - controls @ np.linalg.lstsq(controls, both)[0]).T
    found = area @ use / (area @ area)
    return found, float(np.linalg.norm(area * (use - found * area)) / (area @ area))


def surveys(run: Run) -> None:
    table = Table(
        "Fusing half of a survey onto the other half",
        f"{IMPLICATES} implicates, against the recipients' own values. Means are those of the"
        f" links' groups of {GROUP_ROWS} rows or more, in standard deviations."
        " lrbn's time includes learning."
        f" {run.seeds_note()}",
        ["Survey", "Method", "Error of means", "Error of rank correlations", "Seconds"],
    )
    slopes = []
    for name, case in run.chosen(CASES).items():
        figures: dict[str, list[tuple[float, ...]]] = {}
        for seed in run.seeds():
            donors, recipients = halves(name, seed)
            load(run.db, case.links, donors, recipients)
            found = {"hot deck": timed(hot_deck, case, donors, recipients)}
            found |= (
                {"forest": timed(forest, case, donors, recipients)} if run.options.forest else {}
            )
            found |= {
                f"lrbn, {own}": by_lrbn(run.db, case.variables, own) for own in ("donor", "model")
            }
            for method, (implicates, taken) in found.items():
                figures.setdefault(method, []).append(
                    (*errors(case, recipients, implicates), taken)
                )
                if name == "recs":
                    fused = np.mean([slope(case, recipients, own)[0] for own in implicates])
                    slopes.append((method, fused, *slope(case, donors, donors)))
        for method, own in figures.items():
            table.row(name, method, *np.mean(own, axis=0))
    table = Table(
        "The slope of electricity on floor area in recs",
        f"With all links as controls. {run.seeds_note()}",
        ["Method", "Fused", "Donors", "Its standard error"],
    )
    for method, own in pd.DataFrame(slopes).groupby(0, sort=False) if slopes else []:
        table.row(method, *own.mean(numeric_only=True))


def simulated(random: np.random.Generator, rows: int) -> pd.DataFrame:
    x, g = random.normal(size=rows).round(3), random.integers(4, size=rows)
    return pd.DataFrame({"x": x, "g": g, "y": (2 * x + g + 3 * random.normal(size=rows)).round(3)})


def are_held(db: Database, method: str, implicates: int) -> np.ndarray:
    """Whether the 95% intervals hold the simulated mean, mean where g is 3, and slope on x."""
    query = """SELECT avg(y), var_samp(y) / count(y), avg(own), var_samp(own) / count(own),
                      regr_slope(y, x), (1 - regr_r2(y, x)) * var_samp(y) / regr_sxx(y, x)
               FROM lrbn_fuse(%s, 'recipients', '{y}', %s, %s)
                        AS f(implicate int, x float8, g int, y float8),
                    LATERAL (SELECT CASE WHEN g = 3 THEN y END AS own) s
               GROUP BY implicate"""
    figures = np.array(db.execute(query, MODEL, implicates, method)).T
    values, variances = figures[::2], figures[1::2]
    between = (1 + 1 / implicates) * values.var(axis=1, ddof=1)
    total = variances.mean(axis=1) + between
    deviate = stats.t.ppf(0.975, (implicates - 1) * (total / between) ** 2)
    return np.asarray(np.abs(values.mean(axis=1) - [1.5, 3, 2]) <= deviate * np.sqrt(total))


def coverage(run: Run) -> None:
    runs, implicates, random = 200, 20, np.random.default_rng(run.seeds()[0])
    table = Table(
        "Intervals by Rubin's rules",
        f"The share of {runs} simulations, with {implicates} implicates, in which the 95% interval"
        " held the population's figure. The fused y is 2x + g plus noise, and x and g are links.",
        ["Donors", "Recipients", "Method", "Mean", "Mean of a group", "Slope on x"],
    )
    for sizes in [(500, 5_000), (1_000, 1_000)]:
        held: dict[str, list[np.ndarray]] = {"donor": [], "model": []}
        for _ in range(runs):
            donors, recipients = (simulated(random, rows) for rows in sizes)
            load(run.db, ["x", "g"], donors, recipients)
            run.db.learn(MODEL, ["donors", "recipients"])
            for method, own in held.items():
                own.append(are_held(run.db, method, implicates))
        for method, own in held.items():
            table.row(*sizes, method, *np.mean(own, axis=0))


def scale(run: Run) -> None:
    table = Table(
        "Time for one implicate",
        "Rows of adult, drawn with replacement. Learning is not included.",
        ["Donors", "Recipients", "Seconds"],
    )
    case = CASES["adult"]
    rows = datasets.survey("adult")[case.links + case.variables]
    for sizes in [(10_000, 100_000), (100_000, 100_000), (100_000, 1_000_000)]:
        load(
            run.db, case.links, *(rows.sample(own, replace=True, random_state=own) for own in sizes)
        )
        run.db.learn(MODEL, ["donors", "recipients"])
        query = f"SELECT count(*) FROM ({fuse_query(case.variables, 1, 'donor')}) s"
        table.row(*sizes, seconds(run.db.execute, query, repeats=1))


def synthetic(run: Run) -> None:
    table = Table(
        f"Two-variable tables of {SYNTHETIC_ROWS:,} synthetic rows",
        (
            "All columns are drawn in one call. Numbers with over 20 values are compared by the"
            " data's deciles."
        ),
        ["Survey", "Columns", "Largest difference in a cell", "Seconds"],
    )
    for name in run.among(CASES):
        rows = datasets.survey(name)
        rows = rows.drop(
            columns=[*splits.NO_ANSWERS, *(["weight"] * (name == "recs"))], errors="ignore"
        )
        numbers = list(rows.select_dtypes("number"))
        rows = rows.astype({own: float if own in numbers else "string" for own in rows})
        run.db.load("survey", rows.convert_dtypes())
        run.db.learn(MODEL, ["survey"], {"columns": list(rows)})
        columns = ", ".join(f"{own} {'float8' if own in numbers else 'text'}" for own in rows)
        query = f"SELECT * FROM lrbn_sample({literal(MODEL)}, {SYNTHETIC_ROWS}) AS s({columns})"
        run.db.execute("DROP TABLE IF EXISTS drawn")
        taken = seconds(run.db.execute, f"CREATE UNLOGGED TABLE drawn AS {query}", repeats=1)
        both = pd.concat([rows, pd.DataFrame(run.db.execute("TABLE drawn"), columns=rows.columns)])
        codes = {}
        for own in rows:
            values = both[own].astype(float) if own in numbers else both[own].str.lower()
            if own in numbers and rows[own].nunique() > datasets.MOST_VALUES:
                values = pd.cut(
                    values, [-np.inf, *np.unique(rows[own].quantile(np.arange(1, 10) / 10)), np.inf]
                )
            codes[own] = pd.factorize(values, use_na_sentinel=False)[0]
        weights = np.repeat([1 / len(rows), -1 / SYNTHETIC_ROWS], [len(rows), SYNTHETIC_ROWS])
        gaps = (
            np.bincount(a * (b.max() + 1) + b, weights) for a, b in combinations(codes.values(), 2)
        )
        table.row(name, len(codes), max(np.abs(own).max() for own in gaps), taken)


def main() -> None:
    parts = {part.__name__: part for part in (surveys, coverage, scale, synthetic)}
    benchmark = Benchmark(__doc__, parts, CASES)
    benchmark.add_seeds()
    benchmark.parser.add_argument(
        "--no-forest", dest="forest", action="store_false", help="leave out the slow peer"
    )
    benchmark.main()


if __name__ == "__main__":
    main()
