"""One pass over a trial's scores that keeps all that the metrics need, in bounded memory."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from mien.arrays import Floats, Ints, Mask
from mien.evaluation.pairs import Pairs
from mien.evaluation.rates import REFUSED, Rates, Scores
from mien.jit import kernel
from mien.parallel import in_threads
from mien.progress import track

# Beyond this many pairs, impostor scores are counted in steps of 1/8,192 instead of kept.
_MOST_KEPT = 60_000_000
_STEPS_PER_POINT, _HIGHEST_STEPPED = 8192, 64
# Each person's impostor scores are also counted in coarse bins, for resampling people. Bin 0 is for refusals.
_BINS = 512
NO_SCORE = -2.0


@dataclass(frozen=True)
class Tally:
    """Per probe: `best_mate` and `best_other` scores (NO_SCORE if there is none),
    the `ranks` of its best mate among the references and its `person_ranks` among the people, and how many
    `false_matches` it had at the `threshold` among how many `strangers`. Per reference: whether it was
    `acquired`. Per genuine pair: `mates` (probe, reference) and `mate_scores`. Per person: `histograms` of
    the impostor pairs that they are in, and in how many of those they were `confused`."""

    pairs: Pairs
    threshold: float
    rates: Rates
    best_mate: Floats
    best_other: Floats
    ranks: Ints
    person_ranks: Ints
    false_matches: Ints
    strangers: Ints
    acquired: Mask
    mates: Ints
    mate_scores: Floats
    histograms: Ints
    confused: Ints

    def highest_impostors(self, count: int) -> list[tuple[int, int, float]]:
        """The probe, reference and score of so many impostor pairs, highest first."""
        pairs, found = self.pairs, list[tuple[int, int, float]]()
        # Each of them is in the row of one of the probes with the highest scores, of which it has up to two.
        probes = np.argsort(-self.best_other, kind="stable")[: 2 * count]
        for block in pairs.blocks():
            wanted = probes[(probes >= block.start) & (probes < block.stop)].tolist()
            scores = pairs.score(block) if wanted else np.empty(0, np.float32)
            for probe in wanted:
                row = scores[probe - block.start]
                others = np.flatnonzero(
                    (pairs.reference_people != pairs.probe_people[probe]) & (row > REFUSED)
                )
                others = others[others >= pairs.first_counted(probe)]
                found += [(probe, int(r), float(row[r])) for r in others[np.argsort(-row[others])[:count]]]
                found = sorted(found, key=lambda pair: -pair[2])[:count]
        return found


def bin_floors(pairs: Pairs) -> Floats:
    """The lowest score in each bin of the histograms."""
    return np.append(REFUSED, pairs.lowest + (np.arange(_BINS - 1) / _bins_per_root(pairs)) ** 2).astype(
        np.float32
    )


def _bins_per_root(pairs: Pairs) -> float:
    """The bins reach to a score of 40, or to a cosine of 1."""
    return 80.0 if pairs.lowest == 0 else 360.0


def tally(pairs: Pairs, threshold: float) -> Tally:
    probes, keep = len(pairs.probe_people), pairs.count <= _MOST_KEPT
    best, counts = np.empty((probes, 2), np.float32), np.empty((probes, 4), np.int64)
    histograms = np.zeros((pairs.people, _BINS), np.int64)
    stepped = np.zeros((_HIGHEST_STEPPED + 1) * _STEPS_PER_POINT + 1, np.int64)
    impostors, filled = np.empty(pairs.count if keep else 0, np.float32), 0
    mates, mate_scores = [], []
    acquired, confused = np.zeros(len(pairs.reference_people), bool), np.zeros(pairs.people, np.int64)

    def scan(rows: slice) -> tuple[slice, Floats, Ints, Floats, Ints]:
        scores, own = pairs.score(rows), pairs.probe_people[rows]
        first = rows.start if pairs.symmetric else -1
        _rank(scores, own, pairs.reference_people, first, threshold, best[rows], counts[rows])
        return (
            rows,
            scores,
            *_sort_out(scores, own, pairs.reference_people, first, pairs.lowest, _bins_per_root(pairs)),
        )

    blocks = pairs.blocks()
    with threadpool_limits(1):
        for rows, scores, places, strangers, bins in track(in_threads(scan, blocks), "scoring", len(blocks)):
            _count(bins, pairs.probe_people[rows], pairs.reference_people, histograms)
            acquired |= scores.max(axis=0) > REFUSED
            hit = np.flatnonzero(counts[rows, 2])
            false = (scores[hit] >= threshold) & (bins[hit] >= 0)
            np.add.at(confused, pairs.probe_people[rows][hit], false.sum(axis=1))
            np.add.at(confused, pairs.reference_people, false.sum(axis=0))
            mates.append(places + np.array([rows.start, 0]))
            mate_scores.append(scores[places[:, 0], places[:, 1]])
            if keep:
                impostors[filled : filled + len(strangers)], filled = strangers, filled + len(strangers)
            else:
                steps = (np.minimum(strangers, _HIGHEST_STEPPED) - REFUSED) * _STEPS_PER_POINT
                stepped += np.bincount(steps.astype(np.int32), minlength=len(stepped))
    impostors[:filled].sort()
    used = np.flatnonzero(stepped)
    impostor = (
        Scores(impostors[:filled])
        if keep
        else Scores((used / _STEPS_PER_POINT + REFUSED).astype("f4"), stepped[used])
    )
    genuine = np.concatenate(mate_scores)
    return Tally(
        pairs,
        threshold,
        Rates(Scores(np.sort(genuine)), impostor),
        best[:, 0],
        best[:, 1],
        counts[:, 0],
        counts[:, 1],
        counts[:, 2],
        counts[:, 3],
        acquired,
        np.concatenate(mates),
        genuine,
        histograms,
        confused,
    )


@kernel
def _rank(
    scores: Floats, own: Ints, people: Ints, first: int, threshold: float, best: Floats, counts: Ints
) -> None:
    """Fill in each probe's row of `best` and `counts`. If `first` is not -1, row 0 is that reference too.

    A tie goes against the probe.
    """
    for row in range(len(scores)):
        itself = first + row if first >= 0 else -1
        mate = other = NO_SCORE
        false_matches = strangers = 0
        for column in range(len(people)):
            score = scores[row, column]
            if people[column] != own[row]:
                strangers += 1
                false_matches += score >= threshold
                other = max(other, score)
            elif column != itself:
                mate = max(mate, score)
        rank, person_rank, last = 1, 1, -1
        if other >= mate:
            for column in range(len(people)):
                if scores[row, column] >= mate and people[column] != own[row]:
                    rank += 1
                    person_rank += people[column] != last
                    last = people[column]
        best[row, 0], best[row, 1] = mate, other
        counts[row, 0], counts[row, 1], counts[row, 2], counts[row, 3] = (
            rank,
            person_rank,
            false_matches,
            strangers,
        )


@kernel
def _sort_out(
    scores: Floats, own: Ints, people: Ints, first: int, lowest: float, bins_per_root: float
) -> tuple[Ints, Floats, Ints]:
    """The genuine pairs' (row, column), the impostor scores, and each impostor pair's bin (-1 for others)."""
    places, strangers = np.empty((scores.size, 2), np.int32), np.empty(scores.size, np.float32)
    bins = np.full(scores.shape, -1, np.int16)
    mates = others = 0
    for row in range(len(scores)):
        for column in range(first + row + 1 if first >= 0 else 0, len(people)):
            score = scores[row, column]
            if people[column] == own[row]:
                places[mates, 0], places[mates, 1] = row, column
                mates += 1
            else:
                strangers[others] = score
                others += 1
                bins[row, column] = (
                    0
                    if score <= REFUSED
                    else min(1 + int(np.sqrt(max(score - lowest, 0)) * bins_per_root), _BINS - 1)
                )
    return places[:mates].copy(), strangers[:others], bins


@kernel
def _count(bins: Ints, own: Ints, people: Ints, histograms: Ints) -> None:
    """Count each pair for both of its people. Tiles keep the histograms that are in use in the cache."""
    for start in range(0, len(people), 64):
        for row in range(len(own)):
            for column in range(start, min(start + 64, len(people))):
                if bins[row, column] >= 0:
                    histograms[own[row], bins[row, column]] += 1
                    histograms[people[column], bins[row, column]] += 1
