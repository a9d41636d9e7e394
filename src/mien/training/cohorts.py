"""Calibrating on generated cohorts of look-alikes."""

import numpy as np

from mien.model.calibration import Compare, Group, calibrate, supported_fmr
from mien.model.encoder import Stack, cosines
from mien.model.scale import Calibration

# Thousands of centred people give the scale of strangers who share nothing. It is widened by this factor,
# which leaves room for real sites. In return, a gallery that shows itself to be as easy needs no further
# margin.
_WIDENING, _MARGIN = 1.05, 0.03
_MEASURED_FMR = 1e-3  # Cohorts that cannot measure this rate keep the usual margin.


def site_free_calibration(cohorts: list[Group], compare: Compare = cosines) -> Calibration:
    """The scale of strangers who share nothing. Scores add what a site's do share."""
    plain = calibrate([cohort._replace(stack=_centred(cohort.stack)) for cohort in cohorts], compare)
    if supported_fmr(cohorts) > _MEASURED_FMR:
        return plain
    tails = tuple((slope / _WIDENING, intercept / _WIDENING) for slope, intercept in plain.tails)
    return plain.model_copy(update={"tails": tails, "margin": _MARGIN})


def _centred(stack: Stack) -> Stack:
    """Without what a cohort shares, which scores allow for by themselves, and with no inflation to count
    on."""
    vectors = stack.vectors - stack.vectors.mean(axis=0)
    return Stack(
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True),
        stack.qualities,
        np.ones_like(stack.qualities),
    )
