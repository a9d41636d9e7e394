"""Generated, labelled scans: a morphable head, what people wear and hold, and sensors."""
