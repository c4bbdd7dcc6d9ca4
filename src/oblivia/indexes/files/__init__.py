"""What all stores in a folder share: rebuilding beside them, searching their bytes, and the swap."""
