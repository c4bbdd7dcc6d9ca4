"""Merkle trees, signatures, ledger entries and receipts. Their checks need no workspace."""
