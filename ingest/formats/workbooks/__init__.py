"""Spreadsheets. `formats` tells their kinds apart, and `readers.workbooks` makes tables of them."""
