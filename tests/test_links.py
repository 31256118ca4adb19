"""Reconciling the columns that relations share, and what lrbn_check says of them."""

import re

import pytest
from pytest import approx

from tests.support import (
    INVALID,
    fails,
    findings,
    holders,
    learn,
    messages,
    models,
    prob,
    repeated,
    table,
    variables,
)


def linked_by(db, first, first_labels, second, second_labels):
    """Two tables in which `y` and `z` both say whether the link has its first label."""
    for name, link, labels, own in [
        ("one", first, first_labels, "y"),
        ("two", second, second_labels, "z"),
    ]:
        rows = [(label, i == 0) for i, label in enumerate(labels)] * 100
        table(db, name, f"{link}, {own} boolean", rows)


def test_names_that_differ_in_case_are_one_variable(db):
    linked_by(db, '"Gender" text', "fm", "gender text", "fm")
    learn(db, "one", "two", smoothing=0)
    assert {v.lower(): n for v, n in holders(db).items()} == {"gender": 2, "y": 1, "z": 1}
    assert prob(db, {"y": True}, {"z": True}) == approx(1)
    assert prob(db, {"y": True}, {"gender": "f"}) == approx(1)
    assert prob(db, {"y": True}, {"Gender": "f"}) == approx(1)


def test_names_that_differ_in_case_within_one_table_are_two_variables(db):
    table(db, "one", '"Gender" text, gender text', [("a", "f"), ("b", "m")] * 50)
    table(db, "two", "gender text, z boolean", [("f", True), ("m", False)] * 50)
    learn(db, "one", "two", smoothing=0)
    assert holders(db) == {"Gender": 1, "gender": 2, "z": 1}
    assert prob(db, {"Gender": "a"}, {"z": True}) == approx(1)


@pytest.mark.parametrize(
    ("first", "first_labels", "second", "second_labels"),
    [
        ("int", ["1", "2"], "numeric", ["1.0", "2.00"]),
        ("int", ["1", "2"], "text", ["1", "2"]),
        ("float8", ["1", "2"], "text", ["1.0", " 2"]),
        ("real", ["0.1", "0.7"], "numeric", ["0.1", "0.7"]),
        ("boolean", ["true", "false"], "text", ["t", "f"]),
        ("boolean", ["true", "false"], "text", ["TRUE", "FALSE"]),
        ("char(8)", ["low", "high"], "text", ["low", "high"]),
        ("level", ["low", "high"], "text", ["low", "high"]),
        ("word", ["low", "high"], "varchar", ["low", "high"]),
        ("date", ["2024-01-31", "2024-02-01"], "text", ["2024-01-31", "2024-02-01"]),
        ("text", ["Male ", "Female"], "text", ["male", " female"]),
        ("text", ["Été", "Hiver"], "text", ["éTÉ", "HIVER"]),
        ("text", ["caf\u00e9", "bar"], "text", ["cafe\u0301", "bar\u00a0"]),
    ],
    ids=str,
)
def test_one_value_in_two_forms_is_one_state(db, first, first_labels, second, second_labels):
    db.run("CREATE TYPE level AS ENUM ('low', 'high')")
    db.run("CREATE DOMAIN word AS text")
    linked_by(db, f"link {first}", first_labels, f"link {second}", second_labels)
    with messages(db) as heard:
        learn(db, "one", "two", smoothing=0)
    assert heard.warnings == []
    assert len(variables(db)["link"]) == 2
    assert prob(db, {"y": True}, {"z": True}) == approx(1)
    for label in (first_labels[0], second_labels[0]):
        assert prob(db, {"y": True}, {"link": label}) == approx(1)
    assert db.one("SELECT bool_and(lrbn_predict('m', 'y', two)::boolean = z) FROM two")
    assert db.one("SELECT bool_and(lrbn_predict('m', 'z', one)::boolean = y) FROM one")


