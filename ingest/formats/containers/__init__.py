"""Formats that wrap other files: compression, and archives of named members."""
