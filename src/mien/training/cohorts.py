"""Calibrating on generated cohorts of look-alikes."""

from mien.model.calibration import Compare, Group, calibrate, supported_fmr
from mien.model.encoder import cosines
from mien.model.scale import Calibration

# Thousands of centred people give the scale of strangers who share nothing. It is widened by this factor,
# which leaves room for real sites. In return, a gallery that shows itself to be as easy needs no further
# margin.
_WIDENING, _MARGIN = 1.05, 0.03
_MEASURED_FMR = 1e-3  # Cohorts that cannot measure this rate keep the usual margin.


def site_free_calibration(
    cohorts: list[Group], compare: Compare = cosines, widening: float = _WIDENING
) -> Calibration:
    """The scale of `cohorts` from which what each one shares has been taken out. Scores add what a site's
    people share by themselves."""
    plain = calibrate(cohorts, compare)
    if supported_fmr(cohorts) > _MEASURED_FMR:
        return plain
    tails = tuple((slope / widening, intercept / widening) for slope, intercept in plain.tails)
    return plain.model_copy(update={"tails": tails, "margin": _MARGIN})
