"""Training the face finder, which every recipe shares."""
