"""Turning a file's bytes into Parquet. Start at `conversion.convert_files`.

`discovery` finds a file's tables, by asking the formats that `registry` lists. Those are in
`containers` (compression and archives), `workbooks`, `text`, `json` and `readers` (the rest).
`columns` gives the cells their types, and `parquet_writer` writes them. Then `aside` marks the
tables that are no rows of the dataset.
"""
