// The screen at a door: the live face, what to do, and welcome or not. It never gets a score.

import { session } from "./api.js";
import { showFace, troubleIn, watch } from "./screen.js";
import { allows, signInForm } from "./signin.js";
import { capitalised } from "./words.js";

const form = document.querySelector("#sign-in");
const kiosk = document.querySelector("#kiosk");
const accepts = (token) => allows(token, "POST", "identify");
const refusal = "That token is not valid. Make a kiosk token at the desk, under People.";
const signIn = signInForm(form, accepts, refusal, start);
let stop = () => {};

function words(view) {
  if (!view) return ["Connecting…", ""];
  if (troubleIn(view)) return [troubleIn(view), "bad"];
  if (view.enrolment) return [capitalised(view.enrolment.hint ?? "that is enough, thank you"), ""];
  const { state, subject, hint } = view.door;
  if (state === "match") return [`Welcome, ${subject}`, "good"];
  if (state === "no match") return ["Not recognised", "bad"];
  if (state === "not live") return ["No movement seen. Step away and try again", "bad"];
  return [capitalised(hint ?? (state === "empty" ? "step up to the camera" : "look here")), ""];
}

async function show(view) {
  showFace(kiosk.querySelector("img"), view);
  [kiosk.querySelector("#message").textContent, kiosk.dataset.tone] = words(view);
  // A browser is not told why a WebSocket was turned away, so an ordinary call finds out.
  if (!view && !await accepts(session.token).catch(() => true)) {
    session.token = null;
    start();
    signIn.show({ text: refusal, tone: "bad" });
  }
}

function start() {
  stop();
  form.hidden = Boolean(session.token);
  kiosk.hidden = !session.token;
  stop = session.token ? watch(show) : () => {};
}

start();
