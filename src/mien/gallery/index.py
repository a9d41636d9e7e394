"""The search index: every person's template at 8 bits a value, for drawing up a shortlist."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from mien.arrays import Floats, Ints
from mien.gallery.records import Record
from mien.jit import kernel
from mien.model.encoder import Stack, inflated
from mien.model.model import Model
from mien.model.sites import sampled, without_copies
from mien.model.template import Template

BLOCK_PEOPLE = 256
# An entry is a float32 inflation (0 for nobody), a float32 quality, and then the vector's bytes.
_HEADER_BYTES = 8
# Quality reorders only near neighbours, so it is applied to about this many of the best cosines.
_NEAREST = 4096
_PEOPLE_AT_ONCE = 4096  # Bounds the memory that a Siamese head's search takes.
_MOST_MET = 4096
_NO_VECTORS = np.zeros((0, 0), np.float32)


class Entrant(NamedTuple):
    """A person as a search uses them: with their scans combined, and what the cohort says of their site."""

    person: Record
    template: Template
    table: Floats


def entry(template: Template) -> bytes:
    scale = abs(template.vector).max() / 127
    return (
        np.array([template.inflation, template.quality], "<f4").tobytes()
        + np.rint(template.vector / scale).astype("i1").tobytes()
    )


class Index:
    """Row i is the person with id i. Reading while a block is replaced can only upset a shortlist.

    `view` is the `Rows.view` that it was last brought up to date with, and `revisions` are its blocks'.
    """

    def __init__(self) -> None:
        self.view: Hashable = None
        self.revisions: dict[int, int] = {}
        self.people = 0
        self._store: Ints = np.zeros((0, _HEADER_BYTES), np.int8)
        self._entries: Ints = self._store
        self._stored_scales: Floats = np.zeros(0, np.float32)  # Each brings an entry's codes to unit length.
        self._scales: Floats = self._stored_scales  # The same, but 0 for those who have expired.
        self._cohort: tuple[Floats, Stack] | None = None
        self._met: tuple[Hashable, dict[int, Entrant]] = None, {}

    def met(self, view: Hashable) -> dict[int, Entrant]:
        """The people whom searches have read in this view of the gallery, by id. Any change forgets them."""
        met = self._met
        if met[0] != view or len(met[1]) > _MOST_MET:
            self._met = met = view, {}
        return met[1]

    def put(self, number: int, revision: int, block: bytes) -> None:
        """Store a block. Searches find new people in it once `show` has been called."""
        entries = np.frombuffer(block, np.int8).reshape(BLOCK_PEOPLE, -1)
        start, end = number * BLOCK_PEOPLE, (number + 1) * BLOCK_PEOPLE
        if end > len(self._store):
            grown = np.zeros((end + end // 4, entries.shape[1]), np.int8)
            if len(self._entries):
                grown[: len(self._entries)] = self._entries
            self._store = grown
            self._stored_scales = np.pad(self._stored_scales, (0, len(grown) - len(self._stored_scales)))
        # Rounding changes a vector's length a little, which would outweigh the differences between the
        # vectors of an encoder that keeps them close together.
        codes = entries[:, _HEADER_BYTES:].astype(np.float32)
        lengths = np.sqrt(np.einsum("pk,pk->p", codes, codes))
        self._store[start:end] = entries
        self._stored_scales[start:end] = (lengths > 0) / np.maximum(lengths, 1)
        self._entries, self.revisions[number] = self._store[: max(end, len(self._entries))], revision

    def show(self, view: Hashable, expired: Sequence[int]) -> None:
        """Let searches see what has been put, apart from the `expired` people."""
        scales = self._stored_scales[: len(self._entries)].copy()
        scales[[id_ for id_ in expired if id_ < len(scales)]] = 0
        self._scales, self.people, self.view = scales, int(np.count_nonzero(scales)), view

    def cohort(self) -> Stack:
        """The people whose likeness to a probe shows what its site shares."""
        known, scales = self._cohort, self._scales
        if known is None or known[0] is not scales:
            ids = np.flatnonzero(scales)
            self._cohort = known = scales, without_copies(self._stack(ids[sampled(len(ids))]))
        return known[1]

    def shortlist(self, probe: Stack, model: Model, count: int) -> list[int]:
        """The ids of about the `count` people who score best against a stack of one."""
        scales = self._scales
        entries = self._entries[: len(scales)]
        if not self.people:
            return []
        if model.encoder.by_cosine:
            ids, cosines = _nearest(entries, scales, probe.vectors[0], max(_NEAREST, 4 * count))
            alike = inflated(cosines[None], probe, found := self._stack(ids, with_vectors=False))
        else:
            ids = np.flatnonzero(scales)
            pages = np.split(ids, range(_PEOPLE_AT_ONCE, len(ids), _PEOPLE_AT_ONCE))
            alike = np.hstack([model.encoder.similarities(probe, self._stack(page)) for page in pages])
            found = self._stack(ids, with_vectors=False)
        deviates = model.calibrated(alike, probe, found)[0]
        best: list[int] = (
            ids[np.argpartition(deviates, -count)[-count:]] if len(ids) > count else ids
        ).tolist()
        return best

    def _stack(self, ids: Ints, with_vectors: bool = True) -> Stack:
        inflations, qualities = self._entries[ids, :_HEADER_BYTES].view("<f4").T
        vectors = (
            self._entries[ids, _HEADER_BYTES:] * self._scales[ids, None] if with_vectors else _NO_VECTORS
        )
        return Stack(vectors, qualities, inflations)


def _nearest(entries: Ints, scales: Floats, vector: Floats, wanted: int) -> tuple[Ints, Floats]:
    """The ids of about the `wanted` nearest people, or of everyone, and their cosines."""
    cosines = _cosines(entries, scales, np.ascontiguousarray(vector))
    floor = -1.5
    if len(cosines) > 4 * wanted:
        floor = max(floor, np.partition(cosines[:: wanted // 256 | 1], -256)[-256])
    ids = np.flatnonzero(cosines >= floor)
    return ids, cosines[ids]


def people_in(block: bytes) -> int:
    size = len(block) // BLOCK_PEOPLE
    return sum(any(block[place * size : (place + 1) * size]) for place in range(BLOCK_PEOPLE))


@kernel
def _cosines(entries: Ints, scales: Floats, query: Floats) -> Floats:
    """-2 where there is nobody."""
    cosines = np.empty(len(entries), np.float32)
    for i in range(len(entries)):
        total = np.float32(0)
        for k in range(len(query)):
            total += np.float32(entries[i, k + _HEADER_BYTES]) * query[k]
        cosines[i] = total * scales[i] if scales[i] else -2
    return cosines


def holds(block: bytes, id_: int, wanted: bytes, any_inflation: bool) -> bool:
    """Whether a block has the entry, to within the rounding by which two machines can differ. The index of
    a gallery that has yet to be checked again may have `any_inflation`."""
    stored = block[id_ % BLOCK_PEOPLE * len(wanted) :][: len(wanted)]
    if len(stored) != len(wanted):
        return False
    headers = [np.frombuffer(data[4 * any_inflation : _HEADER_BYTES], "<f4") for data in (stored, wanted)]
    codes = [np.frombuffer(data[_HEADER_BYTES:], np.int8).astype(int) for data in (stored, wanted)]
    return np.allclose(headers[0], headers[1], rtol=1e-4) and bool(abs(codes[0] - codes[1]).max() <= 1)
