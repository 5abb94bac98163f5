"""Recipes, optimizer groups, the cache of states, calibration and checkpoints."""
