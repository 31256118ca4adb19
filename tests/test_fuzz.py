"""Arbitrary input gives an answer or an ordinary error: never a panic, never a crash."""

import json
import random
import struct
import zlib
from collections import Counter

import psycopg
import pytest

from tests.support import CORRUPT, UNSUPPORTED, fails, learn, prob

NAMES = ["label", "n", "price", "flag", "day", "size", "other", "LABEL", "", "nonesuch"]
OPERATORS = ["<", "<=", ">", ">=", "<>", "=", "~", ""]
SCALARS = [
    *["a", "b", "A ", "small", "large", "true", "2024-01-05", "0001-01-01", "5874897-12-31"],
    *["", " ", "NaN", "-Infinity", "infinity", "1e999", "[1,2)", "<", "é🎲", "x" * 3000, "%s%n"],
    *[0, 1, -1, 2, 37, 0.5, -0.0, 1e-320, 1e308, -1e308, 2**31, 2**63, -(2**63), 10**400],
    *[True, False, None],
]
QUESTIONS = [
    "SELECT lrbn_prob('m', %(event)s::jsonb, %(given)s::jsonb)",
    "SELECT lrbn_prob('m', %(event)s::jsonb, %(given)s::text)",
    "SELECT probability FROM lrbn_estimate('m', %(event)s::jsonb, %(given)s::json)",
    "SELECT max(probability) FROM lrbn_dist('m', %(name)s, %(given)s::jsonb)",
    "SELECT max(probability) FROM lrbn_joint('m', %(names)s, %(given)s::jsonb)",
    "SELECT lrbn_predict('m', %(name)s, %(given)s::jsonb)",
    "SELECT lrbn_expect('m', %(name)s, %(given)s::jsonb)::text",
    "SELECT lrbn_map('m', %(names)s, %(given)s::jsonb)",
    "SELECT lrbn_impute('m', %(names)s, %(given)s::jsonb)",
    "SELECT count(*) FROM lrbn_sample('m', 3, %(given)s::jsonb) AS t(price text, day text)",
    "SELECT count(*) FROM lrbn_fuse('m', 'one', %(names)s) AS t(implicate int)",
    "SELECT max(mad) FROM lrbn_evaluate_query('m', 'one', %(name)s, %(given)s::jsonb)",
]
INSPECTIONS = [
    "SELECT * FROM lrbn_variables",
    "SELECT * FROM lrbn_edges",
    "SELECT * FROM lrbn_crosstab('m', 'price', '{other}')",
    "SELECT * FROM lrbn_summary('m', 'price', '{other}')",
    "SELECT * FROM lrbn_cpt('m', 'price')",
    "SELECT * FROM lrbn_check('m')",
    "SELECT * FROM lrbn_validate('m')",
    "SELECT * FROM lrbn_rank_links('m', 'price', 'other')",
    """SELECT probability FROM lrbn_estimate('m', '{"price": {"<": 33}}', '{"other": 1}')""",
    """SELECT lrbn_prob('m', '{"other": 1}', r) FROM one r LIMIT 5""",
    "SELECT lrbn_expect('m', 'price')::text, lrbn_map('m', '{label,size}')",
    "SELECT * FROM lrbn_sample('m', 5) AS t(price text, day text, label text, size text)",
    "SELECT count(*) FROM lrbn_fuse('m', 'one', '{price,label}', 2) AS t(price text, label text)",
    "SELECT count(*) FROM lrbn_fuse('m', 'one', '{day,size}', 1, 'model') AS t(day text)",
    "SELECT * FROM lrbn_diff('m', 'sound') UNION ALL SELECT * FROM lrbn_diff('sound', 'm')",
    "SELECT lrbn_export('m'), lrbn_report('m')",
]


@pytest.fixture
def model(db):
    db.run("CREATE TYPE size AS ENUM ('small', 'large')")
    db.run(
        """CREATE TABLE one AS
           SELECT (ARRAY['a', 'b', NULL])[1 + i % 3] AS label, i % 3 AS n, i % 40 * 1.5 AS price,
                  i % 40 < 9 AS flag, date '2024-01-01' + i % 30 AS day,
                  (enum_range(NULL::size))[1 + i % 2] AS size
           FROM generate_series(1, 360) i"""
    )
    db.run("CREATE TABLE two AS SELECT flag, flag::int AS other FROM one")
    learn(db, "one", "two")
    return db


def outcome(db, query, values=None):
    """The SQLSTATE of a query, or "answer"."""
    try:
        rows = db.rows(query, values)
    except psycopg.Error as error:
        assert not db.conn.closed, (query, values)
        assert error.sqlstate not in (None, "XX000"), (query, values, error)
        return error.sqlstate
    for row in rows:
        if len(row) == 1 and isinstance(row[0], float):
            assert 0 <= row[0] <= 1, (query, values)
    return "answer"


def any_value(rng, depth=0):
    kind = rng.random()
    if kind < 0.55 or depth > 2:
        return rng.choice(SCALARS)
    if kind < 0.7:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return {rng.choice(OPERATORS): any_value(rng, depth + 1) for _ in range(rng.randrange(3))}


