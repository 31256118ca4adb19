"""The stored format: old models keep opening, and damaged ones are ordinary errors.

`fixtures/format-1.model` holds the bytes of `body` from these statements. It is never made again.

    CREATE TABLE t AS
    SELECT CASE WHEN i <= 40 THEN 'x' ELSE 'y' END AS a,
           CASE WHEN i <= 30 OR i BETWEEN 41 AND 45 THEN 'p' ELSE 'q' END AS b,
           CASE WHEN i % 10 <> 0 THEN i % 50 END AS n,
           date '2024-01-01' + i % 4 AS day
    FROM generate_series(1, 100) i;
    SELECT lrbn_learn(ARRAY['t'], model => 'm', smoothing => 0, required_edges => '{{a,b}}');
    SELECT body FROM _lrbn_catalog;
"""

import struct
import zlib

import pytest
from pytest import approx

from tests.cluster import ROOT
from tests.support import (
    CORRUPT,
    UNSUPPORTED,
    dist,
    edges,
    estimate,
    expect,
    fails,
    learn,
    models,
    prob,
    small_table,
)


def test_a_model_of_format_1_opens(db):
    body = (ROOT / "tests" / "fixtures" / "format-1.model").read_bytes()
    assert body[:8] == b"LRBN" + struct.pack("<I", 1)
    db.run("INSERT INTO _lrbn_catalog (model, body) VALUES ('m', %s)", [body])
    assert ("a", "b") in edges(db)
    assert dist(db, "a") == approx({"x": 0.4, "y": 0.6})
    assert dist(db, "b", {"a": "x"}) == approx({"p": 0.75, "q": 0.25})
    assert prob(db, {"n": {"<": 25}}) == approx(22 / 45, abs=0.01)
    assert expect(db, "n") == approx(25, rel=0.01)
    assert prob(db, {"day": {">=": "2024-01-02"}}) == approx(0.75)
    answer = estimate(db, {"a": "x"})
    assert 0.25 < answer.ci_low < 0.4 < answer.ci_high < 0.55


@pytest.fixture
def body(db):
    small_table(db)
    learn(db, "t", smoothing=0)
    return db.one("SELECT body FROM _lrbn_catalog")


def test_the_header_holds_a_version_and_a_checksum(body):
    assert struct.unpack("<4sII", body[:12]) == (b"LRBN", 2, zlib.crc32(body[12:]))


DAMAGE = {
    "empty": (lambda body: b"", CORRUPT),
    "header only": (lambda body: body[:12], CORRUPT),
    "truncated": (lambda body: body[:-1], CORRUPT),
    "extended": (lambda body: body + b"\0", CORRUPT),
    "one bit": (lambda body: body[:-1] + bytes([body[-1] ^ 1]), CORRUPT),
    "another kind of file": (lambda body: b"GIF8" + body[4:], CORRUPT),
    "newer": (lambda body: body[:4] + struct.pack("<I", 3) + body[8:], UNSUPPORTED),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damaged_bytes_are_an_error_and_the_model_can_be_replaced_or_dropped(db, body, kind):
    damage, sqlstate = DAMAGE[kind]
    assert prob(db, {"a": "x"}) == approx(0.4)
    db.run("UPDATE _lrbn_catalog SET body = %s", [damage(body)])
    with fails(sqlstate, '"m"'):
        prob(db, {"a": "x"})
    assert models(db) == ["m"]

    learn(db, "t", smoothing=0, replace=True)
    assert prob(db, {"a": "x"}) == approx(0.4)

    db.run("UPDATE _lrbn_catalog SET body = %s", [damage(body)])
    db.run("SELECT lrbn_drop('m')")
    assert models(db) == []
