"""What ships in the package: the default model, and generated example scans."""

from pathlib import Path

DEFAULT_MODEL = Path(__file__).parent / "default.mien"
EXAMPLES = Path(__file__).parent / "examples"
VISITS = Path(__file__).parent / "visits"  # The frames of one person's enrolment, and of a visit.
