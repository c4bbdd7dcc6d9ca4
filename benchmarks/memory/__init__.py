"""How peak memory grows with the rows."""
