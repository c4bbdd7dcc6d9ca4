"""Censors for tables: the methods, the search among their settings, and the attackers."""
