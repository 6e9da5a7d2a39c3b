"""JSON as a table. Start at `document.open_json`."""
