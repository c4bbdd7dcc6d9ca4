"""`--task recommendation`: two models that are made of who has which items."""
