// The list of enrolled people.

import { call, query, subjectPath } from "./api.js";
import { announceGone } from "./changes.js";
import { addRow, button, make, personLink } from "./dom.js";
import { failedChange, Outlet } from "./outlet.js";
import { tokens } from "./tokens.js";
import { day } from "./words.js";

const list = document.querySelector("#list");
const [search, expired, table, more] = ["[type=search]", "[type=checkbox]", "table", ".more"].map((each) => list.querySelector(each));
const status = new Outlet(list.querySelector(".verdict"));
let [next, total] = [null, 0];

function showTotal(number) {
  total = number;
  list.querySelector("h2").textContent = `People: ${total.toLocaleString("en")} enrolled`;
}

// Asks first. Someone whom another desk has just removed is as good as removed here.
export function removePerson(name, outlet, then) {
  if (!confirm(`Erase ${name} and all of their scans? This cannot be undone.`)) return;
  outlet.run("Removing…", async (signal) => {
    await call("DELETE", subjectPath(name)).catch((problem) => problem.code === "unknown subject" || Promise.reject(problem));
    announceGone(name);
    if (!signal.aborted) then();
    return { tone: "good", text: `Removed ${name}.` };
  }, (problem) => ({ title: `${name} may still be enrolled`, ...failedChange(problem) }));
}

function addPerson({ subject, scans, enrolled, consent, expires }) {
  const outlet = new Outlet();
  const removed = () => {
    row.remove();
    if (!expired.checked) showTotal(total - 1);
  };
  const remove = button("Remove", () => removePerson(subject, outlet, removed), `Remove ${subject}`);
  const row = addRow(table, personLink(subject), `${scans}`, day(enrolled), consent ?? "", day(expires), remove);
  row.after(make("tr", { className: "outcome" }, make("td", { colSpan: 6 }, outlet.element)));
}

function load(after = -1) {
  more.hidden = true;
  status.run("Loading…", async (signal) => {
    const page = await call("GET", query("subjects", { after, q: search.value, expired: expired.checked }));
    if (signal.aborted) return;
    if (after < 0) table.tBodies[0].replaceChildren();
    page.subjects.forEach(addPerson);
    next = page.next;
    if (!expired.checked) showTotal(page.total);
    more.hidden = next === null;
    table.hidden = !table.tBodies[0].rows.length;
    if (!table.hidden) return;
    return { text: search.value ? "Nobody has such a name." : expired.checked ? "Nobody is waiting to be erased." : "Nobody is enrolled yet. Enrol someone at the Desk." };
  });
}

for (const filter of [search, expired]) filter.addEventListener("input", () => load());
more.addEventListener("click", () => load(next));

export const people = {
  enter() {
    load();
    tokens.enter();
  },
  leave() {
    status.clear();
    table.tBodies[0].replaceChildren();
    tokens.leave();
  },
};
