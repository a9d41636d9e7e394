// Two scans side by side.

import { call, reporter, scoreInWords, upload } from "./api.js";
import { picker } from "./picker.js";

const section = document.querySelector("#compare");
const faces = section.querySelector(".faces");
const answer = reporter(section.querySelector(".verdict"));
const chosen = [[], []];

section.querySelectorAll(".picker").forEach((element, side) => picker(element, (files) => {
  chosen[side] = files;
  faces.hidden = true;
  if (chosen.some((each) => !each.length)) return answer("Choose two scans.");
  answer("Comparing…", async (current) => {
    const cameras = await Promise.all(chosen.flat().filter((file) => /\.json$/i.test(file.name)).map((file) => file.text()));
    if (new Set(cameras).size > 1) throw new Error("Two depth images must come from one camera.");
    const decision = await call("POST", "compare?preview=true", upload(chosen.flat()));
    if (!current()) return;
    for (const image of faces.querySelectorAll("img")) image.src = decision.preview[image.dataset.preview];
    faces.hidden = false;
    return [`${decision.match ? "The same person" : "No match"}\n${scoreInWords(decision)}`, decision.match ? "good" : "bad"];
  });
}));
