"""Which columns become variables, and what their states are."""

import pytest
from pytest import approx

from tests.support import (
    INVALID,
    dist,
    expect,
    fails,
    findings,
    holders,
    learn,
    messages,
    predict,
    prob,
    repeated,
    saturated,
    share,
    table,
    variables,
)


@pytest.mark.parametrize(
    ("kind", "rare", "common"),
    [
        ("text", "red", "blue"),
        ("varchar(9)", "red", "blue"),
        ("char(9)", "red", "blue"),
        ("name", "red", "blue"),
        ('"char"', "r", "b"),
        ("citext", "red", "blue"),
        ("colour", "red", "blue"),
        ("nested", "red", "blue"),
        ("smallint", "-3", "7"),
        ("integer", "-3", "7"),
        ("bigint", "-3", "5000000000"),
        ("positive", "3", "7"),
        ("real", "0.1", "2.5"),
        ("double precision", "0.1", "2.5"),
        ("numeric", "0.1", "2.5"),
        ("boolean", "true", "false"),
        ("date", "1999-12-31", "2024-02-29"),
    ],
)
def test_every_supported_type(db, kind, rare, common):
    db.run("CREATE EXTENSION citext")
    db.run("CREATE TYPE colour AS ENUM ('red', 'blue')")
    db.run("CREATE DOMAIN shade AS colour")
    db.run("CREATE DOMAIN nested AS shade")
    db.run("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    rows = repeated({(rare, "few"): 25, (common, "many"): 75})
    table(db, "t", f"v {kind}, other text", rows)
    learn(db, "t", smoothing=0)
    assert dist(db, "v") == approx({rare: 0.25, common: 0.75})
    assert predict(db, "other", {"v": rare}) == "few"
    assert db.one("SELECT bool_and(lrbn_predict('m', 'other', t) = other) FROM t")


def test_keys_timestamps_and_free_text_are_skipped_and_never_link(db):
    for name, own in [("one", "drink"), ("two", "home")]:
        db.run(
            f"""CREATE TABLE {name} AS
                SELECT i AS id, timestamptz '2024-01-01' + i * interval '1 hour' AS created_at,
                       'user' || i || '@example.org' AS email, md5(i::text)::uuid AS token,
                       'Called about ' || md5(i::text) AS remark,
                       'r' || i % 4 AS region, i % 4 < 2 AS {own}
                FROM generate_series(1, 2000) i"""
        )
    db.run("ALTER TABLE one ADD PRIMARY KEY (id)")
    with messages(db) as heard:
        learn(db, "one", "two")
    assert holders(db) == {"region": 2, "drink": 1, "home": 1}
    for column in ("id", "created_at", "email", "token", "remark"):
        assert column in heard.notices[0]
        assert any(column in line for line in findings(db))
    with fails(INVALID):
        learn(db, "one", "two", exclude=["region"])


def test_toy_tables_keep_their_ordinary_columns(db):
    purchases = [(25, "F", "laptop"), (31, "M", "phone"), (47, "F", "tablet")]
    purchases += [(52, "M", "camera"), (38, "F", "watch"), (29, "M", "printer")]
    people = [(25, "F", 31000), (31, "M", 42000), (47, "F", 58000)]
    people += [(52, "M", 61000), (38, "F", 47000), (29, "M", 39000)]
    table(db, "purchases", "age int, gender text, product text", purchases)
    table(db, "people", "age int, gender text, income int", people)
    learn(db, "purchases", "people")
    assert holders(db) == {"age": 2, "gender": 2, "product": 1, "income": 1}
    assert prob(db, {"product": "laptop"}) == approx(1 / 6, abs=0.01)
    graph = saturated(["age", "product"], ["age", "income"])
    learn(db, "purchases", "people", categorical=["age", "income"], **graph)
    assert prob(db, {"product": "laptop"}, {"income": 31000}) == approx(1)


@pytest.mark.parametrize("kind", ["int", "text"])
def test_a_row_number_is_skipped_and_a_nearly_unique_income_is_binned(db, kind):
    db.run("SELECT setseed(0.1)")
    db.run(
        f"""CREATE TABLE t AS
            SELECT i::{kind} AS seq, (20000 * exp(3 * random()))::int::{kind} AS income,
                   i % 2 AS sex
            FROM generate_series(1, 3000) i"""
    )
    with messages(db) as heard:
        learn(db, "t")
    assert set(variables(db)) == {"income", "sex"}
    assert 2 <= len(variables(db)["income"]) <= 30
    assert expect(db, "income") == approx(db.one("SELECT avg(income::float8) FROM t"), rel=0.005)
    wanted = share(db, "t", "income::int < 77777")
    assert prob(db, {"income": {"<": 77777}}) == approx(wanted, abs=0.01)
    assert "seq" in heard.text
    assert "income" in heard.text


def test_spellings_of_a_word_merge_and_codes_stay_apart(db):
    rows = [("Male", "AA"), ("male", "Aa"), ("MALE ", "aa"), ("Female", "AA")] * 25
    table(db, "t", "sex text, genotype text", rows)
    with messages(db) as heard:
        learn(db, "t", smoothing=0)
    assert dist(db, "genotype") == approx({"AA": 0.5, "Aa": 0.25, "aa": 0.25})
    assert {label.lower(): p for label, p in dist(db, "sex").items()} == approx(
        {"male": 0.75, "female": 0.25}
    )
    assert prob(db, {"sex": "male"}) == approx(0.75)
    assert prob(db, {"genotype": "aa"}) == approx(0.25)
    assert "sex" in heard.text
    assert "genotype" in heard.text


def test_numbers_loaded_as_text(db):
    rows = [("37", "02134"), (" 41", "10001"), ("", "02134"), ("9", "94110")] * 25
    table(db, "t", "age text, zip text", rows)
    learn(db, "t", smoothing=0)
    assert dist(db, "age") == approx({"9": 1 / 3, "37": 1 / 3, "41": 1 / 3})
    assert prob(db, {"age": {">": 10}}) == approx(2 / 3)
    assert dist(db, "zip") == approx({"02134": 0.5, "10001": 0.25, "94110": 0.25})


def test_a_question_put_only_to_adults_does_not_lose_the_children(db):
    db.run(
        """CREATE TABLE t AS
           SELECT i % 80 AS age, CASE WHEN i % 80 >= 18 THEN i / 80 % 4 = 0 END AS smokes
           FROM generate_series(0, 7999) i"""
    )
    learn(db, "t")
    assert prob(db, {"age": {"<": 18}}) == approx(18 / 80, abs=0.005)
    assert prob(db, {"smokes": True}) == approx(0.25, abs=0.005)
    assert db.one("SELECT rows FROM lrbn_models") == 8000


def test_null_is_a_hidden_state(db):
    counts = {("x", "p"): 30, ("x", None): 30, (None, "q"): 20, ("y", "q"): 20}
    table(db, "t", "a text, b text", repeated(counts))
    learn(db, "t", **saturated("ab"))
    assert sorted(variables(db)["b"]) == ["p", "q"]
    assert dist(db, "b") == approx({"p": 3 / 7, "q": 4 / 7})
    cell = "SELECT probability FROM lrbn_cpt('m', 'b') WHERE parents = %s::jsonb AND state IS "
    assert db.one(cell + "NULL", ['{"a": "x"}']) == approx(0.5)
    assert db.one(cell + "NOT DISTINCT FROM 'q'", ['{"a": null}']) == approx(1)


def test_columns_with_no_useful_categories_are_skipped_and_said(db):
    db.run(
        """CREATE TABLE t AS
           SELECT i % 2 AS kept, NULL::text AS vacant, NULL::int AS unfilled, ' ' AS blanks,
                  json_build_object('k', i % 2) AS document, to_jsonb(ARRAY[i % 2]) AS tree,
                  ARRAY[i % 2] AS list, int4send(i % 2) AS picture, point(i % 2, 0) AS place
           FROM generate_series(1, 200) i"""
    )
    with messages(db) as heard:
        learn(db, "t")
    assert set(variables(db)) == {"kept"}
    for column in ("vacant", "unfilled", "blanks", "document", "tree", "list", "picture", "place"):
        assert column in heard.text


def test_a_relation_with_no_usable_column_is_an_error(db):
    db.run("CREATE TABLE blobs AS SELECT int4send(i) AS picture FROM generate_series(1, 50) i")
    with fails(INVALID, "blobs"):
        learn(db, "blobs")


@pytest.mark.parametrize("kind", ["real", "float8", "numeric"])
def test_nan_and_infinity_count_as_null_and_are_said(db, kind):
    values = [i / 4 for i in range(100)] * 5 + ["NaN", "Infinity", "-Infinity"] * 50
    table(db, "t", f"reading {kind}, k int", [(v, i % 2) for i, v in enumerate(values)])
    with messages(db) as heard:
        learn(db, "t")
    wanted = share(db, "t", "reading < 10", "reading BETWEEN 0 AND 25")
    assert prob(db, {"reading": {"<": 10}}) == approx(wanted, abs=0.01)
    assert "NaN" in heard.text + "".join(findings(db))
    assert db.one("""SELECT count(lrbn_prob('m', '{"k": 1}', t)) FROM t""") == len(values)


def test_a_dropped_column_is_ignored(db):
    table(db, "t", "a int, gone int, b int", [(0, 0, 5), (1, 1, 6)] * 30)
    db.run("ALTER TABLE t DROP gone")
    learn(db, "t", smoothing=0)
    assert variables(db) == {"a": ["0", "1"], "b": ["5", "6"]}


@pytest.mark.parametrize(
    "day", ["0001-01-01", "0099-12-31", "0999-06-15", "1582-10-10", "9999-12-31"]
)
def test_dates_of_any_year_from_1_to_9999(db, day):
    table(db, "t", "day date, k int", repeated({(day, 0): 150, ("2020-02-29", 1): 450}))
    learn(db, "t", smoothing=0)
    assert variables(db)["day"] == sorted([day, "2020-02-29"])
    assert prob(db, {"day": day}) == approx(0.25)
    assert prob(db, {"day": {"<=": day}}) == approx(share(db, "t", f"day <= '{day}'"))
    for given in ("t", "to_jsonb(t) - 'k'"):
        assert db.one(
            f"SELECT every(lrbn_predict('m', 'k', {given}) IS NOT DISTINCT FROM k::text) FROM t"
        )
    drawn = """SELECT day::text FROM lrbn_sample('m', 1, '{"k": 0}') AS s(day date)"""
    assert db.one(drawn) == day
