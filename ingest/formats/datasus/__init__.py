"""DATASUS's code tables and reference tables, compiled to plain tables. Start at `formats`.

`kit` compiles a TabWin kit, whose files `definition` and `cnv` read. `references` makes the
tables of municipalities, ICD-10 and population.
"""
