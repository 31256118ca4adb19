"""Answers across relations that go beyond independence given the links, and their intervals."""

import itertools
import re

import numpy as np
import pytest
from pytest import approx

from tests.support import INVALID, estimate, fails, joint, learn, prob, table

ROWS = 30_000
OWN = range(4)


def load(db, links, first, second):
    """Two samples. Each argument has a column for each variable, and the rows of both."""
    for name, own, part in (("a", first, slice(ROWS)), ("b", second, slice(ROWS, None))):
        names = [f"s{at}" for at in range(links.shape[1])]
        names += [f"{'y' if name == 'a' else 'z'}{at}" for at in range(own.shape[1])]
        rows = np.c_[links, own][part].tolist()
        table(db, name, ", ".join(f"{column} boolean" for column in names), rows)


def signs(random, trait, count, accuracy=0.7):
    """Columns that each repeat a yes/no trait with this chance, and else its opposite."""
    return trait[:, None] ^ (random.random((len(trait), count)) > accuracy)


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def trait(random):
    return random.random(2 * ROWS) < 0.5


def independent_answer(links):
    """P(y given z) if both are signs of a trait that is known only through so many other signs."""
    joint = 0
    for seen in itertools.product([0.7, 0.3], repeat=links):
        yes, no = np.prod(seen) / 2, np.prod(1 - np.array(seen)) / 2
        joint += (0.7 * yes + 0.3 * no) ** 2 / (yes + no)
    return joint / 0.5


def test_one_hidden_trait_is_found(db, random, trait):
    load(db, *(signs(random, trait, 4) for _ in range(3)))
    truth, independent = 0.7**2 + 0.3**2, independent_answer(4)
    learn(db, "a", "b", model="plain", extrapolate=False)
    learn(db, "a", "b")
    for y, z in itertools.product(OWN, OWN):
        question = {f"y{y}": True}, {f"z{z}": True}
        plain, answer = estimate(db, *question, model="plain"), estimate(db, *question)
        assert plain.probability == approx(independent, abs=0.01)
        assert "shifted" not in plain.basis
        assert answer.probability == approx(truth, abs=(truth - independent) / 2)
        assert answer.ci_low <= plain.probability + 1e-9 and truth <= answer.ci_high
        assert answer.lower_bound <= answer.ci_low and answer.ci_high <= answer.upper_bound
        shift, sampled = re.search(
            r"shifted by (\S+) .* (\d+)% .* rehearsed", answer.basis
        ).groups()
        assert float(shift) == approx(answer.probability - plain.probability, abs=0.001)
        assert int(sampled) < 50
    rehearsals = db.rows("SELECT finding FROM lrbn_validate('m') WHERE kind = 'rehearsal'")
    assert len(rehearsals) == 2


def test_extrapolated_answers_agree_with_each_other_and_with_the_counts(db, random, trait):
    load(db, *(signs(random, trait, 4) for _ in range(3)))
    learn(db, "a", "b")
    cells = joint(db, ["y0", "z0", "s0"])
    both = cells[True, True, False] + cells[True, True, True]
    assert both == approx(prob(db, {"y0": True, "z0": True}), abs=1e-4)
    for asked, given in (("y0", "z0"), ("z0", "y0")):
        product = prob(db, {asked: True}, {given: True}) * prob(db, {given: True})
        assert product == approx(both, abs=1e-4)
    counted = db.one("SELECT avg((y0 AND s0)::int)::float8 FROM a")
    assert cells[True, False, True] + cells[True, True, True] == approx(counted, abs=0.003)


@pytest.mark.parametrize("links", ["two", "unrelated"])
def test_links_that_cannot_show_a_trait_leave_independence(db, random, trait, links):
    if links == "two":
        load(db, *(signs(random, trait, count) for count in (2, 4, 4)))
    else:
        # The first link drives a separate trait in each relation.
        traits = signs(random, trait, 2, 0.8).T
        unrelated = random.random((2 * ROWS, 3)) < 0.5
        load(db, np.c_[trait, unrelated], *(signs(random, own, 4) for own in traits))
    learn(db, "a", "b")
    answer = estimate(db, {"y0": True}, {"z0": True})
    wanted = independent_answer(2) if links == "two" else 0.62**2 + 0.38**2
    assert answer.probability == approx(wanted, abs=0.01)
    assert "shifted" not in answer.basis and "rehearsed" in answer.basis


def test_with_all_links_known_independence_ignores_the_other_relation(db, random, trait):
    load(db, *(signs(random, trait, count) for count in (3, 4, 4)))
    learn(db, "a", "b", extrapolate=False)
    links = {"s0": True, "s1": False, "s2": True}
    answers = [prob(db, {"y0": True}, links | {"z0": own}) for own in (False, True)]
    assert answers[0] == approx(answers[1], abs=0.002)


def test_with_nothing_to_rehearse_on_the_width_is_a_default(db, random, trait):
    load(db, *(signs(random, trait, count) for count in (4, 1, 1)))
    learn(db, "a", "b")
    answer = estimate(db, {"y0": True}, {"z0": True})
    assert "a default" in answer.basis
    assert answer.ci_low < independent_answer(4) < 0.7**2 + 0.3**2 < answer.ci_high


def test_a_bare_network_cannot_extrapolate(db):
    table(db, "t", "a int", [(1,), (2,)])
    with fails(INVALID, "extrapolate", "adjust"):
        learn(db, "t", adjust=False, extrapolate=True)
