"""Reading a paged JSON API as one file. Start at `transport`, then `walks`.

It needs both the HTTP transport and the JSON reader, so it sits above them, as a plug-in would.
"""
