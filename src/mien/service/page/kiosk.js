// The screen at a door: the live face, what to do, and welcome or not. It never gets a score.

import { say, sentence, session } from "./api.js";
import { capitalised, showFace, watch } from "./screen.js";

const signIn = document.querySelector("#sign-in");
const kiosk = document.querySelector("#kiosk");
let stop = () => {};

function words(view) {
  if (!view) return ["Connecting…", ""];
  if (view.detail) return [sentence(view.detail), "bad"];
  if (view.trouble) return [view.trouble, "bad"];
  if (view.enrolment) return [capitalised(view.enrolment.hint ?? "that is enough, thank you"), ""];
  const { state, subject, hint } = view.door;
  if (state === "match") return [`Welcome, ${subject}`, "good"];
  if (state === "no match") return ["Not recognised", "bad"];
  if (state === "not live") return ["No movement seen. Step away and try again", "bad"];
  return [capitalised(hint ?? (state === "empty" ? "step up to the camera" : "look here")), ""];
}

async function show(view) {
  showFace(kiosk.querySelector("img"), view);
  const [text, tone] = words(view);
  say(kiosk.querySelector("#message"), text);
  kiosk.dataset.tone = tone;
  // A browser is not told why a WebSocket was turned away, so an ordinary call finds out.
  if (!view && await refused()) {
    session.token = null;
    start();
    say(signIn.querySelector(".verdict"), "That token is not valid.", "bad");
  }
}

async function refused() {
  if (!/^[ -~]+$/.test(session.token)) return true;
  const response = await fetch("v1/tokens", { headers: { Authorization: `Bearer ${session.token}` } }).catch(() => null);
  return response?.status === 401;
}

function start() {
  stop();
  signIn.hidden = Boolean(session.token);
  kiosk.hidden = !session.token;
  stop = session.token ? watch(show) : () => {};
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  session.token = signIn.elements.token.value.trim();
  signIn.reset();
  start();
});
start();
