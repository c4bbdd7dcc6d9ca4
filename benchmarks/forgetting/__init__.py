"""How close each forgetting method comes to a retrain, and at what cost."""
