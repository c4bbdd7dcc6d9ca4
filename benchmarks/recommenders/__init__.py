"""`ease` and `itemknn`."""
