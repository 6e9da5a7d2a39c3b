"""The decoded table: labels, dates and ages beside DATASUS's codes. Start at `table`.

`catalogue.toml` says which rule and code table serve each column, for each group and era.
`code_tables` reads the mirrored tables, `labels` chooses among them, and `values` has the rules
for dates and ages. Nothing here changes what the lake stores.
"""
