"""A table of a LanceDB folder."""
