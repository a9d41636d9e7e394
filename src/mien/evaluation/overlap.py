"""Which of a dataset's people a model has met."""

from collections.abc import Mapping, Sequence
from typing import Any

from mien.datasets.sample import Sample
from mien.model.provenance import Use, files_met


def people_met(history: Mapping[str, Any], use: Use, samples: Sequence[Sample]) -> set[str]:
    """The people of whom the model was trained or calibrated on any of these files."""
    met = files_met(history, use, (sample.path for sample in samples))
    return {sample.subject for sample in samples if sample.path in met}
