"""Searching each model's settings on validation data."""
