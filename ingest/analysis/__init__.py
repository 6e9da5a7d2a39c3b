"""Tabulating: from a `question` to its `result`. Start at `engine`."""
