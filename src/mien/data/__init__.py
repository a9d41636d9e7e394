"""What ships in the package: models, and generated example scans."""

from pathlib import Path

DEFAULT_MODEL = Path(__file__).parent / "default.mien"
# The published methods. Their files leave out the face finder, which is the default model's.
PUBLISHED_MODELS = {name: DEFAULT_MODEL.with_name(f"{name}.zip") for name in ("mesh-gcn", "pointnet")}
EXAMPLES = Path(__file__).parent / "examples"
VISITS = Path(__file__).parent / "visits"  # The frames of one person's enrolment, and of a visit.
# Every model with a restored relief depends on these values, so they can never change.
RELIEF_COMPONENTS = Path(__file__).parent / "reliefs.npz"
