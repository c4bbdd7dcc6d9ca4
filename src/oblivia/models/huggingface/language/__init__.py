"""`--task language` in a workspace."""
