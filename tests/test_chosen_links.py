"""The option `links`: which columns link, and under which names."""

import pytest
from pytest import approx

from tests.support import (
    INVALID,
    NO_VARIABLE,
    dist,
    fails,
    holders,
    learn,
    prob,
    repeated,
    saturated,
    table,
)

LINKS = ["state", ["orders.age", "panel.age_band"]]


@pytest.fixture
def shop(db):
    """Both tables are half young. `status` means one thing in each."""
    orders = {
        ("young", "paid", True): 40,
        ("young", "open", False): 10,
        ("old", "paid", True): 10,
        ("old", "open", False): 40,
    }
    panel = {
        ("young", "single", True): 45,
        ("young", "married", False): 5,
        ("old", "single", True): 15,
        ("old", "married", False): 35,
    }
    for name, columns, counts in [
        ("orders", "age text, status text, online boolean", orders),
        ("panel", "age_band text, status text, rents boolean", panel),
    ]:
        rows = [(state, *row) for state in ("north", "south") for row in repeated(counts)]
        table(db, name, f"state text, {columns}", rows)
    return db


def learn_linked(db):
    learn(db, "orders", "panel", links=LINKS, **saturated(["age", "online"], ["age", "rents"]))


def assert_linked(db):
    apart = dict.fromkeys(["online", "rents", "orders.status", "panel.status"], 1)
    assert holders(db) == {"state": 2, "age": 2} | apart
    assert prob(db, {"rents": True}, {"online": True}) == approx(0.8 * 0.9 + 0.2 * 0.3)


def test_only_the_named_columns_link(shop):
    learn_linked(shop)
    assert_linked(shop)
    assert dist(shop, "orders.status") == approx({"paid": 0.5, "open": 0.5})
    assert dist(shop, "panel.status") == approx({"single": 0.6, "married": 0.4})


def test_a_refresh_keeps_the_links(shop):
    learn_linked(shop)
    shop.run("DELETE FROM panel WHERE state = 'south'; DELETE FROM orders WHERE state = 'south'")
    shop.run("SELECT lrbn_refresh('m')")
    assert_linked(shop)
    assert dist(shop, "state") == approx({"north": 1})


def test_a_row_of_either_table_is_evidence_under_its_own_names(shop):
    learn_linked(shop)
    online = """SELECT age_band, avg(lrbn_prob('m', '{"online": true}', p))
                FROM panel p GROUP BY 1"""
    assert dict(shop.rows(online)) == approx({"young": 0.8, "old": 0.2})
    rents = """SELECT age, avg(lrbn_prob('m', '{"rents": true}', o)) FROM orders o GROUP BY 1"""
    assert dict(shop.rows(rents)) == approx({"young": 0.9, "old": 0.3})
    # Only `status` can tell these rows apart once `online` is asked about.
    own = """SELECT status, avg(lrbn_prob('m', '{"online": true}', o)) FROM orders o GROUP BY 1"""
    assert dict(shop.rows(own)) == approx({"paid": 1, "open": 0})


def test_either_table_is_evaluated_under_its_own_names(shop):
    learn_linked(shop)
    for relation in ("orders", "panel"):
        fit = shop.row("SELECT rows, kl FROM lrbn_evaluate('m', %s)", [relation])
        assert fit == approx((200, 0), abs=1e-6)
    query = """SELECT rows, mad FROM lrbn_evaluate_query('m', 'panel', 'rents', '{"age": "old"}')"""
    assert shop.row(query) == approx((100, 0), abs=1e-6)


def test_a_link_is_named_after_its_first_column(shop):
    learn(shop, "orders", "panel", links=[["panel.age_band", "orders.age"]])
    linked = {name for name, count in holders(shop).items() if count == 2}
    assert linked == {"age_band"}
    assert {"orders.state", "panel.state"} <= set(holders(shop))


@pytest.mark.parametrize(
    "links",
    [
        {"state": True},
        [1],
        [],
        [["orders.age", "orders.status"]],
        [["orders.age", "panel.age_band"], ["orders.age", "panel.status"]],
    ],
    ids=str,
)
def test_links_that_are_malformed_or_link_nothing_are_refused(shop, links):
    with fails(INVALID, "link"):
        learn(shop, "orders", "panel", links=links)


@pytest.mark.parametrize("links", [["staet"], ["state", ["orders.age", "panel.staet"]]], ids=str)
def test_an_unknown_column_is_refused(shop, links):
    with fails(NO_VARIABLE, "staet"):
        learn(shop, "orders", "panel", links=links)
