"""Turning a file's bytes into Parquet. Start at `conversion.convert_files`."""
