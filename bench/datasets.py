"""The data that the benchmarks learn from: public surveys, and samples of known networks."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.files import DATA, cached_array
from bench.network import Network, codes_of, parse_bif

SURVEYS = (
    *("adult", "bank", "cces", "churn", "coil2000", "gss", "nhanes", "recs"),
    *("samp_a", "samp_b", "samp_c", "yrbss"),
)
MOST_VALUES = 20
"""A numeric survey column with more values is cut into deciles."""


def _find(filename: str) -> Path:
    for path in DATA.glob(f"*/{filename}"):
        return path
    raise SystemExit(f"{filename} is not under {DATA}; set LRBN_DATA to the data directory")


def bif_path(name: str) -> Path:
    return _find(f"{name}.bif")


def plain_labels(count: int) -> list[str]:
    """Labels that no tool takes for numbers or booleans."""
    return [f"s{number}" for number in range(count)]


@cache
def network(name: str, *, plain: bool = False) -> Network:
    parsed = parse_bif(bif_path(name).read_text())
    if plain:
        return replace(parsed, states={v: plain_labels(len(s)) for v, s in parsed.states.items()})
    return parsed


def sample(name: str, rows: int, seed: int, *, plain: bool = False) -> pd.DataFrame:
    source = network(name, plain=plain)
    codes = cached_array(f"samples/{name}-{rows}-{seed}", lambda: source.draw(rows, seed))
    return source.frame(codes)


def projections(name: str) -> list[list[str]]:
    """The columns of three relations, one of which holds each family of the network."""
    return list(json.loads(_find("splits.json").read_text())[name])


@cache
def survey(name: str) -> pd.DataFrame:
    """A survey as published, in which only an empty field is NULL."""
    path = _find(f"{name}.csv")
    return pd.read_csv(path, keep_default_na=False, na_values=[""], dtype_backend="numpy_nullable")


def categorised(rows: pd.DataFrame) -> pd.DataFrame:
    """Every column as a category with plain labels, in the order of its values, then NULL."""

    def convert(column: pd.Series) -> pd.Categorical:
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > MOST_VALUES:
            column = pd.qcut(column.astype(float), 10, labels=False, duplicates="drop")
        codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
        return pd.Categorical.from_codes(codes, plain_labels(len(values)))

    return pd.DataFrame({name: convert(rows[name]) for name in rows})


def shuffled(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    return rows.iloc[np.random.default_rng(seed).permutation(len(rows))]


def project(rows: pd.DataFrame, relations: Iterable[Iterable[str]]) -> list[pd.DataFrame]:
    return [rows[list(columns)] for columns in relations]


def with_mixed_types(rows: pd.DataFrame, null_share: float = 0.2) -> pa.Table:
    """The same rows, with columns that take turns at six types, and NULLs at random.

    The first column stays text. Floats, prices and dates are spread around their state, so that
    they have to be binned.
    """
    random = np.random.default_rng(0)
    columns = {}
    for position, name in enumerate(rows):
        codes = codes_of(rows[name]).astype(np.int32)
        spread = codes + random.random(len(rows))
        null = random.random(len(rows)) < null_share
        match position % 6:
            case 0:
                column = pa.array(rows[name], mask=null)
            case 1:
                column = pa.array(codes, mask=null)
            case 2:
                column = pa.array(spread, mask=null)
            case 3:
                column = pa.array(codes > 0, mask=null)
            case 4:
                column = pa.array((spread * 100).round(2), mask=null).cast(pa.decimal128(8, 2))
            case _:
                days = (18_000 + spread * 365).astype(np.int32)
                column = pa.array(days, mask=null).cast(pa.date32())
        columns[name] = column
    return pa.table(columns)
