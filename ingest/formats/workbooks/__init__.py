"""Spreadsheets. Start at `kinds`, which opens each; `sheet_reader` makes a table of a sheet."""
