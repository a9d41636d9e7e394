"""Checking that each scan of a collection is filed under the right person."""
