"""The gate and the routes for a language model."""
