"""The tables of an archive or a workbook that are no rows of its dataset. Start at `choice`."""
