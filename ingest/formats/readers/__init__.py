"""The formats of one table, and the readers of DBF, DBC and Parquet. Start at `builtin`.

`table_bounds` and `header_detection` find the table in a text or a sheet.
"""
