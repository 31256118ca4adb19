"""A backend that is refused memory raises an error, and it and the server carry on."""

import mmap
import shutil
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psycopg
import pytest
from psycopg.types.json import Jsonb
from pytest import approx

from tests.cluster import Cluster
from tests.conftest import Database
from tests.oracle import Network
from tests.support import OUT_OF_MEMORY, estimate, learn, prob, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit, of util-linux")

STATES = 400
# From 512 kB to 256 MB, each about 1.4 times the last.
HEADROOMS = [int(2 ** (19 + step / 2)) for step in range(19)]


def dense_network():
    """Two variables, of which b given a has no cell like another, so that nothing compresses."""
    states = [f"s{i}" for i in range(STATES)]
    rows = np.random.default_rng(0).dirichlet(np.full(STATES, 5), size=STATES + 1)
    return Network({"a": states, "b": states}, {"a": [], "b": ["a"]}, {"a": rows[0], "b": rows[1:]})


DENSE = dense_network()


def learn_labels(db):
    learn(db, "labels", model="new", replace=True, columns=["label", "k"], max_parents=0)
    assert prob(db, {"k": 0}, model="new") == approx(0.2, abs=1e-4)


def learn_numbers(db):
    learn(db, "numbers", model="new", replace=True)
    assert prob(db, {"k": 0}, model="new") == approx(0.2, abs=0.005)


def learn_large_tables(db, model="new"):
    chain = [["a", "b"], ["b", "c"]]
    learn(db, "codes", model=model, replace=True, smoothing=0, required_edges=chain, max_parents=1)
    assert prob(db, {"c": "s1"}, {"a": ["s1", "s2"]}, model) == approx(0.5)


def ask(db, model="dense"):
    together = DENSE.tables["a"] * DENSE.tables["b"][:, 2]
    wanted = together[1] / together.sum()
    assert prob(db, {"a": "s1"}, {"b": "s2"}, model) == approx(wanted, rel=1e-4)


def ask_for_an_estimate(db):
    assert estimate(db, {"c": "s1"}, {"a": ["s1", "s2"]}).probability == approx(0.5)


def ask_for_a_joint(db):
    some = [f"s{i}" for i in range(100)]
    total = "SELECT sum(probability) FROM lrbn_joint('m', '{a,c}', %s)"
    assert db.one(total, [Jsonb({"b": some})]) == approx(1)


def sample(db):
    query = """SELECT count(a), array_agg(DISTINCT b ORDER BY b)
               FROM lrbn_sample('dense', 1000, '{"b": ["s1", "s2"]}') AS s(a text, b text)"""
    assert db.row(query) == (1000, ["s1", "s2"])


def export(db):
    # One line for each state of the parents of b and of c.
    lines = db.one("SELECT lrbn_export('m')").splitlines()
    assert sum(line.lstrip().startswith("(") for line in lines) == 2 * STATES


def import_(db):
    db.run("SELECT lrbn_import('new', bif, replace => true) FROM files")
    ask(db, "new")


@pytest.fixture(scope="module")
def server():
    # LLVM ends the session when it runs out of memory, and workers would escape the cap.
    settings = {"jit": "off", "max_parallel_workers_per_gather": "0"}
    with Cluster(settings) as cluster:
        with closing(Database(cluster, "postgres")) as db:
            db.run("CREATE EXTENSION lrbn")
            db.run(
                f"""CREATE TABLE labels AS
                    SELECT repeat(md5((i % 15000)::text), 4) AS label, i % 5 AS k
                    FROM generate_series(1, 45000) i;
                    CREATE TABLE numbers AS SELECT sin(i) AS x, cos(i) AS y, i % 5 AS k
                    FROM generate_series(1, 100000) i;
                    CREATE TABLE codes AS SELECT s AS a, s AS b, s AS c
                    FROM generate_series(1, {20 * STATES}) i, concat('s', i % {STATES}) s"""
            )
            learn_large_tables(db, "m")
            DENSE.store(db, "dense")
            db.run("CREATE TABLE files AS SELECT %s::text AS bif", [DENSE.bif()])
        yield cluster


@contextmanager
def capped(db, headroom, bystander):
    """Let the backend's address space grow by so many bytes only."""
    db.run("LOAD 'lrbn'")
    # A stack that cannot grow kills any backend, so grow it beforehand.
    with suppress(psycopg.errors.StatementTooComplex):
        db.run("SELECT repeat('[', 1000000)::jsonb")
    pid = db.conn.info.backend_pid
    size = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * mmap.PAGESIZE

    def limit(soft):
        # The server runs the command, because it may belong to another user than the tests do.
        bystander.run(f"COPY (SELECT WHERE false) TO PROGRAM 'prlimit --pid {pid} --as={soft}:'")

    limit(size + headroom)
    try:
        yield
    finally:
        if not db.conn.broken:
            limit("unlimited")


def connect(server):
    """A connection, even if an earlier failure left the server restarting."""

    def attempt():
        with suppress(psycopg.OperationalError):
            return Database(server, "postgres")

    return closing(wait_until(attempt))


@pytest.mark.parametrize(
    "work",
    [
        learn_labels,
        learn_numbers,
        learn_large_tables,
        ask,
        ask_for_an_estimate,
        ask_for_a_joint,
        sample,
        export,
        import_,
    ],
)
def test_work_succeeds_or_runs_out_of_memory_cleanly(server, work):
    with connect(server) as bystander:
        for headroom in HEADROOMS:
            # A new backend each time, because one keeps some of the memory that it has freed.
            with connect(server) as db:
                try:
                    with capped(db, headroom, bystander):
                        work(db)
                    break
                except psycopg.Error as error:
                    assert error.sqlstate == OUT_OF_MEMORY, f"with {headroom} bytes: {error}"
                work(db)
                ask(db)
        else:
            pytest.fail("no headroom was enough")
        assert headroom > HEADROOMS[0], "the work never ran out of memory"
        # A restart would have ended this connection.
        assert bystander.one("SELECT true")
