// The desk: look at a scan, then identify, verify or enrol with it.

import { call, subjectPath, upload } from "./api.js";
import { whenGone } from "./changes.js";
import { onSubmit } from "./dom.js";
import { enrolmentForm } from "./enrolments.js";
import { failure, Outlet } from "./outlet.js";
import { Picker } from "./picker.js";
import { viewer } from "./viewer.js";
import { scoreInWords } from "./words.js";

const section = document.querySelector("#desk");
const [actions, identify, verify, enrol] = ["#actions", "#identify", "#verify", "#enrol"].map((id) => section.querySelector(id));
const showScan = viewer(section.querySelector("canvas"));
const quality = new Outlet(section.querySelector("#quality"));
const answer = new Outlet(section.querySelector("#answer"));
const picker = new Picker(section.querySelector(".picker"), examine);
let usableFrames = [];

// All that was said of the scan before, and all that was typed for it, goes with it.
function examine(another) {
  actions.disabled = true;
  showScan();
  answer.clear();
  if (another) [verify, enrol].forEach((form) => form.reset());
  const { fields } = picker;
  if (!fields) return quality.clear();
  quality.run("Looking for the face…", async (signal) => {
    const seen = await call("POST", "inspect?preview=true", upload(fields));
    if (signal.aborted) return;
    showScan(seen.preview.points);
    if (!seen.usable) return { tone: "bad", ...picker.explain(seen) };
    usableFrames = fields.scan.filter((_, place) => seen.preview.usable[place] === "1");
    actions.disabled = false;
    const frames = fields.scan.length > 1 ? ` ${usableFrames.length} of ${fields.scan.length} frames are clear on their own.` : "";
    const measure = seen.quality ? ` Quality ${Math.round(100 * seen.quality)}%.` : "";
    return { tone: "good", text: `A usable face, marked in green.${measure}${frames}` };
  }, (problem) => picker.explain(problem));
}

function named(name, decision, signal) {
  whenGone(name, signal, () => answer.show({ text: "The person who matched is no longer enrolled under that name." }));
  return { tone: "good", title: `This is ${name}`, text: scoreInWords(decision) };
}

onSubmit(identify, () => answer.run("Searching…", async (signal) => {
  const { subject, candidates, threshold } = await call("POST", "identify", upload(picker.fields));
  return subject === null
    ? { tone: "bad", title: "Not recognised", text: "Nobody who is enrolled matches this scan. If they are enrolled, scan them again." }
    : named(subject, { score: candidates[0].score, threshold }, signal);
}));

onSubmit(verify, ({ subject }) => answer.run("Comparing…", async (signal) => {
  const decision = await call("POST", `${subjectPath(subject)}/verify`, upload(picker.fields));
  return decision.match
    ? named(subject, decision, signal)
    : { tone: "bad", title: `No match for ${subject}`, text: scoreInWords(decision) };
}, (problem) => ({ title: "Not checked", ...failure(problem) })));
verify.addEventListener("input", () => answer.clear());

enrolmentForm(enrol, section.querySelector(".enrolments"), () => {
  answer.clear();
  const fields = { ...picker.fields, ...(usableFrames.length && { scan: usableFrames }), skip_repeats: true };
  const send = (name, terms) => call("POST", `${subjectPath(name)}/scans`, upload({ ...fields, ...terms }));
  return { source: picker.label, send, repeatable: true };
});

export const desk = { leave: () => answer.clear() };
