"""A collection of a persistent Chroma store."""
