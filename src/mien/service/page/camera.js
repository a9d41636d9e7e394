// Guided enrolment at the server's camera.

import { call, reporter, say, sentence, subjectPath } from "./api.js";
import { capitalised, showFace, watch } from "./screen.js";

const section = document.querySelector("#camera");
const form = section.querySelector("form");
const answer = reporter(section.querySelector("#enrolled"));
let stop = () => {};

function show(view) {
  showFace(section.querySelector("img"), view);
  const trouble = view ? view.trouble ?? (view.detail && sentence(view.detail)) : "Connecting…";
  const hint = view?.enrolment ? view.enrolment.hint ?? "that is enough, thank you" : "the camera is ready";
  say(section.querySelector("#guidance"), trouble ?? capitalised(hint), view && trouble ? "bad" : "");
  for (const item of section.querySelectorAll("li")) {
    item.classList.toggle("done", Boolean(view?.enrolment?.views.includes(item.dataset.view)));
  }
}

// The camera is watched only while its section is on view.
export function watchCamera(wanted) {
  stop();
  stop = wanted ? watch(show) : () => {};
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { subject, consent, expires } = Object.fromEntries(new FormData(form));
  const terms = new Blob([JSON.stringify({ consent, expires: expires || null })], { type: "application/json" });
  form.querySelector("fieldset").disabled = true;
  answer(`Enrolling ${subject}…`, async () => {
    try {
      const person = await call("POST", `${subjectPath(subject)}/views`, terms);
      return [`Enrolled ${person.subject}\nViews held: ${person.scans}.`, "good"];
    } finally {
      form.reset();  // One person's consent must not carry over to the next.
      form.querySelector("fieldset").disabled = false;
    }
  });
});