@pytest.mark.parametrize(
    ("first", "second", "second_type"),
    [
        (["M", "F"], ["1", "2"], "int"),
        (["18-24", "25-34"], ["45-64", "65+"], "text"),
    ],
    ids=str,
)
def test_codings_that_cannot_be_reconciled_are_an_error(db, first, second, second_type):
    linked_by(db, "coded text", first, f"coded {second_type}", second)
    with fails(INVALID, "coded", "one", "two", "view", *first[:2], *second[:2]):
        learn(db, "one", "two")
    assert models(db) == []


def test_a_good_link_does_not_excuse_a_bad_one(db):
    linked_by(db, "coded text", "MF", "coded int", "12")
    db.run("CREATE VIEW a AS SELECT *, y AS good FROM one")
    db.run("CREATE VIEW b AS SELECT *, z AS good FROM two")
    with fails(INVALID, "coded"):
        learn(db, "a", "b")


def test_recoding_in_a_view_is_the_way_out(db):
    linked_by(db, "sex text", "MF", "sex int", "12")
    db.run("CREATE VIEW recoded AS SELECT (ARRAY['M', 'F'])[sex] AS sex, z FROM two")
    learn(db, "one", "recoded", smoothing=0)
    assert prob(db, {"y": True}, {"z": True}) == approx(1)


def test_a_link_that_is_always_null_on_one_side_links_nothing(db):
    linked_by(db, "sex text", "MF", "sex text", [None, None])
    with fails(INVALID):
        learn(db, "one", "two")


def test_two_groups_of_relations_with_nothing_between_them(db):
    linked_by(db, "sex text", "MF", "sex text", "MF")
    table(db, "three", "k int, u int", [(0, 0), (1, 1)] * 50)
    table(db, "four", "k int, v int", [(0, 0), (1, 1)] * 50)
    with fails(INVALID):
        learn(db, "one", "two", "three", "four")


def test_a_table_that_covers_few_regions(db):
    regions = [f"region {i}" for i in range(50)]
    linked_by(db, "region text", regions, "region text", regions[:3])
    learn(db, "one", "two", population="one")
    assert prob(db, {"z": True}, {"y": True}) > 0.9
    assert any("region" in line and re.search(r"\b94(\.0)? ?%", line) for line in findings(db))


def test_a_postal_code_of_40000_values_carries_information(db):
    for name, own in [("one", "y"), ("two", "z")]:
        db.run(
            f"""CREATE TABLE {name} AS
                SELECT lpad((i % 40000)::text, 5, '0') AS postal_code,
                       hashint4(i % 40000) > 0 AS {own}
                FROM generate_series(1, 160000) i"""
        )
    learn(db, "one", "two")
    assert len(variables(db)["postal_code"]) == 40000
    assert prob(db, {"y": True}, {"z": True}) > 0.8


@pytest.mark.parametrize("other_link", [True, False])
def test_a_shared_customer_id_is_no_quantity_and_suggests_a_join(db, other_link):
    region = ", i % 4 AS region" if other_link else ""
    for name, own in [("one", "y"), ("two", "z")]:
        db.run(
            f"""CREATE TABLE {name} AS
                SELECT i % 3000 AS customer_id, hashint4(i % 3000) > 0 AS {own} {region}
                FROM generate_series(1, 15000) i"""
        )
    with messages(db) as heard:
        learn(db, "one", "two")
    assert "customer_id" in heard.text
    assert "join" in heard.text.lower()
    assert len(variables(db).get("customer_id", [])) == (0 if other_link else 3000)


def margins(db, first, second):
    """Link two tables by `segment`, with these counts of its two labels."""
    for name, own, (old, new) in [("one", "y", first), ("two", "z", second)]:
        rows = repeated({("old", True): old, ("new", False): new})
        table(db, name, f"segment text, {own} boolean", rows)


