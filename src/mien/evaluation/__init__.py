"""Measuring a model on a dataset: protocols, metrics and the report."""
