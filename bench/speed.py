"""How long learning takes, and how much memory, beside other tools."""

from statistics import geometric_mean

import pandas as pd

from bench import chart, datasets, memory, peers
from bench.database import Database, identifier
from bench.files import ROOT
from bench.growth import growth
from bench.harness import Benchmark, Run, seconds
from bench.peers import export
from bench.report import Table, figure

LARGE = {
    **dict.fromkeys(("alarm", "insurance", "hepar2"), 1_000_000),
    **dict.fromkeys(("munin1", "pigs"), 200_000),
}
SEED = 1
CHART = ROOT / "docs" / "speed.svg"
NOTE = (
    "Seconds. lrbn, with default options, goes from a heap table to a stored model (median of"
    " three). The peers start from rows already in their memory, and run hill climbing with BIC,"
    " then fit the tables, on as many threads as they choose (one run)."
)


def learn(db: Database) -> None:
    db.learn("speed", ["speed"])


def peer_times(run: Run, rows: pd.DataFrame) -> dict[str, float | None]:
    """None where a peer was stopped at the cap."""
    results = {peer: peers.learn(peer, "hc-bic", rows, run.options.cap) for peer in run.peers}
    return {peer: result.seconds if result else None for peer, result in results.items()}


def peer_cells(run: Run, times: dict[str, float | None]) -> list[str]:
    return [f"> {run.options.cap:g} s" if t is None else figure(t) for t in times.values()]


def lead(run: Run, theirs: float | None, own: float) -> str:
    return f"> {figure(run.options.cap / own)}" if theirs is None else figure(theirs / own)


def real(run: Run) -> None:
    table = Table(
        "Learning from real tables",
        "Seconds from a table in PostgreSQL to a model (medians of five). lrbn has default options,"
        " and stores its model. For PyBNesian the table is copied into Arrow and its numbers are"
        " cut into deciles; then it runs hill climbing with BIC, and fits the tables.",
        ["Table", "Rows", "Columns", "lrbn", "PyBNesian", "PyBNesian / lrbn"],
    )
    ratios = []
    for name in run.among(datasets.SURVEYS):
        rows = datasets.survey(name)
        run.db.load("speed", rows)
        own = seconds(learn, run.db, repeats=5)
        if "PyBNesian" in run.peers:
            theirs = seconds(export.learn, run.db, "speed", repeats=5)
            ratios.append(theirs / own)
            table.row(name, *rows.shape, own, theirs, theirs / own)
        else:
            table.row(name, *rows.shape, own, None, None)
    if ratios:
        table.row("Geometric mean", *[None] * 4, geometric_mean(ratios))


def large(run: Run) -> None:
    table = Table(
        "Learning from large tables",
        f"{NOTE} The scan is `count` of the last column. Memory is the peak of any one server"
        " process, in a run of its own; the total includes the shared buffers it touched.",
        [
            *["Network", "Rows", "lrbn", *run.peers, "PyBNesian / lrbn"],
            *["Scan", "lrbn / scan", "Private MB", "Total MB"],
        ],
    )
    charted = {}
    for name, size in run.chosen(LARGE).items():
        rows = datasets.sample(name, size, SEED)
        run.db.load("speed", rows)
        scan = seconds(run.db.execute, f"SELECT count({identifier(rows.columns[-1])}) FROM speed")
        own = seconds(learn, run.db)
        used = memory.peak(run.db.cluster, learn)
        theirs = peer_times(run, rows)
        table.row(
            *[name, size, own, *peer_cells(run, theirs)],
            lead(run, theirs["PyBNesian"], own) if "PyBNesian" in theirs else None,
            *[scan, own / scan],
            *[used.private, used.total],
        )
        charted[f"{name}: {size:,} rows, {rows.shape[1]} columns"] = {"lrbn": own, **theirs}
    if run.options.chart and charted:
        chart.draw(charted, run.options.cap, CHART)


def mixed(run: Run) -> None:
    table = Table(
        "Learning from mixed types",
        "Seconds. The same cells as clean text, and as text, integers, floats, booleans, prices and"
        " dates, of which 20% are NULL.",
        ["Network", "Rows", "Clean text", "Mixed", "Mixed / clean"],
    )
    for name in run.among(["alarm"]):
        rows = datasets.sample(name, LARGE[name], SEED)
        times = []
        for version in (rows, datasets.with_mixed_types(rows)):
            run.db.load("speed", version)
            times.append(seconds(learn, run.db))
        table.row(name, len(rows), *times, times[1] / times[0])


def main() -> None:
    parts = {part.__name__: part for part in (real, large, mixed, growth)}
    benchmark = Benchmark(__doc__, parts, [*LARGE, *datasets.SURVEYS], peers.NAMES)
    benchmark.parser.add_argument(
        "--cap", type=float, default=120, help="seconds before a peer is stopped (default: 120)"
    )
    benchmark.parser.add_argument("--chart", action="store_true", help="draw docs/speed.svg")
    benchmark.main()


if __name__ == "__main__":
    main()
