"""The report for a privacy officer: one HTML page, and the register as CSV. Neither names anybody."""
