// Signing in, and moving between the sections.

import { call, reporter, session } from "./api.js";
import { watchCamera } from "./camera.js";
import "./compare.js";
import "./desk.js";
import { listPeople } from "./people.js";

const signIn = document.querySelector("#sign-in");
const nav = document.querySelector("nav");
const status = reporter(signIn.querySelector(".verdict"));

function route() {
  const sections = [...document.querySelectorAll("main > section")];
  const shown = sections.find((section) => `#${section.id}` === location.hash) ?? sections[0];
  signIn.hidden = Boolean(session.token);
  nav.hidden = !session.token;
  for (const section of sections) section.hidden = !session.token || section !== shown;
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${shown.id}` ? "page" : null;
  watchCamera(session.token && shown.id === "camera");
  if (!session.token) signIn.elements.token.focus();
  else if (shown.id === "people") listPeople();
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  session.token = signIn.elements.token.value.trim();
  signIn.reset();
  status("", async () => {
    await call("GET", "subjects?limit=1");
    route();
  });
});
addEventListener("unauthorised", () => {
  session.token = null;
  route();
  status("", () => ["That is not the admin token.", "bad"]);
});
document.querySelector("#sign-out").addEventListener("click", () => {
  session.token = null;
  location.reload();  // Leaves no face or name on the page.
});
addEventListener("hashchange", route);
route();
