// Two scans side by side.

import { call, upload } from "./api.js";
import { Outlet } from "./outlet.js";
import { Picker } from "./picker.js";
import { scoreInWords } from "./words.js";

const section = document.querySelector("#compare");
const faces = section.querySelector(".faces");
const answer = new Outlet(section.querySelector(".verdict"));
const [first, second] = [...section.querySelectorAll(".picker")].map((form) => new Picker(form, compare));

function showFaces(preview = {}) {
  faces.hidden = !preview.difference;
  for (const image of faces.querySelectorAll("img")) image.src = preview[image.dataset.preview] ?? "data:,";
}

function explain(problem) {
  const picker = problem.side === "second" ? second : first;
  const title = problem.side ? `The ${problem.side} scan, ${picker.label}, cannot be used` : "Not compared";
  return { title, ...picker.explain(problem) };
}

function compare() {
  showFaces();
  if (!first.fields || !second.fields) return answer.show({ text: "Choose two scans." });
  const prefixed = Object.entries(second.fields).map(([name, value]) => [`second_${name}`, value]);
  answer.run("Comparing…", async (signal) => {
    const decision = await call("POST", "compare?preview=true", upload({ ...first.fields, ...Object.fromEntries(prefixed) }));
    if (signal.aborted) return;
    showFaces(decision.preview);
    return { tone: decision.match ? "good" : "bad", title: decision.match ? "The same person" : "No match", text: scoreInWords(decision) };
  }, explain);
}

compare();
