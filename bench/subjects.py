"""The tables whose models are compared with them: public ones, the shop, or any CSV file."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg

from bench import datasets, shop
from bench.database import Database, Options, literal
from bench.questions import DATE, Column, Floats


@dataclass(frozen=True)
class Source:
    read: Callable[[], pd.DataFrame]
    weight: str | None = None

    def options(self, table: str) -> Options:
        return {"weights": json.dumps({table: self.weight})} if self.weight else {}


SOURCES = {
    "nhanes": Source(partial(datasets.survey, "nhanes"), "wtmec2yr"),
    "recs": Source(partial(datasets.survey, "recs"), "weight"),
    **{n: Source(partial(datasets.survey, n)) for n in ("cces", "adult", "bank", "coil2000")},
    "shop": Source(shop.order_lines),
}


def read_csv(path: Path) -> pd.DataFrame:
    """Only an empty field is NULL, and a column of ISO dates is read as dates."""
    rows = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype_backend="numpy_nullable")
    for name in rows.select_dtypes("string"):
        if rows[name].dropna().str.fullmatch(r"\d{4}-\d\d-\d\d").all():
            rows[name] = pd.to_datetime(rows[name]).astype(DATE)
    return rows


def _has_mean(db: Database, model: str, variable: str) -> bool:
    """Numbers that the model took for codes have none."""
    try:
        db.execute(f"SELECT lrbn_expect({literal(model)}, {literal(variable)})")
    except psycopg.errors.DatatypeMismatch:
        return False
    return True


class Subject:
    """Loads a table, and learns a model of the same name with default options."""

    def __init__(self, db: Database, name: str, source: Source) -> None:
        self.name, self.source = name, source
        rows = source.read()
        if source.weight and source.weight not in rows:
            raise SystemExit(f"there is no column {source.weight} to take weights from")
        db.load(name, rows)
        db.learn(name, [name], source.options(name))

        weights = rows[source.weight].to_numpy(float) if source.weight else np.ones(len(rows))
        self.rows = rows[weights > 0]
        self.weights: Floats = weights[weights > 0]
        self.columns = []
        query = "SELECT variable, states FROM lrbn_variables WHERE model = %s ORDER BY variable"
        names = {column.strip().lower(): column for column in rows}
        for variable, states in db.execute(query, name):
            own = self.rows[variable if variable in rows else names[variable.lower()]]
            is_number = own.dtype.kind in "iuf" and _has_mean(db, name, variable)
            self.columns.append(Column(variable, states, own, is_number))
