"""The way from a table in PostgreSQL to a fitted network without lrbn."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from bench.database import Database
from bench.datasets import MOST_VALUES, plain_labels
from bench.peers.worker import load_pybnesian

DECILES = np.linspace(0.1, 0.9, 9)


def _states(column: pa.Array) -> pa.DictionaryArray:
    """Numbers with many values become deciles, and NULL a state."""
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    encoded = column.dictionary_encode(null_encoding="encode")
    if is_number and len(encoded.dictionary) > MOST_VALUES:
        values = column.to_numpy(zero_copy_only=False)
        bins = np.searchsorted(pc.quantile(column, DECILES).to_numpy(), values)
        encoded = pa.array(bins, mask=np.isnan(values)).dictionary_encode(null_encoding="encode")
    return pa.DictionaryArray.from_arrays(encoded.indices, plain_labels(len(encoded.dictionary)))


def learn(db: Database, table: str) -> None:
    """`COPY` into Arrow, deciles, and PyBNesian's hill climbing and fit."""
    text = io.BytesIO()
    with db.connection.cursor().copy(f"COPY {table} TO STDOUT (FORMAT csv, HEADER)") as copy:
        for block in copy:
            text.write(block)
    text.seek(0)
    options = csv.ConvertOptions(null_values=[""], strings_can_be_null=True)
    rows = csv.read_csv(text, convert_options=options)
    columns = {name: _states(rows[name].combine_chunks()) for name in rows.column_names}
    varying = {name: column for name, column in columns.items() if len(column.dictionary) > 1}
    load_pybnesian(pa.record_batch(varying), "hc-bic")()
