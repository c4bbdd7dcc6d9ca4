"""Remove people from trained models, and show the evidence."""

__version__ = "0.1.0"
