"""Finding the table on a page that was made for people, in a text or a sheet. Start at `header`.

The first rows show what each column holds (`sample`), and the other rules go by that. A row is a
list of trimmed texts. Its number is the one that the user sees, and `unit` is "line" or "row".
"""
