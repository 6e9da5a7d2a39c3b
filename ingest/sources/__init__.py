"""Listing what an origin offers, as units. Start at `base.Source`; `registry` has the table."""
