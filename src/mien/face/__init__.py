"""From a scan to the face in it: finding, aligning and judging."""
