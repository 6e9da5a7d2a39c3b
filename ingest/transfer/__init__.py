"""Getting a file's bytes, with proof that they are whole. Start at `attempt.fetch`."""
