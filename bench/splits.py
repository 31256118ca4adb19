"""Surveys split into two samples that share some columns, by topic or at random."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from bench import datasets

Pair = tuple[str, str]

RANDOM_COLUMNS = 24
"""A random split has at most so many columns."""
DRAWN_ROWS = 200_000
"""So many rows stand for a population that is known by its distribution."""
NO_ANSWERS = {"fnlwgt", "wtmec2yr", "sdmvstra", "sdmvpsu", "ww", "hh_p_id"}
"""Weights and keys."""


@dataclass(frozen=True)
class Split:
    """Column lists are separated by spaces. `rows` is each sample's size, or else 40%."""

    survey: str
    shared: str
    only_first: str
    only_second: str
    rows: int | None = None
    read: Callable[[str], pd.DataFrame] = datasets.survey

    def relations(self) -> list[list[str]]:
        return [f"{self.shared} {own}".split() for own in (self.only_first, self.only_second)]

    def across(self) -> list[Pair]:
        return list(product(self.only_first.split(), self.only_second.split()))

    def within(self) -> list[Pair]:
        return sorted({pair for held in self.relations() for pair in combinations(held, 2)})

    def full(self) -> pd.DataFrame:
        columns = f"{self.shared} {self.only_first} {self.only_second}".split()
        return datasets.categorised(self.read(self.survey)[columns])

    def samples(self, full: pd.DataFrame, seed: int) -> list[pd.DataFrame]:
        """Two samples with no row in common."""
        rows, size = datasets.shuffled(full, seed), self.rows or int(0.4 * len(full))
        first, second = self.relations()
        return [rows[first].iloc[:size], rows[second].iloc[size : 2 * size]]

    def third_sample(self, full: pd.DataFrame, seed: int, size: int) -> pd.DataFrame:
        """Rows with all columns. They are in neither of the `samples`, if enough are left."""
        return datasets.shuffled(full, seed).iloc[-size:]

    def small(self) -> "Split":
        return replace(self, rows=2_000)


def at_random(survey: str, seed: int) -> Split:
    """A third of the columns is shared, and each sample has another third."""
    left_out = NO_ANSWERS | ({"weight"} if survey == "recs" else set())
    columns = [name for name in datasets.survey(survey) if name not in left_out]
    chosen = np.random.default_rng(seed).permutation(columns)[:RANDOM_COLUMNS]
    shared, first, second = (" ".join(part) for part in np.array_split(chosen, 3))
    return Split(survey, shared, first, second)


BY_TOPIC = {
    "adult": Split(
        "adult",
        "age sex marital_status education",
        "occupation workclass hours_per_week",
        "income relationship race",
    ),
    "bank": Split(
        "bank",
        "age marital job",
        "y contact poutcome month campaign",
        "education housing loan default",
    ),
    "gss": Split(
        "gss",
        "educ female workstat year",
        "income prestige divorce",
        "happy attend tvhours owngun",
    ),
    "nhanes": Split(
        "nhanes",
        "gender age race1 education maritalstatus hhincome homeown work",
        "bmi weight height pulse bpsysave bpdiaave directchol totchol diabetes",
        "healthgen daysphyshlthbad depressed sleephrsnight sleeptrouble physactive alcoholday"
        " smoke100 marijuana",
    ),
}
EIGHT_SHARED = Split(
    "adult",
    "age sex marital_status education race workclass hours_per_week native_country",
    "occupation",
    "income relationship",
)

# These only confirm: no default of lrbn may be chosen by looking at them.
HELD_OUT_BY_TOPIC = {
    "recs": Split(
        "recs",
        "income age race education employment hh_size division urban_rural renter home_type",
        "year_built heat_type insulation aircon televisions square_feet",
        "electricity natural_gas fuel_oil propane heating_share cooling_share disconnect",
    ),
    "cces": Split(
        "cces",
        "age female collegeed racef famincr state",
        "votetrump ideo pid7na angryracism whiteadv",
        "bornagain religimp churchatd prayerfreq fearraces racerare",
    ),
    "yrbss": Split(
        "yrbss",
        "age gender grade hispanic race",
        "height weight physically_active_7d school_night_hours_sleep",
        "helmet_12m text_while_driving_30d hours_tv_per_school_day strength_training_7d",
    ),
    "churn": Split(
        "churn",
        "female senior_citizen partner dependents tenure contract",
        "phone_service multiple_lines internet_service online_security tech_support streaming_tv",
        "churn paperless_billing payment_method monthly_charges total_charges",
    ),
    "coil2000": Split(
        "coil2000",
        "moshoofd mgemleef mkoopkla",
        "moplhoog mberhoog mhkoop minkgem",
        "ppersaut pbrand pwapart caravan",
    ),
    "hackerrank": Split("hackerrank", "age gender stu", "recommend hr_challenge", "edu degree"),
    "samp_b": Split("samp_b", "c_age sex area5", "labour5 urb", "edu7 marital hsize5"),
}


def of_survey(survey: str) -> dict[str, Split]:
    """Its split by topic, and two at random if it has the columns for them."""
    found = {f"{survey}, by topic": (BY_TOPIC | HELD_OUT_BY_TOPIC)[survey]}
    if datasets.survey(survey).shape[1] > 12:
        found |= {f"{survey}, at random {seed}": at_random(survey, seed) for seed in (1, 2)}
    return found


def of_network(name: str) -> dict[str, Split]:
    """Each of its projections against the other two. The links separate them."""
    projections, found = [set(own) for own in datasets.projections(name)], {}
    for number, first in enumerate(projections):
        second = set().union(*projections[:number], *projections[number + 1 :])
        random = np.random.default_rng(0)
        own_lists = [
            " ".join(random.permutation(sorted(part))[:14])
            for part in (first - second, second - first)
        ]
        shared = " ".join(sorted(first & second))
        found[f"{name} {number + 1}"] = Split(
            name,
            shared,
            own_lists[0],
            own_lists[1],
            10_000,
            lambda net: datasets.sample(net, DRAWN_ROWS, 1),
        )
    return found


def two_traits(_: str) -> pd.DataFrame:
    """Four related links drive two traits alike, one in each sample, and nothing else ties them."""
    random = np.random.default_rng(0)
    links = random.normal(size=(DRAWN_ROWS, 1)) + random.normal(size=(DRAWN_ROWS, 4)) > 0
    columns = {f"s{number}": link for number, link in enumerate(links.T)}
    for side in "yz":
        trait = (links.sum(axis=1) - 2) / 2 + random.normal(size=DRAWN_ROWS)
        columns |= {f"{side}{own}": trait + random.normal(size=DRAWN_ROWS) > 0 for own in range(4)}
    return pd.DataFrame(columns)


TWO_TRAITS = Split("two traits", "s0 s1 s2 s3", "y0 y1 y2 y3", "z0 z1 z2 z3", 10_000, two_traits)
