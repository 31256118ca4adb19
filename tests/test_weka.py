"""XMLBIF as Weka writes it: quoted names, and the intervals of its Discretize filter."""

import pytest
from pytest import approx

from tests.support import dist, expect, parameters, prob, variables

# P(frost) for each interval of `air temp`, on a clear night and on an overcast one.
SOURCE = r"""<BIF VERSION="0.3"><NETWORK><NAME>'night frost'</NAME>
<VARIABLE TYPE="nature"><NAME>'air temp'</NAME>
  <OUTCOME>'\'(-inf--2.5]\''</OUTCOME><OUTCOME>'\'(-2.5-0]\''</OUTCOME>
  <OUTCOME>'\'(0-1.2E1]\''</OUTCOME><OUTCOME>'\'(1.2E1-inf)\''</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>'night\'s sky'</NAME>
  <OUTCOME>clear</OUTCOME><OUTCOME>'100\% cloud'</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>wind</NAME><OUTCOME>'\'All\''</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>frost</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<DEFINITION><FOR>'air temp'</FOR><TABLE>0.1 0.2 0.3 0.4</TABLE></DEFINITION>
<DEFINITION><FOR>'night\'s sky'</FOR><TABLE>0.5 0.5</TABLE></DEFINITION>
<DEFINITION><FOR>wind</FOR><TABLE>1.0</TABLE></DEFINITION>
<DEFINITION><FOR>frost</FOR><GIVEN>'air temp'</GIVEN><GIVEN>'night\'s sky'</GIVEN>
  <TABLE>0.9 0.1  0.7 0.3   0.8 0.2  0.4 0.6   0.3 0.7  0.1 0.9   0.1 0.9  0 1</TABLE></DEFINITION>
</NETWORK></BIF>""".replace("'", "&apos;")

FROST = {"frost": "yes"}


@pytest.fixture(params=[None, "bif", "xmlbif"])
def weka(db, request):
    """The model as imported, or after an export in this format and another import."""
    db.run("SELECT lrbn_import('m', %s, 'xmlbif')", [SOURCE])
    if form := request.param:
        before = parameters(db)
        db.run("SELECT lrbn_import('m', lrbn_export('m', %s), %s, true)", [form, form])
        assert parameters(db) == before
    return db


def test_names_and_labels(weka):
    assert variables(weka) == {
        "air temp": ["<=-2.5", "(-2.5,0]", "(0,12]", ">12"],
        "night's sky": ["clear", "100% cloud"],
        "wind": ["any"],
        "frost": ["yes", "no"],
    }


def test_a_row_selects_the_interval_that_holds_its_number(weka):
    query = """SELECT lrbn_prob('m', '{"frost": "yes"}', r)
               FROM (SELECT %s::float8, '100%% cloud', 31) r("air temp", "night's sky", wind)"""
    cases = {-1e9: 0.7, -2.5: 0.7, -2.49: 0.4, 0: 0.4, 1e-9: 0.1, 12: 0.1, 12.01: 0, 1e9: 0}
    assert {degrees: weka.one(query, [degrees]) for degrees in cases} == approx(cases)


def test_labels_and_ranges(weka):
    for condition, wanted in [
        ("(-2.5,0]", 0.6),
        ({"<=": 0}, (0.1 * 0.8 + 0.2 * 0.6) / 0.3),
        ({">": 3, "<": 4}, 0.2),
        ({">=": 30, "<": 31}, 0.05),
        ({"<": -40}, 0.8),
    ]:
        assert prob(weka, FROST, {"air temp": condition}) == approx(wanted), condition
    assert prob(weka, FROST, {"wind": {">": 50}}) == approx(0.08 + 0.12 + 0.06 + 0.02)
    assert prob(weka, {"air temp": {">": -2.5, "<=": 12}}) == approx(0.5)
    assert list(dist(weka, "air temp", FROST).values()) == approx([4 / 14, 6 / 14, 3 / 14, 1 / 14])


def test_values_within_an_interval_follow_the_documented_convention(weka):
    mean = 0.1 * -2.5 + 0.2 * -1.25 + 0.3 * 6 + 0.4 * 12
    assert expect(weka, "air temp") == approx(mean, abs=1e-4)
    assert prob(weka, {"air temp": {"<": 3}}) == approx(0.3 + 0.3 / 4)
    weka.run("SELECT setseed(0)")
    drawn = """SELECT min("air temp"), max("air temp")
               FROM lrbn_sample('m', 500) AS s("air temp" float8)"""
    assert weka.row(drawn) == approx((-2.5, 12))
