"""Column types: inferring them, and building Arrow arrays. Start at `schema_builder`."""
