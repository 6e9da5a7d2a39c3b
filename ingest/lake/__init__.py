"""The stored data. Start at `writer`, through which the pipeline writes; `query` reads."""
