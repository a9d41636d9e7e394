"""From a face to a template to a score."""
