// Signing in and out, and moving between the sections.

import { call, session } from "./api.js";
import { camera } from "./camera.js";
import "./compare.js";
import { desk } from "./desk.js";
import { people } from "./people.js";
import { person } from "./person.js";
import { allows, signInForm } from "./signin.js";

// A section may have something to do on `enter`, and something to forget on `leave`.
const SECTIONS = { desk, camera, compare: {}, people, person };
const form = document.querySelector("#sign-in");
const nav = document.querySelector("nav");
const refusal = "That is not the admin token. Copy it again, or ask whoever runs the server.";
const signIn = signInForm(form, (token) => allows(token, "GET", "subjects?limit=1"), refusal, start);
let shown = null;

function route() {
  const asked = location.hash.slice(1);
  const known = Object.hasOwn(SECTIONS, asked) ? asked : "desk";
  const wanted = known === "person" && !history.state?.name ? "people" : known;
  SECTIONS[shown]?.leave?.();
  shown = session.token && wanted;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== shown;
  for (const link of nav.querySelectorAll("a")) {
    link.ariaCurrent = link.hash === `#${shown === "person" ? "people" : shown}` ? "page" : null;
  }
  SECTIONS[shown]?.enter?.();
}

function start() {
  form.hidden = Boolean(session.token);
  nav.hidden = !session.token;
  route();
  if (!session.token) return form.elements.token.focus();
  call("GET", "camera").then(({ present }) => { nav.querySelector("[href='#camera']").hidden = !present; }, () => {});
}

// Loading the page again leaves no face or name on it.
function signOut(why) {
  session.token = null;
  history.replaceState({ why }, "", location.pathname);
  location.reload();
}

addEventListener("unauthorised", () => session.token && signOut("The admin token has changed. Sign in again."));
document.querySelector("#sign-out").addEventListener("click", () => signOut());
addEventListener("popstate", route);
if (history.state?.why) signIn.show({ text: history.state.why, tone: "bad" });
start();
