"""How the time and memory of learning grow with the columns, the labels and the relations."""

from collections.abc import Iterator, Sequence

from bench import memory
from bench.database import Database
from bench.harness import Run, seconds
from bench.report import Table

Case = tuple[str, list[str]]
"""A description, and the tables that it has just made."""


def create(db: Database, table: str, query: str) -> None:
    db.execute(f"DROP TABLE IF EXISTS {table}; CREATE UNLOGGED TABLE {table} AS {query}")
    db.execute(f"VACUUM ANALYZE {table}")


def columns(db: Database) -> Iterator[Case]:
    for count in (100, 300, 1_000):
        listed = ", ".join(f"floor((h + random()) * 5)::int2 AS c{n}" for n in range(count))
        hidden = "SELECT random() AS h FROM generate_series(1, 3000)"
        create(db, "grown", f"SELECT {listed} FROM ({hidden}) s")
        yield f"{count:,} correlated columns, 3,000 rows", ["grown"]


def labels(db: Database) -> Iterator[Case]:
    for count in (200, 2_000, 20_000, 60_000):
        label = f"'s' || floor(random() * {count})"
        query = f"SELECT {label} AS c0 FROM generate_series(1, 300000)"
        for n in range(1, 10):
            copy = f"CASE WHEN random() < 0.7 THEN c{n - 1} ELSE {label} END"
            query = f"SELECT *, {copy} AS c{n} FROM ({query} OFFSET 0) s"
        create(db, "grown", query)
        yield f"10 columns of {count:,} labels, 300,000 rows", ["grown"]


def relations(db: Database) -> Iterator[Case]:
    links = (
        "SELECT floor(random() * 6) AS a, floor(random() * 3) AS b FROM generate_series(1, 2000)"
    )
    for n in range(300):
        own = f"'v' || floor(a / 2 + random() * 3) AS x{n}, 'w' || floor(b + random() * 3) AS y{n}"
        create(db, f"grown{n}", f"SELECT 'a' || a AS a, 'b' || b AS b, {own} FROM ({links}) s")
    for count in (5, 50, 300):
        yield f"{count} relations of 2,000 rows", [f"grown{n}" for n in range(count)]


def measure(db: Database, tables: Sequence[str]) -> list[float]:
    def learn(own: Database) -> None:
        own.learn("grown", tables)

    return [seconds(learn, db), memory.peak(db.cluster, learn).private]


def growth(run: Run) -> None:
    table = Table(
        "Learning as the problem grows",
        "Generated tables, with default options (median of three). The correlated columns follow"
        " one hidden factor. Each column of labels copies the one before it in 70% of rows. Each"
        " relation has two links and two columns of its own. Memory is the peak of any process.",
        ["Data", "Seconds", "Private MB"],
    )
    run.db.execute("SELECT setseed(0)")
    for cases in (columns, labels, relations):
        for title, tables in cases(run.db):
            table.row(title, *measure(run.db, tables))
