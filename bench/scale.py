"""Learning from 1, 10 and 100 million rows: time, memory, and whether a rare label is kept."""

import shutil
import sys
from functools import partial

import pandas as pd

from bench import datasets, memory
from bench.database import Database
from bench.harness import Benchmark, Run, seconds
from bench.report import Table

MILLION = 1_000_000
COLUMNS = 11
BYTES_PER_ROW = 80


def million_rows(number: int) -> pd.DataFrame:
    """Fresh rows of some variables of insurance. In the first million, one row's flag is rare."""
    source = datasets.network("insurance", plain=True)
    flags = pd.Categorical.from_codes([0, 1] * (MILLION // 2), ["s0", "s1", "rare"])
    if number == 0:
        flags[-1] = "rare"
    return source.frame(source.draw(MILLION, number)).iloc[:, :COLUMNS].assign(flag=flags)


def growth(run: Run) -> None:
    sizes = sorted(run.options.millions)
    needed = sizes[-1] * MILLION * BYTES_PER_ROW
    if shutil.disk_usage(run.db.cluster.host).free < 1.2 * needed:
        sys.exit(f"the table needs {needed / 1e9:.0f} GB; set TMPDIR, or lower --millions")
    table = Table(
        "Learning as the table grows",
        f"{COLUMNS + 1} text columns, read through the operating system's cache. Memory is the peak"
        " of any one server process; it grows until the rows no longer fit in `lrbn.learn_memory`."
        " One row of the table has a label of its own.",
        [
            *["Rows", "Scan, s", "Learning, s", "Time for each row, against the size before"],
            *["Private MB", "Total MB", "Rare label kept"],
        ],
    )
    run.db.load("big", million_rows(0))
    loaded, previous = 1, None
    for size in sizes:
        for number in range(loaded, size):
            run.db.append("big", million_rows(number))
        loaded = size
        run.db.execute("VACUUM ANALYZE big")
        scan = seconds(run.db.execute, "SELECT count(flag) FROM big", repeats=1)
        learn = partial(Database.learn, model="big", tables=["big"])
        time = seconds(learn, run.db, repeats=1)
        used = memory.peak(run.db.cluster, learn, interval=0.02)
        rare = run.db.value("SELECT sum(count) FROM lrbn_cpt('big', 'flag') WHERE state = 'rare'")
        table.row(
            *[size * MILLION, scan, time],
            time / size / previous if previous else None,
            *[used.private, used.total],
            "yes" if rare is not None and round(rare) == 1 else "no",
        )
        previous = time / size


def main() -> None:
    benchmark = Benchmark(__doc__, {"growth": growth})
    benchmark.parser.add_argument(
        "--millions", type=int, nargs="+", default=[1, 10, 100], help="sizes (default: 1 10 100)"
    )
    benchmark.main(settings={})


if __name__ == "__main__":
    main()
