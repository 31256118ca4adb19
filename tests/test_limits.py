"""Work that is too large is refused, and work that is too long can be stopped."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psycopg
import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.conftest import Database
from tests.oracle import Network, grid, load_columns
from tests.support import (
    CANCELLED,
    PATIENCE,
    TOO_LARGE,
    estimate,
    fails,
    learn,
    models,
    prob,
    small_table,
    variables,
    wait_until,
)

ENDLESS = """CREATE VIEW endless AS
             SELECT i % 2 AS a, i % 3 AS b FROM (SELECT generate_series(1, 1e12::bigint) AS i) s"""


def test_a_required_table_of_too_many_cells(db):
    parents = [f"p{k}" for k in range(8)]
    columns = ", ".join(f"'s' || (i * {2 * k + 1}) % 256 AS p{k}" for k in range(8))
    db.run(f"CREATE TABLE t AS SELECT {columns}, i % 2 AS crowded FROM generate_series(1, 5120) i")
    with fails(TOO_LARGE, "crowded"):
        learn(db, "t", required_edges=[[parent, "crowded"] for parent in parents])
    assert models(db) == []


def test_the_most_states_of_one_variable(db):
    db.run("CREATE TABLE t AS SELECT 'c' || i AS code FROM generate_series(1, 65535) i")
    learn(db, "t", columns=["code"])
    assert len(variables(db)["code"]) == 65535
    db.run("INSERT INTO t VALUES ('one more')")
    with fails(TOO_LARGE, "code"):
        learn(db, "t", columns=["code"])


def test_a_grid_asked_corner_to_corner(db):
    network = grid(40)
    network.store(db)
    with fails(TOO_LARGE, "lrbn.query_memory"):
        prob(db, {"g0_0": "on"}, {"g39_39": "on"})
    assert prob(db, {"g0_0": "on"}) == approx(network.tables["g0_0"][1])


def test_query_memory_decides_what_can_be_asked(db):
    grid(14).store(db)
    db.run("SET lrbn.query_memory = '1MB'")
    db.run("SET lrbn.cache_memory = '1MB'")
    corners = {f"g13_{k}": "on" for k in range(14)} | {f"g{k}_13": "on" for k in range(5)}
    with fails(TOO_LARGE):
        db.run("SELECT count(*) FROM lrbn_joint('m', %s)", [list(corners)])
    db.run("RESET lrbn.query_memory")
    assert 0 < prob(db, {"g0_0": "on"}, {"g9_9": "on"}) < 1


def test_query_memory_also_bounds_an_estimate(db):
    # Each of the three tables after the first has 250,000 cells, which take more than 1MB.
    columns = ", ".join(f"'s' || i % 500 AS {name}" for name in "abcd")
    db.run(f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, 10000) i")
    learn(db, "t", smoothing=0, required_edges=[["a", "b"], ["b", "c"], ["c", "d"]])
    event, given = {"d": "s1"}, {"a": ["s1", "s2"]}
    db.run("SET lrbn.query_memory = '1MB'")
    assert prob(db, event, given) == approx(0.5)
    with fails(TOO_LARGE, "lrbn.query_memory"):
        estimate(db, event, given)
    db.run("RESET lrbn.query_memory")
    assert estimate(db, event, given).probability == approx(0.5)


def test_answers_do_not_depend_on_what_the_cache_holds(db):
    db.run("SET lrbn.cache_memory = '1MB'")
    rng = np.random.default_rng(0)
    networks = {f"n{i}": Network.random(rng, 9) for i in range(8)}
    for name, network in networks.items():
        network.store(db, name)
    for _ in range(150):
        for name, network in networks.items():
            event, given = network.condition(rng, 2), network.condition(rng, 4)
            assert prob(db, event, given, name) == approx(network.prob(event, given), abs=1e-6)


def test_results_too_large_to_return_are_refused_with_their_size(db):
    columns = ", ".join(f"'s' || (i * {k}) % 101 AS c{k}" for k in (1, 2, 3))
    db.run(f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, 2020) i")
    learn(db, "t")
    for source, size in [
        ("lrbn_joint('m', '{c1,c2,c3}')", 101**3),
        ("lrbn_sample('m', 100000001) AS s(c1 text)", 100_000_001),
    ]:
        with pytest.raises(psycopg.errors.ProgramLimitExceeded) as caught:
            db.run(f"SELECT count(*) FROM {source}")
        assert str(size) in str(caught.value).replace(",", "")


@pytest.fixture
def old_model(db):
    small_table(db)
    learn(db, "t", smoothing=0)
    yield
    assert prob(db, {"a": "x"}) == approx(0.4)


def assert_times_out(db, query, after="300ms"):
    db.run(f"SET statement_timeout = '{after}'")
    deadline = time.monotonic() + PATIENCE / 3
    with fails(CANCELLED):
        db.run(query)
    assert time.monotonic() < deadline
    db.run("RESET statement_timeout")


def test_a_timeout_stops_a_scan(db, old_model):
    db.run(ENDLESS)
    assert_times_out(db, "SELECT lrbn_learn(ARRAY['endless'], 'm', replace => true)")


@pytest.mark.parametrize("search", ["order", "hill_climb"])
def test_a_timeout_stops_a_search(db, old_model, search):
    # Few cells and many dependent columns: quick to read, very slow to search.
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(600, 12)) @ rng.normal(size=(12, 1400))
    labels = np.array(["a", "b", "c", "d"])[np.digitize(causes, [-2, 0, 2])]
    load_columns(db, "wide", {f"c{k}": labels[:, k].tolist() for k in range(1400)})
    query = f"SELECT lrbn_learn(ARRAY['wide'], 'm', replace => true, search => '{search}')"
    assert_times_out(db, query, after="700ms")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM lrbn_sample('grid', 99000000) AS s(g11_11 text)",
        """SELECT count(lrbn_prob('grid', '{"g0_0": "on"}',
                                  jsonb_build_object('g11_' || i % 12, 'on', 'g10_11', 'on')))
           FROM (SELECT generate_series(1, 1e12::bigint) AS i) s""",
    ],
    ids=["sample", "prob"],
)
def test_a_timeout_stops_a_query(db, old_model, query):
    grid(12).store(db, "grid")
    assert_times_out(db, query)


def start_endless_learning(pool, db):
    """Begin learning on a new connection. Gives its process id and the pending result."""
    db.run(ENDLESS)
    learner = db.connect()
    learner.run(f"SET statement_timeout = '{2 * PATIENCE}s'")
    pid = learner.one("SELECT pg_backend_pid()")
    learning = pool.submit(learn, learner, "endless", replace=True)
    reading = "SELECT FROM pg_locks WHERE pid = %s AND relation = 'endless'::regclass"
    wait_until(lambda: db.rows(reading, [pid]))
    return pid, learning


def test_a_cancel_stops_learning(db, old_model):
    with ThreadPoolExecutor() as pool:
        pid, learning = start_endless_learning(pool, db)
        db.run("SELECT pg_cancel_backend(%s)", [pid])
        with fails(CANCELLED):
            learning.result(PATIENCE)


def test_the_old_model_survives_a_killed_backend():
    def reconnect():
        try:
            return Database(cluster, "postgres")
        except psycopg.OperationalError:
            return None

    with Cluster() as cluster:
        with closing(Database(cluster, "postgres")) as db, ThreadPoolExecutor() as pool:
            db.run("CREATE EXTENSION lrbn")
            small_table(db)
            learn(db, "t", smoothing=0)
            pid, learning = start_endless_learning(pool, db)
            os.kill(pid, signal.SIGKILL)
            with pytest.raises(psycopg.OperationalError):
                learning.result(PATIENCE)
        wait_until(lambda: "reinitializing" in cluster.log())
        with closing(wait_until(reconnect)) as db:
            assert prob(db, {"a": "x"}) == approx(0.4)
