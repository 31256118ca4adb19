"""Random questions about a table, with the answers that its own rows give."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

T = TypeVar("T")
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

DATE = pd.ArrowDtype(pa.date32())
LARGE_GROUP = 100
"""Effective rows."""
TRIES = 10
"""Draws for each question that is wanted, since many fall on groups that are too small."""

_BIN = re.compile(r"[\[(](.*),(.*)[\])]")


def effective_rows(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0


@dataclass(frozen=True)
class Condition:
    variable: str
    value: object
    rows: Mask


def as_json(*conditions: Condition) -> str:
    return json.dumps({condition.variable: condition.value for condition in conditions})


class Column:
    """A variable of the model, and what the table has for it."""

    def __init__(self, name: str, states: list[str], rows: pd.Series, is_number: bool) -> None:
        self.name, self.states, self.is_number = name, states, is_number
        self.is_date = rows.dtype == DATE
        codes, values = pd.factorize(rows, sort=True)
        self.codes: NDArray[np.int32] = codes.astype(np.int32)
        self.values: list[object] = [str(v) if self.is_date else v for v in values.tolist()]
        self.known: Mask = self.codes >= 0
        bins = [match for state in states if (match := _BIN.fullmatch(state))]
        self.is_binned = bool(bins) and (is_number or self.is_date)
        self._edges = {edge for match in bins for edge in match.groups()}

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return np.bincount(self._known_codes)

    @cached_property
    def _known_codes(self) -> NDArray[np.int32]:
        return self.codes[self.known]

    @cached_property
    def _months(self) -> NDArray[np.datetime64]:
        return np.array(self.values, dtype="datetime64[D]").astype("datetime64[M]")

    @cached_property
    def numbers(self) -> Floats:
        return np.array([*self.values, np.nan], dtype=np.float64)[self.codes]

    def equal_to(self, code: int) -> Condition:
        return Condition(self.name, self.values[code], self.codes == int(code))

    def any_value(self, random: np.random.Generator, least_rows: int) -> Condition | None:
        """Each value with that many rows is as likely as any other."""
        codes = np.flatnonzero(self.sizes >= least_rows)
        return self.equal_to(random.choice(codes)) if len(codes) else None

    def typical_code(self, random: np.random.Generator) -> int:
        """That of a random row."""
        return int(random.choice(self._known_codes))

    def month(self, random: np.random.Generator) -> Condition:
        month = self._months[self.typical_code(random)]
        first, end = np.searchsorted(self._months, np.array([month, month + 1])).tolist()
        bounds = {">=": f"{month}-01", "<": f"{month + 1}-01"}
        return Condition(self.name, bounds, (self.codes >= first) & (self.codes < end))

    def threshold(self, random: np.random.Generator) -> Condition | None:
        """At a number of two significant digits that is not the edge of a bin."""
        cut = float(f"{self.values[self.typical_code(random)]:.2g}")
        if f"{cut:.15g}" in self._edges:
            return None
        if random.random() < 0.5:
            return Condition(self.name, {"<": cut}, self.numbers < cut)
        return Condition(self.name, {">=": cut}, self.numbers >= cut)

    def typical(self, random: np.random.Generator) -> Condition | None:
        """A label, a month or a threshold, whichever suits the column."""
        if not self.is_binned:
            return self.equal_to(self.typical_code(random))
        return self.month(random) if self.is_date else self.threshold(random)


@dataclass(frozen=True)
class Share:
    event: str
    given: str
    truth: float
    rows: float

    def __str__(self) -> str:
        return f"{self.event} given {self.given}: {self.truth:.4f} of {self.rows:,.0f} rows"


@dataclass(frozen=True)
class Mean:
    variable: str
    given: str
    truth: float
    rows: int
    deviation: float
    """The standard deviation of the whole column."""

    def __str__(self) -> str:
        return f"{self.variable} given {self.given}: {self.truth:.6g} of {self.rows:,} values"


def several(count: int, draw: Callable[[], T | None]) -> list[T]:
    """Up to `count` different results."""

    def distinct() -> Iterator[T]:
        seen = set()
        for _ in range(count * TRIES):
            if (drawn := draw()) is not None and drawn not in seen:
                seen.add(drawn)
                yield drawn

    return list(islice(distinct(), count))


class Questions:
    """Each draw gives None where the table has no such question, or its group is too small."""

    def __init__(self, columns: list[Column], weights: Floats, seed: int) -> None:
        self.columns, self.weights = columns, weights
        self.random = np.random.default_rng(seed)
        self.labels = [column for column in columns if not column.is_binned]
        self._numbers = [column for column in columns if column.is_number]
        self._binned = [column for column in self._numbers if column.is_binned]
        self._dates = [column for column in columns if column.is_binned and column.is_date]

    def pick(self, *choices: Sequence[Column]) -> list[Column]:
        """A different column from each list, or none at all."""
        picked: list[Column] = []
        for choice in choices:
            if not (left := [column for column in choice if column not in picked]):
                return []
            picked.append(left[self.random.integers(len(left))])
        return picked

    def _share(
        self, asked: Column, given: Sequence[Condition | None], least: float = LARGE_GROUP
    ) -> Share | None:
        event, conditions = asked.typical(self.random), [c for c in given if c is not None]
        if event is None or len(conditions) < len(given):
            return None
        group = np.flatnonzero(reduce(np.logical_and, (c.rows for c in conditions), asked.known))
        weights = self.weights[group]
        if (rows := effective_rows(weights)) < least:
            return None
        truth = float(np.average(event.rows[group], weights=weights))
        return Share(as_json(event), as_json(*conditions), truth, rows)

    def _by_value(self, events: list[Column], groups: list[Column]) -> Share | None:
        if not (pair := self.pick(events, groups)):
            return None
        return self._share(pair[0], [pair[1].any_value(self.random, LARGE_GROUP)])

    def _by_range(self, events: list[Column], groups: list[Column]) -> Share | None:
        pair = self.pick(events, groups)
        return self._share(pair[0], [pair[1].typical(self.random)]) if pair else None

    def pairs(self) -> dict[str, Callable[[], Share | None]]:
        return {
            "label by label": lambda: self._by_value(self.labels, self.labels),
            "label by single value": lambda: self._by_value(self.labels, self._binned),
            "label by month": lambda: self._by_range(self.labels, self._dates),
            "label by threshold": lambda: self._by_range(self.labels, self._binned),
            "threshold by label": lambda: self._by_value(self._binned, self.labels),
            "threshold by threshold": lambda: self._by_range(self._binned, self._binned),
        }

    def cell(self, width: int, least: float, events: list[Column] | None = None) -> Share | None:
        if not (picked := self.pick(events or self.columns, *[self.columns] * (width - 1))):
            return None
        return self._share(picked[0], [column.typical(self.random) for column in picked[1:]], least)

    def mean(self, least: int) -> Mean | None:
        if not (pair := self.pick(self._numbers, self.labels)):
            return None
        number, given = pair[0], pair[1].any_value(self.random, least)
        if given is None or len(group := np.flatnonzero(given.rows & number.known)) < least:
            return None
        truth = float(np.average(number.numbers[group], weights=self.weights[group]))
        known, weights = number.numbers[number.known], self.weights[number.known]
        variance = np.average((known - np.average(known, weights=weights)) ** 2, weights=weights)
        return Mean(number.name, as_json(given), truth, len(group), float(np.sqrt(variance)) or 1.0)
