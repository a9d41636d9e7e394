// The desk: look at a scan, then identify, verify or enrol with it.

import { call, reporter, scoreInWords, sentence, subjectPath, upload } from "./api.js";
import { picker } from "./picker.js";
import { viewer } from "./viewer.js";

const section = document.querySelector("#desk");
const actions = section.querySelector("#actions");
const showScan = viewer(section.querySelector("canvas"));
const quality = reporter(section.querySelector("#quality"));
const answer = reporter(section.querySelector("#answer"));
let files = [];

picker(section.querySelector(".picker"), (chosen) => {
  files = chosen;
  actions.disabled = true;
  showScan();
  answer("");
  if (!files.length) return quality("Drop a scan here, or choose one.");
  quality("Looking for the face…", async (current) => {
    // Several scans are a burst. The first stands for it.
    const first = files.find((file) => !/\.json$/i.test(file.name));
    const seen = await call("POST", "inspect?preview=true", upload(files.filter((file) => file === first || /\.json$/i.test(file.name))));
    if (!current()) return;
    showScan(seen.preview.points);
    actions.disabled = !seen.usable;
    return seen.usable
      ? [`A usable face, marked in green. Quality ${Math.round(100 * seen.quality)}%.`, "good"]
      : [`Scan again. ${sentence(seen.reason)}`, "bad"];
  });
});

section.querySelector("#identify").addEventListener("submit", (event) => {
  event.preventDefault();
  answer("Searching…", async () => {
    const { subject, candidates, threshold } = await call("POST", "identify", upload(files));
    return subject === null
      ? ["Not recognised\nNobody who is enrolled matches this scan.", "bad"]
      : [`This is ${subject}\n${scoreInWords({ score: candidates[0].score, threshold })}`, "good"];
  });
});

section.querySelector("#person").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const { subject, consent, expires } = Object.fromEntries(new FormData(form));
  if (event.submitter.value === "verify") {
    return answer("Comparing…", async () => {
      const decision = await call("POST", `${subjectPath(subject)}/verify`, upload(files));
      return [`${decision.match ? "This is" : "No match for"} ${subject}\n${scoreInWords(decision)}`, decision.match ? "good" : "bad"];
    });
  }
  if (!consent.trim()) {
    form.elements.consent.focus();
    return answer("", () => ["Not enrolled\nFirst note how they gave consent.", "bad"]);
  }
  answer("Enrolling…", async () => {
    const person = await call("POST", `${subjectPath(subject)}/scans`, upload(files, { consent, expires })).catch((error) => {
      throw new Error(`Not enrolled\n${error.message}`);
    });
    form.reset();  // One person's consent must not carry over to the next.
    return [`Enrolled ${person.subject}\nScans held: ${person.scans}.`, "good"];
  });
});
