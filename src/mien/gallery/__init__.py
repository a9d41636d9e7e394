"""Enrolled people: their store, the search index, and upkeep."""
