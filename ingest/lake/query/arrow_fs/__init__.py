"""The file system through which pyarrow reads a snapshot. Only `arrow_dataset` uses it.

Start at `filesystem`. `pinned_file` finds the snapshot's version of each file. `footer_rewriting`
and `thrift` rename columns in a Parquet footer, which no library does. `shutdown` works around
pyarrow's threads calling into Python while the process ends.
"""
