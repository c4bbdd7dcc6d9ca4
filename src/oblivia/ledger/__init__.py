"""Merkle trees, signatures, ledger entries and receipts. The checks here take bytes and keys, never a workspace."""
