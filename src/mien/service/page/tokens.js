// The tokens of the screens and cameras at doors.

import { call } from "./api.js";
import { addRow, button, make, onSubmit } from "./dom.js";
import { failedChange, Outlet } from "./outlet.js";
import { day } from "./words.js";

const card = document.querySelector("#tokens");
const [form, table] = ["form", "table"].map((selector) => card.querySelector(selector));
const [outcome, status] = [...card.querySelectorAll(".verdict")].map((element) => new Outlet(element));

const load = () => status.run("", async (signal) => {
  const all = await call("GET", "tokens");
  if (signal.aborted) return;
  table.tBodies[0].replaceChildren();
  table.hidden = !all.length;
  for (const { id, label, role, issued } of all) {
    addRow(table, label || id, role, day(issued), button("Revoke", () => revoke(id, label || id), `Revoke ${label || id}`));
  }
});

function revoke(id, label) {
  if (!confirm(`Revoke the token of ${label}? Whatever uses it stops working at once.`)) return;
  outcome.run("Revoking…", async () => {
    await call("DELETE", `tokens/${id}`).catch((problem) => problem.status === 404 || Promise.reject(problem));
    return { tone: "good", text: `Revoked the token of ${label}.` };
  }, failedChange).then(load);
}

onSubmit(form, ({ label }) => {
  form.reset();
  outcome.run("Making a token…", async () => {
    const { token } = await call("POST", "tokens", { label });
    const address = new URL("kiosk", location.href);
    const text = `Open ${address} on the screen at ${label}, and give it this token. It is shown only this once.`;
    return { tone: "good", text, actions: [make("code", {}, token)] };
  }, (problem) => (problem.uncertain
    ? { tone: "unsure", text: "The token did not arrive. If it is in the list, revoke it, and make another." }
    : failedChange(problem))).then(load);
});

export const tokens = { enter: load, leave: () => outcome.clear() };
