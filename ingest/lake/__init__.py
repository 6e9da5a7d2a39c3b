"""The stored data. The pipeline writes through `writer`; users read through `lake`."""
