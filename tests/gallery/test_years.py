"""A gallery's years in a few seconds: random changes under a live reader, against a plain dictionary.

MIEN_TEST_STEPS sets the length of the run, and MIEN_TEST_SEED its seed.
"""

import copy
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mien
from mien.model.template import EncodedFace

STEPS, SEED = int(os.environ.get("MIEN_TEST_STEPS", 100)), int(os.environ.get("MIEN_TEST_SEED", 0))
FACES = ("person1", "person2", "person3", "person4", "stranger")


class Years:
    """Each step changes the gallery and the dictionary alike.

    `people` holds, by the step that enrolled them, each person's face, their set of scan ids, and each term
    as the step that set it and its value. `gone` holds the people and scans that were removed.
    """

    def __init__(self, gallery, faces, clock, dumps, folder):
        self.gallery, self.faces, self.clock, self.dumps, self.folder = gallery, faces, clock, dumps, folder
        self.chance, self.step = random.Random(SEED), 0
        self.people, self.gone, self.exports, self.dumped = {}, set(), [], []
        self.restoring = threading.Lock()

    def has_expired(self, person):
        expires = person["expires"][1]
        return expires is not None and expires.timestamp() <= self.clock()

    def current(self):
        return {person["name"][1]: person for person in self.people.values() if not self.has_expired(person)}

    def terms(self):
        expires = self.chance.choice([None, self.clock.in_days(self.chance.randrange(1, 4) - 0.5)])
        return {
            "name": f"name {self.step}",
            "consent": self.chance.choice([None, f"form {self.step}"]),
            "expires": expires,
        }

    def enrol(self, _):
        terms, face = self.terms(), self.chance.choice(FACES)
        self.gallery.enroll(scans=self.faces[face], allow_duplicate=True, **terms)
        scans = {scan.id for scan in self.gallery.scans(terms["name"])}
        self.people[self.step] = {"face": face, "scans": scans} | {
            k: (self.step, v) for k, v in terms.items()
        }

    def add_scan(self, person):
        self.gallery.enroll(name := person["name"][1], self.faces[person["face"]], allow_duplicate=True)
        person["scans"].add(self.gallery.scans(name)[-1].id)

    def remove_scan(self, person):
        if len(person["scans"]) > 1:
            scan = self.chance.choice(self.gallery.scans(person["name"][1])).id
            self.gallery.remove_scan(person["name"][1], scan)
            person["scans"].remove(scan)
            self.gone.add(scan)

    def edit(self, person):
        term, value = self.chance.choice(list(self.terms().items()))
        self.gallery.edit(person["name"][1], **{term: value})
        if value != person[term][1]:
            person[term] = self.step, value

    def remove(self, person):
        self.gallery.remove(person["name"][1])
        self.erase(lambda other: other is person)

    def erase(self, is_meant):
        self.gone |= {key for key, person in self.people.items() if is_meant(person)}
        self.people = {key: person for key, person in self.people.items() if not is_meant(person)}

    def wait_a_day(self, _):
        """Every third day is purged, so no erasure falls due by itself at a moment that cannot be told."""
        self.clock.ahead_days += 1
        if self.clock.ahead_days % 3 == 0:
            self.purge()

    def purge(self):
        self.gallery.purge()
        self.erase(self.has_expired)

    def export(self, _):
        self.gallery.export(file := self.folder / f"{self.step}.export")
        self.exports.append((file, *copy.deepcopy((self.people, self.gone))))

    def import_(self, _):
        file, people, gone = copy.deepcopy(self.chance.choice(self.exports))
        with mien.Gallery(file) as backup:
            self.gallery.import_from(backup, allow_duplicate=True)
        for key, theirs in people.items():
            if ours := self.people.get(key):
                ours["scans"] = (ours["scans"] | theirs["scans"]) - self.gone - gone or ours["scans"]
                for term in ("name", "consent", "expires"):
                    ours[term] = max(ours[term], theirs[term], key=lambda pair: pair[0])
            elif key not in self.gone and not self.has_expired(theirs) and theirs["scans"] - self.gone:
                self.people[key] = {**theirs, "scans": theirs["scans"] - self.gone}
        self.gone |= gone

    def dump(self, _):
        self.purge()
        self.dumps.save(file := self.folder / f"{self.step}.dump")
        self.dumped.append((file, *copy.deepcopy((self.people, self.gone))))

    def restore(self, _):
        file, self.people, self.gone = copy.deepcopy(self.chance.choice(self.dumped))
        with self.restoring:
            self.dumps.restore(file)
        self.enrol(None)  # The reader has not looked in between.

    def take_a_step(self):
        weights = {
            self.enrol: 5,
            self.wait_a_day: 2,
            self.export: 2,
            self.import_: 3,
            self.dump: 1,
            self.restore: 1,
        }
        person = self.chance.choice([*self.current().values()] or [None])
        if person:
            weights |= {self.add_scan: 3, self.remove_scan: 2, self.edit: 5, self.remove: 3}
        self.step += 1
        (action,) = self.chance.choices(list(weights), list(weights.values()))
        action(person)
        return action.__name__

    def compare(self, reader):
        wanted = self.current()
        assert {a.subject: (a.scans, a.consent, a.expires) for a in reader.subjects()} == {
            name: (len(person["scans"]), person["consent"][1], person["expires"][1])
            for name, person in wanted.items()
        }
        face = self.chance.choice(FACES)
        found = reader.identify(self.faces[face].template, candidates=1000)
        alike = {name for name, person in wanted.items() if person["face"] == face}
        assert {c.subject for c in found.candidates} == wanted.keys()
        assert {c.subject for c in found.candidates[: len(alike)]} == alike
        assert found.subject in (alike or {None})


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_gallery_is_as_a_dictionary(location, faces, model, clock, dumps, tmp_path):
    encoded = {name: EncodedFace(faces[name], model.embed(faces[name])) for name in FACES}
    stopping = threading.Event()

    def keep_deciding():
        decisions = 0
        while not stopping.wait(0.02):
            with years.restoring:
                decisions += bool(door.identify(encoded["person1"].template).threshold)
        return decisions

    with mien.Gallery(location) as gallery, mien.Gallery(location) as reader, mien.Gallery(location) as door:
        years = Years(gallery, encoded, clock, dumps, tmp_path)
        years.export(None), years.dump(None)
        with ThreadPoolExecutor(1) as pool:
            deciding, taken = pool.submit(keep_deciding), set()
            try:
                for _ in range(STEPS):
                    taken.add(years.take_a_step())
                    years.compare(reader)
            finally:
                stopping.set()
        assert deciding.result() > 0
        assert (len(taken), gallery.check()) == (10, [])
