"""Values that have types, as the text that a CSV file would hold."""

import json
import math
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oblivia.core.errors import InputError
from oblivia.tables.arrow.arrays import Array, keep, matches, repeated, replace, strings, to_numpy, whole
from oblivia.tables.arrow.arrow_types import is_bytes, is_extension, mapped, plain_type
from oblivia.tables.arrow.compacting import compact
from oblivia.tables.arrow.pandas_types import is_pandas_type, printed_cells

PARQUET_SUFFIXES = (".parquet", ".pq")
# Past these a float has lost digits. It then keeps an exponent, which marks an id as damaged.
_EXACT_BELOW = {16: 2.0**11, 32: 2.0**24, 64: 1e15}
_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_WIDE = Context(prec=19)


def cell_text(value: object, *, decimal: str = ".") -> str:
    """A Python value as the text that a CSV file would hold."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    if isinstance(value, float):
        if math.isnan(value):
            return ""
        if abs(value) >= _EXACT_BELOW[64]:
            return np.format_float_scientific(value)
        return str(int(value)) if value.is_integer() else repr(float(value)).replace(".", decimal)
    return "" if value is None else str(value)


def column_text(column: pa.Array | pa.ChunkedArray, *, printed: bool = True) -> pa.Array:
    """A column of any type as the text that a CSV file would hold.

    Args:
        printed: Whether periods, intervals, durations and endless times read as what they mean. Ids, and
            workspaces with the first rules, get the numbers that store them.
    """
    column = decoded(column)
    kind = column.type
    if pa.types.is_floating(kind):
        return _float_text(column)
    if pa.types.is_boolean(kind):
        text = pc.ascii_capitalize(column.cast(pa.string()))
    elif printed and is_pandas_type(kind):
        text = strings(printed_cells(column))
    elif printed and pa.types.is_duration(kind):
        text = _seconds(column)
    elif printed and pa.types.is_time(kind):
        # As Python prints it, whatever unit the writer chose.
        text = pc.replace_substring_regex(column.cast(pa.string()), r"(\.\d{3})$", r"\1000")
        text = pc.replace_substring_regex(text, r"\.0+$|(\.\d{6})000$", r"\1")
    elif printed and (pa.types.is_date32(kind) or (pa.types.is_timestamp(kind) and kind.unit != "ns")):
        text = _time_text(column)
    elif pa.types.is_nested(kind) or is_extension(kind) or is_bytes(kind) or pa.types.is_interval(kind):
        text = strings([cell_text(value) for value in _python_values(column)])
    else:
        text = column.cast(pa.string())
    return text.fill_null(strings([""])[0]) if text.null_count else text


def json_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column of lists or records as the text that JSON Lines would hold."""
    write = json.JSONEncoder(ensure_ascii=False, default=cell_text).encode
    values = _python_values(decoded(column), maps="lossy")
    return strings(["" if value is None else write(value) for value in values])


def with_float_text(texts: pa.Array, is_number: Array) -> pa.Array:
    """Fractions among text, as a column of floats prints them: 1e-05 is 0.00001 there."""
    fractions = is_number & matches(texts, r"-?[0-9]*[.eE][0-9.eE+-]{0,22}|-?[0-9]{1,15}\.[0-9]{1,16}")
    return replace(texts, fractions, _float_text(keep(texts, fractions).cast(pa.float64())))


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """As one array of the values themselves, without a dictionary or runs."""
    kind = column.type
    if not (pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind)):
        return whole(column)
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    values = plain_type(kind.value_type)
    return decoded(pa.chunked_array([compact(chunk, values) for chunk in chunks], values))


def _python_values(column: pa.Array, maps: str | None = None) -> list[object]:
    try:
        values: list[object] = column.to_pylist(maps_as_pydicts=maps)
    except (ValueError, OverflowError):  # Python has no year 10000, and no nanoseconds.
        values = compact(column, mapped(column.type, _for_python)).to_pylist(maps_as_pydicts=maps)
    return values


def _for_python(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind) and len(set(kind.names)) < kind.num_fields:
        raise InputError(f"A column holds records with several fields of one name: {kind}. Rename them.")
    return pa.string() if pa.types.is_temporal(kind) and not pa.types.is_interval(kind) else kind


def _seconds(durations: pa.Array) -> pa.Array:
    """The stored unit differs between writers, and between versions of pandas."""
    digits, counts = _DIGITS[durations.type.unit], durations.view(pa.int64()).to_pylist()
    exact = (None if count is None else Decimal(f"{count}e-{digits}").normalize(_WIDE) for count in counts)
    return strings(["" if value is None else f"{value:f}" for value in exact])


def _time_text(times: pa.Array) -> pa.Array:
    """Databases store an endless time as the last count. In nanoseconds that is a real day, in 2262."""
    bits = times.type.bit_width
    counts, last = times.view(pa.int32() if bits == 32 else pa.int64()), 2 ** (bits - 1) - 1
    stored = np.zeros(len(times), np.int64)
    stored[to_numpy(counts.is_valid())] = to_numpy(counts.drop_null())
    endless = (stored == last) | (stored <= -last)
    words = strings(["infinity" if count > 0 else "-infinity" for count in stored[endless]])
    return replace(times.cast(pa.string()), endless, words)


def _float_text(column: pa.Array) -> pa.Array:
    known = to_numpy(pc.is_valid(column))
    values = np.full(len(column), np.nan)
    values[known] = to_numpy(column.drop_null().cast(pa.float64()))
    size, absent = np.abs(values), np.isnan(values)
    rounded = size >= _EXACT_BELOW[column.type.bit_width]
    integral = (values == np.rint(values)) & ~rounded
    text = replace(
        column.cast(pa.string()), integral, keep(column, integral).cast(pa.int64()).cast(pa.string())
    )
    text = replace(text, rounded, strings([np.format_float_scientific(value) for value in values[rounded]]))
    return replace(text, absent, repeated("", int(absent.sum())))
