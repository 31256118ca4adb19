"""Helper threads change no model, and end with the statement however that ends."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from tests.support import CANCELLED, PATIENCE, fails, learn, models, wait_until

needs_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")


def threads(pid):
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def correlated(db, name, rows, columns):
    """Labels, whole numbers and floats with NULLs, which all follow one hidden factor."""
    kinds = [
        "'k' || floor((h + random()) * 3)",
        "floor((h + random()) * 20)::int",
        "CASE WHEN random() < 0.8 THEN h + random() END",
    ]
    listed = ", ".join(f"{kinds[number % 3]} AS c{number}" for number in columns)
    db.run(
        f"""SELECT setseed(0);
            CREATE TABLE {name} AS SELECT {listed}
            FROM (SELECT random() AS h FROM generate_series(1, {rows})) s"""
    )


@needs_cores
@pytest.mark.parametrize("relations", [["a"], ["a", "b"]])
def test_the_stored_bytes_are_the_same_with_any_number_of_threads(db, relations):
    correlated(db, "a", 45_000, range(12))
    correlated(db, "b", 3_000, range(8, 20))
    db.run("SET max_parallel_workers_per_gather = 0")
    for helpers in (0, 1, 8):
        db.run(f"SET max_parallel_maintenance_workers = {helpers}")
        learn(db, *relations, model=f"m{helpers}")
    assert db.row("SELECT count(*), count(DISTINCT body) FROM _lrbn_catalog") == (3, 1)


@needs_cores
@pytest.mark.parametrize("stop", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_stop_ends_the_helpers(db, stop):
    correlated(db, "wide", 3_000, range(600))
    learner = db.connect()
    learner.run("SET lrbn.progress_interval = '1ms'")
    pid = learner.one("SELECT pg_backend_pid()")
    searching = "SELECT FROM pg_stat_activity WHERE pid = %s AND query LIKE '%%searching for%%'"
    with ThreadPoolExecutor() as pool:
        learning = pool.submit(learn, learner, "wide")
        wait_until(lambda: db.rows(searching, [pid]))
        assert threads(pid) > 1
        db.run(f"SELECT {stop}(%s)", [pid])
        if stop == "pg_cancel_backend":
            with fails(CANCELLED):
                learning.result(PATIENCE)
            wait_until(lambda: threads(pid) == 1)
        else:
            with pytest.raises(psycopg.errors.AdminShutdown):
                learning.result(PATIENCE)
            wait_until(lambda: not Path(f"/proc/{pid}").exists())
    # A crash would have ended this connection too.
    assert not models(db)
