"""`mien fuse`: two models into one."""

from mien.errors import ModelError
from mien.model.fusion import FusedEncoder, Part
from mien.model.model import Model


def fuse_models(first: Model, second: Model, rule: str) -> Model:
    """The fused model has met everyone that either had."""
    if first.finder.members() != second.finder.members():
        raise ModelError("the two models have different face finders, so they cannot share one face")
    if first.fingerprint == second.fingerprint:
        raise ModelError("the two models are the same")
    one, other = (Part(model.encoder, model.calibration) for model in (first, second))
    encoder = FusedEncoder(rule, (one, other))
    history = {
        name: sorted({*first.history.get(name, ()), *second.history.get(name, ())})
        for name in ("trained_marks", "calibrated_marks")
    }
    parts = [{n: v for n, v in model.history.items() if n not in history} for model in (first, second)]
    return Model(first.finder, encoder, encoder.cautious_calibration(), {**history, "parts": parts})
