"""False matches among strangers who share something, in `compare` and in galleries of several sizes.

    python benchmarks/sites.py DATA [--model MODEL] [PART ...]

DATA holds ict-facekit/, makehuman/ and real-scans/. Nothing was trained or calibrated on the last two.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from flaws import KNOWN, UNSEEN

import mien
from mien.model.template import combine
from mien.parallel import in_processes
from mien.synthesis.morphable import load_morphable
from mien.synthesis.people import Population
from mien.synthesis.seeds import Purpose, stream
from mien.synthesis.sensors import Scanner
from mien.synthesis.sittings import FACE_WINDOW_MM, Sitting

THRESHOLD = 4.0
STRANGERS_EACH = 200  # Who try each gallery.
PEOPLE, SIZES, PAIRS_WANTED = 400, (1, 3, 10, 300), 60_000


def embedded(model, scan):
    """A template, or the kind of refusal."""
    try:
        return model.embed(scan)
    except mien.NoFaceError as refusal:
        return refusal.kind.value


def usable(results):
    return [result for result in results if isinstance(result, mien.Template)]


def refusals(results):
    return dict(Counter(result for result in results if isinstance(result, str)))


def in_galleries(model, templates, size, others=()):
    """False matches and pairs, where `size` of these people are enrolled, with `others`, and the rest try."""
    stack, rng, matches, pairs = model.stack([*templates, *others]), np.random.default_rng(0), 0, 0
    while pairs < PAIRS_WANTED:
        enrolled, strangers = np.split(rng.permutation(len(templates))[: size + STRANGERS_EACH], [size])
        cohort = stack.take(np.append(enrolled, np.arange(len(templates), len(stack.vectors))))
        scores = model.site_scores(stack.take(strangers), stack.take(enrolled), cohort)
        matches, pairs = matches + (scores >= THRESHOLD).sum(), pairs + scores.size
    return matches, pairs


def strangers(model, label, results, others):
    """Each person has one result. Galleries are drawn again and again, so their pairs repeat."""
    kept, cells = usable(results), []
    if len(kept) > 1:
        alone = model.scores(kept, kept)[np.triu_indices(len(kept), 1)]
        cells.append(f"compare {(alone >= THRESHOLD).sum()}/{len(alone):,}")
        cases = [(f"{size}", size, ()) for size in SIZES] + [
            (f"{size}+300", size, others) for size in (1, 10, 100)
        ]
        for name, size, rest in cases:
            if len(kept) > size + 10:
                cells.append("{}: {}/{:,}".format(name, *in_galleries(model, kept, size, rest)))
    print(
        f"{label}: {len(kept)} of {len(results)} accepted {refusals(results)}; {', '.join(cells)}", flush=True
    )


@dataclass(frozen=True)
class Generated:
    population: Population
    model: mien.Model
    flaw: str | None = None

    def __call__(self, number):
        head, flaws = self.population.head, KNOWN | UNSEEN
        person, rng = (
            self.population.draw(stream(Purpose.BENCHMARK, 4, number)),
            stream(Purpose.BENCHMARK, 4, number, 1),
        )
        if self.flaw:
            return embedded(self.model, flaws[self.flaw](head, person, rng))
        return embedded(
            self.model, Sitting(Scanner.draw(rng)).capture(head, person, rng, FACE_WINDOW_MM).scan
        )


def flawed(model, population, clean, names):
    for name in names:
        results = list(in_processes(Generated(population, model, name), range(PEOPLE)))
        strangers(model, name, results, usable(clean[PEOPLE:]))
        own = [pair for pair in zip(clean, results, strict=False) if len(usable(pair)) == 2]
        print(f"  accepted, and missed by compare: {sum(not model.compare(*pair) for pair in own)}")


def makehuman_heads(data, count, ages):
    """Heads with random ancestry, sex and sliders. `ages` are the weights of child, young and old."""
    with np.load(data / "makehuman/makehuman_head.npz") as kit:
        mean, triangles, macro, sliders, names = (
            kit[n] for n in ("mean", "triangles", "macro", "sliders", "slider_names")
        )
    macro, sliders, rng = macro.astype("f4"), sliders.astype("f4"), np.random.default_rng(13)
    # Sliders for the whole head and for asymmetry reach far beyond real faces.
    reach = np.where([name.startswith(("asym", "head-", "nose-trans-out")) for name in names], 0.14, 0.35)
    for _ in range(count):
        sex, settings = rng.beta(0.3, 0.3), rng.normal(0, reach).clip(-1, 1)
        weights = np.multiply.outer(np.multiply.outer(rng.dirichlet([0.4] * 3), [sex, 1 - sex]), ages(rng))
        sides = np.stack([-settings, settings], axis=1).clip(min=0)
        offsets = np.tensordot(weights.astype("f4"), macro, 3) + np.tensordot(sides.astype("f4"), sliders, 2)
        yield mien.Scan(mean + offsets, triangles, units="mm")


AGES = {
    "adults": lambda rng: [0, young := rng.uniform(0.2, 1), 1 - young],
    "old people": lambda rng: [0, 0, 1],
    "children": lambda rng: [1, 0, 0],
}


def makehuman(model, data, others):
    for name, ages in AGES.items():
        strangers(
            model,
            f"MakeHuman {name}",
            [embedded(model, s) for s in makehuman_heads(data, PEOPLE, ages)],
            others,
        )


def time_of_flight(model, data, others):
    """Six real people, in six expressions of nine poses. A burst is one expression."""
    people = sorted((data / "real-scans/time-of-flight").glob("p*"))
    scans = [
        [[mien.read_scan(f) for f in sorted(p.glob(f"expression{e}_*.png"))] for e in range(6)]
        for p in people
    ]
    frames = [[[embedded(model, scan) for scan in burst] for burst in own] for own in scans]
    bursts = [[[embedded(model, burst)] for burst in own] for own in scans]
    real_people(model, frames, bursts, others)


def real_people(model, frames, bursts, others):
    enrolled, everyone = [combine(usable(own[2])) for own in frames], range(len(frames))
    for label, results in (("frames", frames), ("bursts", bursts)):
        flat = [[result for expression in own for result in expression] for own in results]
        alone = np.concatenate([model.scores(usable(a), usable(b)).ravel() for a, b in combinations(flat, 2)])
        probes = [[r for e, expression in enumerate(own) if e != 2 for r in expression] for own in results]
        print(
            f"time of flight, {sum(map(len, flat))} {label}: refused",
            refusals(r for own in flat for r in own),
        )
        print(f"  compare: {(alone >= THRESHOLD).sum()}/{len(alone):,} false, highest {alone.max():.1f}")
        for size, rest in ((1, ()), (3, ()), (6, ()), (1, others), (6, others)):
            wrong, missed = [], []
            for members in combinations(everyone, size):
                references = [enrolled[member] for member in members]
                stacks = model.stack(references), model.stack([*references, *rest])
                for person in everyone:
                    own = np.array(members) == person
                    wrong.append(
                        model.site_scores(model.stack(usable(flat[person])), *stacks)[:, ~own].ravel()
                    )
                    if own.any():
                        found = (
                            model.site_scores(model.stack(usable(probes[person])), *stacks)[:, own]
                            >= THRESHOLD
                        )
                        missed.append(1 - found.sum() / len(probes[person]))
            wrong = np.concatenate(wrong)
            print(
                f"  {size} enrolled, with {len(rest)} generated: {(wrong >= THRESHOLD).sum()} "
                f"false matches in {len(wrong):,}, highest {wrong.max():.1f}; missed {np.mean(missed):.1%}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="time-of-flight, makehuman, known, unseen")
    parser.add_argument("--model")
    arguments = parser.parse_intermixed_args()
    model, data = mien.load_model(arguments.model), arguments.data
    population = Population(load_morphable(data / "ict-facekit/ict_facekit.npz"))
    clean = list(in_processes(Generated(population, model), range(PEOPLE + 300)))
    parts = {
        "time-of-flight": lambda: time_of_flight(model, data, usable(clean[PEOPLE:])),
        "makehuman": lambda: makehuman(model, data, usable(clean[PEOPLE:])),
        "known": lambda: flawed(model, population, clean, KNOWN),
        "unseen": lambda: flawed(model, population, clean, UNSEEN),
    }
    for part in arguments.parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()
