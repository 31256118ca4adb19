"""Shorthand for calling lrbn, making tables and checking messages."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import psycopg
import pytest
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

from tests.conftest import Database

INVALID = "22023"
MALFORMED = "22P02"
STALE_SNAPSHOT = "40001"
DENIED = "42501"
NO_VARIABLE = "42703"
NO_MODEL = "42704"
NO_ROLE = "42704"
NAME_TAKEN = "42710"
NO_RELATION = "42P01"
OUT_OF_MEMORY = "53200"
TOO_LARGE = "54000"
WRONG_STATE = "55000"
CANCELLED = "57014"
UNSUPPORTED = "0A000"
CORRUPT = "XX001"

# Long enough for a loaded CI machine. It separates "stopped" from "ran on", and times nothing.
PATIENCE = 30

OPTION_TYPES = {
    "model": "text",
    "replace": "boolean",
    "columns": "text[]",
    "exclude": "text[]",
    "population": "text",
    "weights": "jsonb",
    "counts": "jsonb",
    "bins": "jsonb",
    "categorical": "text[]",
    "score": "text",
    "search": "text",
    "smoothing": "float8",
    "max_parents": "int",
    "required_edges": "text[]",
    "forbidden_edges": "text[]",
    "seed": "int",
    "links": "jsonb",
    "missing": "jsonb",
    "preserve": "jsonb",
    "adjust": "boolean",
    "extrapolate": "boolean",
    "unseen": "text",
    "min_count": "int",
    "margins": "text[]",
}


def learn(db, *relations, model="m", **options):
    """Call lrbn_learn. Like every helper here, it uses the model "m" unless told otherwise."""
    arguments, values = ["%s::text[]"], [list(relations)]
    for name, value in {"model": model, **options}.items():
        arguments.append(f"{name} => %s::{OPTION_TYPES[name]}")
        values.append(Jsonb(value) if OPTION_TYPES[name] == "jsonb" else value)
    return db.one(f"SELECT lrbn_learn({', '.join(arguments)})", values)


def saturated(*families):
    """Options under which a model repeats the observed frequencies of each list of columns."""
    pairs = {pair for columns in families for pair in itertools.combinations(columns, 2)}
    return {"smoothing": 0, "required_edges": [list(pair) for pair in sorted(pairs)]}


def _ask(db, function, model, subject, given):
    with db.conn.cursor(row_factory=namedtuple_row) as cursor:
        query = f"SELECT * FROM {function}(%s, %s, %s)"
        return cursor.execute(query, [model, subject, Jsonb(given or {})]).fetchall()


def prob(db, event, given=None, model="m"):
    return _ask(db, "lrbn_prob", model, Jsonb(event), given)[0][0]


def estimate(db, event, given=None, model="m"):
    return _ask(db, "lrbn_estimate", model, Jsonb(event), given)[0]


def dist(db, variable, given=None, model="m"):
    return dict(_ask(db, "lrbn_dist", model, variable, given))


def predict(db, variable, given=None, model="m"):
    return _ask(db, "lrbn_predict", model, variable, given)[0][0]


def expect(db, variable, given=None, model="m"):
    return _ask(db, "lrbn_expect", model, variable, given)[0][0]


def most_probable(db, names, given=None, model="m"):
    return _ask(db, "lrbn_map", model, list(names), given)[0][0]


def joint(db, names, given=None, model="m"):
    """The combinations of positive probability, as tuples in the order of `names`."""
    rows = _ask(db, "lrbn_joint", model, list(names), given)
    return {tuple(cell[name] for name in names): p for cell, p in rows if p}


def variables(db, model="m"):
    """Each variable's states."""
    return dict(db.rows("SELECT variable, states FROM lrbn_variables WHERE model = %s", [model]))


def holders(db, model="m"):
    """For each variable, how many relations hold it."""
    query = "SELECT variable, cardinality(relations) FROM lrbn_variables WHERE model = %s"
    return dict(db.rows(query, [model]))


def edges(db, model="m"):
    return set(db.rows("SELECT parent, child FROM lrbn_edges WHERE model = %s", [model]))


def models(db):
    return [name for (name,) in db.rows("SELECT model FROM lrbn_models ORDER BY model")]


def findings(db, severity=None, model="m"):
    """The rows of lrbn_check, each as one line of text."""
    rows = db.rows("SELECT severity, subject, finding, hint FROM lrbn_check(%s)", [model])
    return [" | ".join(filter(None, row[1:])) for row in rows if severity in (None, row[0])]


def parameters(db, model="m"):
    """Every cell of every conditional table, for comparing whole models."""
    rows = db.rows(
        """SELECT v.variable, c.parents::text, c.state, c.probability
           FROM lrbn_variables v, lrbn_cpt(v.model, v.variable) c WHERE v.model = %s""",
        [model],
    )
    assert rows, f"model {model} has no tables"
    return {row[:3]: row[3] for row in rows}


