"""Published methods to compare with. Each spends the same effort as ours, with the recipe's optimiser."""
