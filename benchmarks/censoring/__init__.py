"""Censoring attributes in tables, and text in pictures."""
