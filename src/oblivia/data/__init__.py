"""Readers, writers and preprocessing. Import from the modules."""
