"""Other tools read the BIF and XMLBIF of lrbn_export, and lrbn reads them back unchanged."""

import random

import pytest
from pytest import approx

from tests.peers import Agrum, Bnlearn, Pgmpy, format_of, random_query
from tests.support import (
    INVALID,
    MALFORMED,
    dist,
    edges,
    expect,
    fails,
    learn,
    parameters,
    prob,
    small_table,
    table,
    variables,
)

READERS = [
    (Agrum, "m.bif"),
    (Agrum, "m.bifxml"),
    (Pgmpy, "m.bif"),
    (Pgmpy, "m.bifxml"),
    (Bnlearn, "m.bif"),
]
LABELS = ["(10,20]", "<=50K", "a b", "a_b", "table", "año", "</svg><script>", '"]; a -> b', None]


def export(db, form):
    return db.one("SELECT lrbn_export('m', %s)", [form])


def read_with(db, reader, path):
    path.write_text(export(db, format_of(path)))
    return reader(path)


@pytest.fixture
def awkward(db):
    """A model with bins, NULLs, a boolean, and names and labels that no format allows."""
    rng = random.Random(1)
    rows = []
    for _ in range(3000):
        kind = rng.randrange(len(LABELS))
        age = 18 + 5 * kind + rng.randrange(25) if rng.random() < 0.9 else None
        rows.append((LABELS[kind], age, rng.random() < kind / 10, rng.choice("xy")))
    table(db, "t", '"a label" text, age int, defaulted boolean, "</svg><script>" text', rows)
    learn(db, "t", bins={"age": [30, 45, 60]}, adjust=False)


@pytest.mark.parametrize(("reader", "name"), READERS)
def test_peers_give_the_same_answers_on_adult(db, shared_data, tmp_path, reader, name):
    db.load_csv("adult", shared_data / "tables" / "adult.csv")
    learn(db, "adult", max_parents=2, bins={"age": [25, 40, 65]}, adjust=False)
    labels = variables(db)
    peer = read_with(db, reader, tmp_path / name)
    assert set(peer.states) == set(labels)
    assert peer.states["age"] == ["lt_25", "_25_40", "_40_65", "ge_65"]
    assert peer.states["workclass"][-1] == "NULL"

    rng = random.Random(1)
    for _ in range(15):
        asked, given = random_query(peer, rng, without="NULL")
        known = peer.posterior(asked, given)[: len(labels[asked])]
        found = dist(db, asked, {v: labels[v][peer.states[v].index(s)] for v, s in given.items()})
        found = [found.get(label, 0) for label in labels[asked]]
        assert found == approx([p / sum(known) for p in known], abs=1e-6), (asked, given)


@pytest.mark.parametrize(("reader", "name"), READERS)
def test_peers_read_any_name_and_label(db, awkward, tmp_path, reader, name):
    peer = read_with(db, reader, tmp_path / name)
    assert set(peer.states) == {"a_label", "age", "default_ed", "svg_script"}
    for state, label in [("_10_20", "(10,20]"), ("le_50K", "<=50K"), ("a_b_2", "a b")]:
        wanted = peer.posterior("default_ed", {"a_label": state})[1]
        assert prob(db, {"defaulted": True}, {"a label": label}) == approx(wanted, abs=1e-6)


@pytest.mark.parametrize("form", ["bif", "xmlbif"])
def test_export_then_import_is_the_identity(db, awkward, form):
    text = export(db, form)
    assert "<script" not in text and "a -> b" not in text
    db.run("SELECT lrbn_import('copy', %s, %s)", [text, form])
    assert set(variables(db, "copy")["a label"]) == set(LABELS) - {None}
    assert variables(db, "copy") == variables(db)
    assert edges(db, "copy") == edges(db)
    assert parameters(db, "copy") == approx(parameters(db), abs=1e-15)
    inside_bins, given = {"age": {">=": 33, "<": 52}}, {"a label": "a b"}
    assert prob(db, inside_bins, given, model="copy") == approx(prob(db, inside_bins, given))
    assert expect(db, "age", given, model="copy") == approx(expect(db, "age", given))


def test_states_cannot_be_edited_under_their_property(db, awkward):
    edited = export(db, "bif").replace("lt_30", "lt_20")
    with fails(MALFORMED, "property lrbn", '"age"'):
        db.run("SELECT lrbn_import('copy', %s)", [edited])


def test_formats(db):
    small_table(db)
    learn(db, "t")
    assert db.one("SELECT lrbn_export('m')") == export(db, "BIF")
    with fails(INVALID, '"png"', '"bif", "xmlbif", "dot", "svg"'):
        export(db, "png")
