"""Dishonest providers, simulated on local data, and the verifiers that they are tried against."""
