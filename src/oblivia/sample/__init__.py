"""The made-up shop on which the manual's examples run."""
