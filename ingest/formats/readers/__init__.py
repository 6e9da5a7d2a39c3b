"""One reader for each format. `dbf` is a good one to read first."""
