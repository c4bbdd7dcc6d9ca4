"""The audit, on models whose true forgetting rate is known from retraining."""
