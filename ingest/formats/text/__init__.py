"""Separated and fixed-width text. Start at `csv.DelimitedReader`."""
