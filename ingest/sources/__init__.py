"""Listing what an origin offers, as units. Start at `base.Source`."""
