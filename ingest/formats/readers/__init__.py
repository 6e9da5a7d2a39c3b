"""The formats of one table, and the readers of DBF, DBC and Parquet. Start at `builtin`."""
