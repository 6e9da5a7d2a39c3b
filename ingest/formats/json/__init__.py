"""JSON as a table. Start at `reader.JsonReader`."""
