"""A generated shop: order lines with many labels, dates and long-tailed prices."""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

PRODUCTS, CATEGORIES, ZIPS, STATES, DAYS = 2_000, 40, 3_000, 50, 1_096
FIRST_DAY = np.datetime64("2023-01-01")
AGE_BANDS = ["18-24", "25-34", "35-44", "45-54", "55-64", "65 and over"]
CHANNELS = ["store", "web", "app"]


def _falling(count: int, exponent: float) -> NDArray[np.float64]:
    shares = np.arange(1, count + 1, dtype=np.float64) ** -exponent
    return np.asarray(shares / shares.sum())


def _labelled(prefix: str, codes: NDArray[np.int64], count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"{prefix}{number}" for number in range(count)])


def _category_shares(random: np.random.Generator) -> NDArray[np.float64]:
    """By state, month of the year, age band and category."""
    state = random.normal(0, 0.4, (STATES, 1, 1, CATEGORIES))
    age = random.normal(0, 0.3, (1, 1, len(AGE_BANDS), CATEGORIES))
    peak, swing = random.integers(0, 12, CATEGORIES), random.exponential(0.4, CATEGORIES)
    season = swing * np.cos((np.arange(12)[:, None] - peak) * np.pi / 6)
    logits = np.log(_falling(CATEGORIES, 0.5)) + state + age + season[None, :, None, :]
    # What no pair shows: a fifth of the states buy one category in winter, and the rest in summer.
    is_cold = np.arange(STATES) % 5 == 0
    is_winter = np.isin(np.arange(12), [10, 11, 0, 1])
    logits[..., 3] += np.where(is_cold[:, None] == is_winter, 0.8, -0.8)[..., None]
    shares = np.exp(logits)
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def order_lines(rows: int = 1_000_000, seed: int = 0) -> pd.DataFrame:
    """A zip lies in one state, and a product in one category."""
    random = np.random.default_rng(seed)
    zips_each, products_each = ZIPS // STATES, PRODUCTS // CATEGORIES
    state = random.choice(STATES, rows, p=_falling(STATES, 0.6))
    zip_ = state * zips_each + random.choice(zips_each, rows, p=_falling(zips_each, 0.7))
    day = FIRST_DAY + (DAYS * random.random(rows) ** 0.85).astype("timedelta64[D]")
    month = day.astype("datetime64[M]").astype(np.int64) % 12
    age = random.binomial(len(AGE_BANDS) - 1, random.uniform(0.35, 0.6, STATES)[state])
    channel = random.binomial(len(CHANNELS) - 1, 0.7 - 0.1 * age)

    category, chance = np.zeros(rows, np.int64), random.random(rows)
    for below in np.moveaxis(_category_shares(random).cumsum(axis=-1), -1, 0)[:-1]:
        category += chance > below[state, month, age]
    rank = random.choice(products_each, rows, p=_falling(products_each, 1))
    product = category * products_each + rank

    level = np.repeat(random.normal(3, 0.8, CATEGORIES), products_each)
    listed = np.exp(level + random.normal(0, 1, PRODUCTS))[product]
    return pd.DataFrame(
        {
            "ordered": pd.arrays.ArrowExtensionArray(pa.array(day)),
            "state": _labelled("S", state, STATES),
            "zip": _labelled("Z", zip_, ZIPS),
            "age_band": pd.Categorical.from_codes(age, AGE_BANDS),
            "channel": pd.Categorical.from_codes(channel, CHANNELS),
            "category": _labelled("C", category, CATEGORIES),
            "product": _labelled("P", product, PRODUCTS),
            "price": (listed * random.lognormal(0, 0.08, rows)).round(2),
            "quantity": np.minimum(random.geometric(0.9 - 0.5 / (1 + listed / 10)), 12),
        }
    )
