"""The workspace with its default model, on the Diabetes table."""
