"""/explore and /rows: an analyst's question, from its address to its answer. Start at `routes`."""
