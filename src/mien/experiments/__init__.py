"""The sampling study, and tables that compare methods."""
