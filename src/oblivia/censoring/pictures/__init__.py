"""Censors for pictures, learned from a marked and a clean set that need not be paired."""