def any_condition(rng):
    if rng.random() < 0.05:
        return json.dumps(any_value(rng))
    return json.dumps({rng.choice(NAMES): any_value(rng) for _ in range(rng.randrange(3))})


@pytest.mark.parametrize(("seed", "unseen"), [(0, None), (1, None), (2, "ignore"), (3, "null")])
def test_arbitrary_conditions(model, seed, unseen):
    learn(model, "one", "two", unseen=unseen)
    rng = random.Random(seed)
    seen = Counter()
    for _ in range(2500):
        values = {
            "event": any_condition(rng),
            "given": any_condition(rng),
            "name": rng.choice(NAMES),
            "names": rng.choices([*NAMES, None], k=rng.randrange(3)),
        }
        seen[outcome(model, rng.choice(QUESTIONS), values)] += 1
    assert seen["answer"] > 100
    assert all(state == "answer" or state[:2] in ("22", "42") for state in seen), seen


def test_deeply_nested_json(model):
    nested = '{"n": ' + "[" * 2000 + "1" + "]" * 2000 + "}"
    for query in QUESTIONS[:3]:
        assert outcome(model, query, {"event": '{"n": 1}', "given": nested}) != "answer"


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        length, replacement = rng.choice(
            [
                (1, rng.randbytes(1)),
                (1, bytes([rng.choice([0, 1, 2, 3, 251, 252, 253, 255])])),
                (8, struct.pack("<d", rng.choice([float("nan"), float("inf"), -1, 0, 1e308]))),
                (1, b"\xfd" + struct.pack("<Q", rng.choice([2**31, 2**40, 2**64 - 1]))),
                (0, rng.randbytes(2)),
                (rng.choice([1, 8, len(data)]), b""),
            ]
        )
        data[at : at + length] = replacement
    return bytes(data)


def test_mutated_models_fail_their_checksum(model):
    rng = random.Random(0)
    body = model.one("SELECT body FROM _lrbn_catalog")
    for damaged in sorted({mutated(rng, body) for _ in range(300)} - {body}):
        model.run("UPDATE _lrbn_catalog SET body = %s", [damaged])
        with fails((CORRUPT, UNSUPPORTED)):
            prob(model, {"n": 1})


@pytest.mark.parametrize("seed", range(2))
def test_mutated_models_with_a_repaired_checksum(model, seed):
    rng = random.Random(seed)
    body = model.one("SELECT body FROM _lrbn_catalog")
    model.run("SELECT lrbn_copy('m', 'sound')")
    seen = Counter()
    for _ in range(400):
        payload = mutated(rng, body[12:])
        damaged = body[:8] + struct.pack("<I", zlib.crc32(payload)) + payload
        model.run("UPDATE _lrbn_catalog SET body = %s WHERE model = 'm'", [damaged])
        for query in INSPECTIONS:
            state = outcome(model, query)
            seen[state] += 1
            if state == CORRUPT:
                break
    assert seen["answer"] and seen[CORRUPT]


ARGUMENTS = {
    "text": ["'m'", "'one'", "''", "'{}'"],
    "_lrbn_relation": ["'one'", "'{one,two}'", "'{'", "'{NULL}'", "'[]'"],
    "json": ["'{}'", "'[]'", """'{"n": 1}'"""],
    "bytea": ["''", "'LRBN'", "'\\xffffffffffffffffffffffff'"],
    "jsonb": ["'{}'", "'[]'", """'{"n": 1}'"""],
    "boolean": ["true", "false"],
    "integer": ["0", "1", "-1", "2147483647"],
    "bigint": ["0", "1", "-1", "9223372036854775807"],
    "oid": ["0", "1259"],
    "double precision": ["0", "0.5", "-1", "'NaN'"],
    "text[]": ["'{}'", "'{one}'", "'{n,NULL}'", "'{{n,flag}}'"],
}
ANY_TYPE = ["1", "'a'::text", "'{}'::jsonb", "ROW(1, 'a')", "ARRAY[1]", "'\\x00'::bytea"]


def any_argument(rng, kind):
    if kind in ARGUMENTS:
        return f"({rng.choice([*ARGUMENTS[kind], 'NULL'])})::{kind}"
    return rng.choice([*ANY_TYPE, "NULL"]) if "any" in kind or kind == "record" else "NULL"


def test_every_function_takes_any_arguments(model):
    rng = random.Random(0)
    functions = model.rows(
        """SELECT proname, ARRAY(SELECT format_type(t, NULL) FROM unnest(proargtypes) t)
           FROM pg_proc WHERE proname ~ '^_?lrbn_' ORDER BY 1, 2"""
    )
    assert any(name.startswith("_") for name, _ in functions)
    for name, kinds in functions:
        for _ in range(40):
            arguments = ", ".join(any_argument(rng, kind) for kind in kinds)
            with model.conn.transaction(force_rollback=True):
                outcome(model, f"SELECT {name}({arguments})::text")
