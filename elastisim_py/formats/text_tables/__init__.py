"""Tables as people really save them, and the numbers and times in their cells."""

from elastisim_py.formats.files import is_parquet
from elastisim_py.formats.text_tables.cells import (
    as_durations,
    as_numbers,
    decimal_mark,
    is_missing,
)
from elastisim_py.formats.text_tables.dates import as_time, as_times, is_day_first
from elastisim_py.formats.text_tables.layout import column_key
from elastisim_py.formats.text_tables.rows import NoHeaderError, read_table, table_chunks

__all__ = [
    "NoHeaderError",
    "as_durations",
    "as_numbers",
    "as_time",
    "as_times",
    "column_key",
    "decimal_mark",
    "is_day_first",
    "is_missing",
    "is_parquet",
    "read_table",
    "table_chunks",
]