def rows_counted(db, variable, model="m"):
    """How many rows the table of a variable rests on."""
    return db.one("SELECT sum(count) FROM lrbn_cpt(%s, %s)", [model, variable])


def assert_same_model(db, first, second):
    assert edges(db, first) == edges(db, second)
    assert parameters(db, first) == pytest.approx(parameters(db, second), abs=1e-6)


def table(db, name, columns, rows):
    db.run(f"CREATE TABLE {name} ({columns})")
    with db.conn.cursor() as cursor, cursor.copy(f"COPY {name} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def repeated(counts):
    """Expand {row: copies} into rows."""
    return [row for row, copies in counts.items() for _ in range(copies)]


def small_table(db, name="t"):
    """A table in which P(a = x) = 0.4 and P(b = p given a = x) = 0.75."""
    counts = {("x", "p"): 30, ("x", "q"): 10, ("y", "p"): 5, ("y", "q"): 55}
    table(db, name, "a text, b text", repeated(counts))


def share(db, relation, event, given="true"):
    """What SQL itself says of P(event given evidence)."""
    return db.one(f"SELECT avg(({event})::int)::float8 FROM {relation} WHERE {given}")


def _full_text(diagnostic):
    parts = (diagnostic.message_primary, diagnostic.message_detail, diagnostic.message_hint)
    return "\n".join(filter(None, parts))


@contextmanager
def fails(sqlstate, *names):
    """Expect an error of this SQLSTATE (or one of a tuple) that mentions every name."""
    with pytest.raises(psycopg.Error) as caught:
        yield caught
    text = _full_text(caught.value.diag)
    allowed = (sqlstate,) if isinstance(sqlstate, str) else sqlstate
    assert caught.value.sqlstate in allowed, text
    for name in names:
        assert name in text


@dataclass
class Messages:
    notices: list = field(default_factory=list)
    warnings: list = field(default_factory=list)

    @property
    def text(self):
        return "\n".join(self.notices + self.warnings)


@contextmanager
def messages(db):
    """Collect the notices and warnings of a block, each with its detail and hint."""
    heard = Messages()

    def record(diagnostic):
        warning = diagnostic.severity_nonlocalized == "WARNING"
        (heard.warnings if warning else heard.notices).append(_full_text(diagnostic))

    db.conn.add_notice_handler(record)
    try:
        yield heard
    finally:
        db.conn.remove_notice_handler(record)


def plan(db, query):
    return "\n".join(line for (line,) in db.rows(f"EXPLAIN (VERBOSE, COSTS OFF) {query}"))


def prefer_parallel(db):
    """Make the planner choose workers even for a small table."""
    db.run("SET max_parallel_workers_per_gather = 2")
    for setting in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
        db.run(f"SET {setting} = 0")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.02)
    return result


def across_commit(writer, db, action):
    """Start `action(db)`, commit `writer` once the action waits for it, and give the result."""
    waiting = "SELECT FROM pg_locks WHERE pid = %s AND NOT granted"
    pid = db.conn.info.backend_pid
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(action, db)
        try:
            wait_until(lambda: pending.done() or writer.rows(waiting, [pid]))
        finally:
            writer.run("COMMIT")
        return pending.result(PATIENCE)


def own_server(db, name="here", lists_lrbn=True):
    """Make a postgres_fdw server that leads back to this very database."""
    info = db.conn.info
    extensions = ", extensions 'lrbn'" if lists_lrbn else ""
    db.run("CREATE EXTENSION IF NOT EXISTS postgres_fdw")
    db.run(
        f"""CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{info.host}', port '{info.port}', dbname '{db.name}',
                     fetch_size '10000' {extensions})"""
    )
    db.run(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {name} OPTIONS (user '{info.user}')")


@contextmanager
def encoded_database(cluster, encoding):
    """A new database of this encoding that has the extension. The client speaks UTF-8."""
    name = encoding.lower()
    with cluster.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        try:
            with closing(Database(cluster, name)) as db:
                db.run("SET client_encoding = 'UTF8'")
                db.run("CREATE EXTENSION lrbn")
                yield db
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def new_role(db, label):
    """A role that may log in and create tables. Roles outlive databases, hence the prefix."""
    name = f"{db.name}_{label}"
    db.run(f'CREATE ROLE "{name}" LOGIN')
    db.run(f'GRANT CREATE, USAGE ON SCHEMA public TO "{name}"')
    return name


@contextmanager
def acting_as(db, role):
    db.run(f'SET SESSION AUTHORIZATION "{role}"')
    try:
        yield
    finally:
        db.run("RESET SESSION AUTHORIZATION")
