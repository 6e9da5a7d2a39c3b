"""The stored data. The pipeline writes through `writer`; queries start at `query`."""
