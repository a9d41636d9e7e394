"""The default recipe, and the face finder that every recipe shares."""
