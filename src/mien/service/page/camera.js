// Guided enrolment at the server's camera.

import { call, subjectPath } from "./api.js";
import { enrolmentForm } from "./enrolments.js";
import { Outlet } from "./outlet.js";
import { showFace, troubleIn, watch } from "./screen.js";
import { capitalised } from "./words.js";

const section = document.querySelector("#camera");
const fieldset = section.querySelector("fieldset");
const guidance = new Outlet(section.querySelector("#guidance"));
let stop = () => {};
let watching = new AbortController();

function show(view) {
  showFace(section.querySelector("img"), view);
  const trouble = troubleIn(view);
  const hint = !view ? "connecting…" : view.enrolment ? view.enrolment.hint ?? "that is enough, thank you" : "the camera is ready";
  const title = trouble ?? capitalised(hint);
  if (guidance.element.textContent !== title) guidance.show({ title, tone: trouble ? "bad" : "" });
  for (const item of section.querySelectorAll("li")) {
    item.classList.toggle("done", Boolean(view?.enrolment?.views.includes(item.dataset.view)));
  }
}

async function send(name, terms) {
  fieldset.disabled = true;
  try {
    return await call("POST", `${subjectPath(name)}/views`, terms, watching.signal);
  } catch (problem) {
    if (problem.status === 409) problem.code ??= "camera busy";
    throw problem;
  } finally {
    fieldset.disabled = false;
  }
}

enrolmentForm(section.querySelector("form"), section.querySelector(".enrolments"), () => ({ source: "the camera", send }));

// The camera is watched only while its section is on view. Leaving it also ends an enrolment, because with nobody
// watching, whoever came to the camera next would get the name.
export const camera = {
  enter() { stop = watch(show); },
  leave() {
    stop();
    watching.abort();
    watching = new AbortController();
    show(null);
    section.querySelector("form").reset();
  },
};
