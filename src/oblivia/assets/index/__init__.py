"""A vector index as an asset. The store stays the user's, and the workspace keeps none of its rows."""
