"""What the page says and draws, checked without a browser."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np

import mien
from mien.errors import Refusal, ScanFault
from mien.face.difference import distances_mm


def test_every_kind_of_refusal_has_advice_of_its_own():
    advice = (Path(mien.__file__).parent / "service/page/advice.js").read_text()
    known = set(re.findall(r'^  "([^"]+)": \[|refusal === "([^"]+)"', advice, re.MULTILINE))
    assert {"".join(groups) for groups in known} >= {*Refusal, *ScanFault}


def test_no_expression_is_as_red_in_the_heat_map_as_any_stranger(faces):
    apart = {True: [], False: []}
    for a, b in combinations(faces, 2):
        apart[a.split("_")[0] == b.split("_")[0]].append(
            np.nanmean(distances_mm(faces[a], faces[b]).clip(max=3))
        )
    assert len(apart[True]) == 4 and max(apart[True]) < min(apart[False])
