// The list of enrolled people.

import { call, reporter, subjectPath } from "./api.js";

const section = document.querySelector("#people");
const [search, rows, more] = ["input", "tbody", "#more"].map((selector) => section.querySelector(selector));
const status = reporter(section.querySelector(".verdict"));
let next = null;

function addRow({ subject, scans, enrolled, consent, expires }) {
  const row = rows.insertRow();
  for (const text of [subject, scans, enrolled.slice(0, 10), consent ?? "", expires?.slice(0, 10) ?? ""]) {
    row.insertCell().textContent = text;
  }
  const button = Object.assign(document.createElement("button"), { className: "quiet", textContent: "Remove", ariaLabel: `Remove ${subject}` });
  row.insertCell().append(button);
  button.addEventListener("click", () => {
    if (!confirm(`Erase ${subject}? This cannot be undone.`)) return;
    status("Removing…", async () => {
      await call("DELETE", subjectPath(subject));
      row.remove();
      search.focus();
      return [`Removed ${subject}.`, "good"];
    });
  });
}

export function listPeople(after = -1) {
  status("", async (current) => {
    const page = await call("GET", `subjects?${new URLSearchParams({ after, q: search.value })}`);
    if (!current()) return;
    if (after < 0) rows.replaceChildren();
    page.subjects.forEach(addRow);
    next = page.next;
    more.hidden = next === null;
    return [`Showing ${rows.rows.length} of ${page.total} enrolled.`];
  });
}

search.addEventListener("input", () => listPeople());
more.addEventListener("click", () => listPeople(next));
