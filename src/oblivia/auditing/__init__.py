"""Tests of whether a model has forgotten, from its outputs alone."""
