"""What every other package needs: errors, records, hashes, atomic writes, progress and workers."""
