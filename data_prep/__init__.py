"""Readers, checks, and the steps from records to training columns."""
