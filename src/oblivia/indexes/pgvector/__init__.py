"""A table with pgvector's columns, on a server whose files we cannot read."""