def test_disagreement_is_a_warning_with_its_hellinger_distance(db):
    margins(db, (8000, 2000), (3000, 7000))
    with messages(db) as heard:
        learn(db, "one", "two")
    warnings = findings(db, "warning")
    assert len(warnings) == len(heard.warnings) == 1
    assert "segment" in heard.warnings[0]
    assert "population" in warnings[0]
    distance = (1 - (0.8 * 0.3) ** 0.5 - (0.2 * 0.7) ** 0.5) ** 0.5
    figures = [float(figure) for figure in re.findall(r"\d\.\d+", warnings[0])]
    assert approx(distance, abs=0.006) in figures


@pytest.mark.parametrize(
    ("first", "second"),
    [((12, 8), (8, 12)), ((25500, 24500), (24500, 25500))],
    ids=["within noise", "too slight to matter"],
)
def test_no_false_alarm(db, first, second):
    margins(db, first, second)
    with messages(db) as heard:
        learn(db, "one", "two")
    assert heard.warnings == findings(db, "warning") == []
    assert any("segment" in line for line in findings(db))


def test_a_link_that_carries_no_information_is_reported(db):
    for name, own in [("one", "y"), ("two", "z")]:
        rows = [(coin, value) for coin in ("heads", "tails") for value in (0, 1)] * 500
        table(db, name, f"coin text, {own} int", rows)
    learn(db, "one", "two")
    serious = findings(db, "warning") + findings(db, "notice")
    assert any("coin" in line for line in serious)


def test_thin_cells_are_reported_and_every_serious_finding_has_a_hint(db):
    db.run(
        """CREATE TABLE t AS SELECT i % 12 AS a, i / 12 % 12 AS b, i % 7 AS sparse
           FROM generate_series(1, 200) i"""
    )
    learn(db, "t", required_edges=[["a", "sparse"], ["b", "sparse"]])
    assert any("sparse" in line for line in findings(db))
    for severity, hint in db.rows("SELECT severity, hint FROM lrbn_check('m')"):
        assert severity in ("warning", "notice", "info")
        assert hint or severity == "info"


def test_nulls_in_a_link_on_one_side_do_not_dilute_answers(db):
    db.run(
        """CREATE TABLE one AS SELECT CASE WHEN i % 10 >= 8 THEN i % 2 END AS sex, i % 2 AS y
           FROM generate_series(1, 50000) i"""
    )
    db.run("CREATE TABLE two AS SELECT i % 2 AS sex, i % 2 AS z FROM generate_series(1, 5000) i")
    learn(db, "one", "two")
    assert prob(db, {"y": 1}, {"z": 1}) > 0.99
    assert prob(db, {"y": 1}) == approx(0.5, abs=0.001)
    assert any("missing at random" in line for line in findings(db))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([f"Town {i}" for i in range(60)] + ["?"], [f"Town {i}, IL" for i in range(60)] + ["?"]),
        (["0"] + ["1"] * 4, ["1"] * 4 + ["2"]),
        (["1-2 km"] * 4 + ["3-5 km"] * 4 + ["6+ km"], ["1-2 km"] * 4 + ["3-5 km"] * 4 + ["6-9 mi"]),
    ],
    ids=["many labels", "shifted codes", "bands in two units"],
)
def test_codings_that_share_some_labels_by_accident(db, first, second):
    table(db, "one", "coded text, y int", [(label, 0) for label in first] * 3)
    table(db, "two", "coded text, z int", [(label, 0) for label in second] * 3)
    for name in ("one", "two") if len(first) < 60 else ():
        db.run(f"INSERT INTO {name} SELECT {name}.* FROM {name}, generate_series(1, 30)")
    with fails(INVALID, "coded"):
        learn(db, "one", "two", population="one")


@pytest.mark.parametrize(
    ("first", "first_labels", "second_labels"),
    [("boolean", [True, False], ["Yes", "No", "NA"]), ("text", ["1-5", "6-9"], ["1–5", "6–9"])],
)
def test_markers_and_dashes_do_not_break_a_link(db, first, first_labels, second_labels):
    linked_by(db, f"link {first}", first_labels, "link text", second_labels)
    learn(db, "one", "two")
    assert len(variables(db)["link"]) == 2
