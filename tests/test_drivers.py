"""Calls work with the types that drivers give their parameters."""

import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from psycopg.types.json import Json, Jsonb
from pytest import approx

from tests.cluster import LOOPBACK, ROOT, Cluster
from tests.conftest import Database
from tests.support import INVALID, MALFORMED, fails, learn, plan, small_table

JDBC = Path("/usr/share/java/postgresql.jar")
EVENT, GIVEN = {"b": "p"}, {"a": "x"}


def tables(db):
    for name in "tuv":
        small_table(db, name)


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
@pytest.mark.parametrize("wrap", [json.dumps, Json, Jsonb])
def test_psycopg_binds_an_event(db, wrap, placeholder):
    small_table(db)
    learn(db, "t")
    arguments, values = ", ".join([placeholder] * 3), ["m", wrap(EVENT), wrap(GIVEN)]
    assert db.one(f"SELECT lrbn_prob({arguments})", values) == approx(0.75)
    assert db.one(f"SELECT probability FROM lrbn_estimate({arguments})", values) == approx(0.75)


@pytest.mark.parametrize("cast", ["", "::text", "::varchar", "::char(30)", "::json", "::jsonb"])
def test_an_event_of_any_type_keeps_the_rewrite_of_a_row(db, cast):
    small_table(db)
    learn(db, "t")
    query = f"SELECT lrbn_prob('m', '{json.dumps(EVENT)}'{cast}, t) FROM t WHERE a = 'x'"
    assert db.one(query) == approx(0.75)
    assert "_lrbn_prob_of" in plan(db, query)
    assert db.one(f"SELECT lrbn_prob('m', NULL{cast})") is None
    with fails(MALFORMED):
        db.run(f"SELECT lrbn_prob('m', 'b = p'{cast})")


@pytest.mark.parametrize(
    ("arguments", "values", "model", "relations"),
    [
        ("'t'", None, "t", "t"),
        ("'t', 'u'", None, "t_u", "tu"),
        ("'t'::varchar, 'u', 'v'", None, "t_u_v", "tuv"),
        ("'t', model => 'x'", None, "x", "t"),
        ("'t'::text, 'u', model => 'x', population => 'u'", None, "x", "tu"),
        ("'t', 'u', min_count => NULL, seed => 1", None, "t_u", "tu"),
        ("relation => 't'", None, "t", "t"),
        ("relations => '{t,u}'", None, "t_u", "tu"),
        ("'{t,u}', model => 'x'", None, "x", "tu"),
        ("'{t,u}', 'x', seed => 1", None, "x", "tu"),
        ("'{t,u}', 'x', true", None, "x", "tu"),
        ("%s", [["t", "u"]], "t_u", "tu"),
        ("%b", [["t", "u"]], "t_u", "tu"),
        ("%s, %s", [["t", "u"], "x"], "x", "tu"),
        ("%s, model => %s, exclude => %s", [["t", "u"], "x", ["u.b"]], "x", "tu"),
        ("%s, model => %s, bins => %s, seed => %s", ["t", "x", Jsonb({}), 1], "x", "t"),
    ],
)
def test_ways_to_name_relations(db, arguments, values, model, relations):
    tables(db)
    assert db.one(f"SELECT lrbn_learn({arguments})", values) == model
    assert db.one("SELECT relations FROM lrbn_models") == [f"public.{name}" for name in relations]


def test_options_after_a_name_are_those_after_an_array(db):
    small_table(db)
    options = "columns => '{a}', seed => 3, unseen => 'null'"
    db.run(f"SELECT lrbn_learn('t', model => 'x', {options}), lrbn_learn(ARRAY['t'], {options})")
    wanted = {"columns": ["a"], "seed": 3, "unseen": "null"}
    assert db.rows("SELECT options FROM lrbn_models") == [(wanted,), (wanted,)]


@pytest.mark.parametrize("arguments", ["""'["t", "u"]'""", "'{t}', 'u', model => 'x'"])
def test_a_list_that_cannot_be_read_says_what_to_write(db, arguments):
    with fails(INVALID, "ARRAY["):
        db.run(f"SELECT lrbn_learn({arguments})")


@pytest.mark.parametrize("strings", ["varchar", "unspecified"])
def test_jdbc(strings):
    if not (shutil.which("javac") and JDBC.exists()):
        pytest.skip("there is no JDK with PostgreSQL's driver; `scripts/setup java` installs them")
    with Cluster(tcp=True) as cluster, closing(Database(cluster, "postgres")) as db:
        db.run("CREATE EXTENSION lrbn")
        tables(db)
        url = f"jdbc:postgresql://{LOOPBACK}:{cluster.port}/?user=postgres&stringtype={strings}"
        command = ["java", "-cp", str(JDBC), str(ROOT / "tests" / "Calls.java"), url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode == 0, done.stderr
    lines = done.stdout.split()
    assert lines[:6] == ["t", "t_u", "t_u_v", "listed", "strings", "m"]
    assert [float(line) for line in lines[6:]] == approx([0.75] * 10)
