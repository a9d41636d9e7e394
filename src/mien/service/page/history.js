// One person's entries in the audit log, newest first.

import { call, query } from "./api.js";
import { addRow } from "./dom.js";
import { Outlet } from "./outlet.js";
import { capitalised, moment } from "./words.js";

const ACTIONS = {
  "enroll": "Enrolled",
  "verify": "Name checked",
  "identify": "Searched for",
  "edit": "Details changed",
  "remove scan": "Scan removed",
  "merge": "Merged",
  "expire": "Consent ended",
  "disclose": "Data handed out",
};
const CALLERS = { admin: "The admin", camera: "The door's camera" };

// Returns a function that shows the history from its newest entry.
export function historyOf(card, subject) {
  const [table, more] = ["table", ".more"].map((selector) => card.querySelector(selector));
  const status = new Outlet(card.querySelector(".verdict"));

  const load = (before) => status.run("", async (signal) => {
    const { events, next } = await call("GET", query("log", { subject, before, limit: 20 }));
    if (signal.aborted) return;
    if (!before) table.tBodies[0].replaceChildren();
    for (const { at, action, outcome, token, label, detail } of events) {
      const what = [ACTIONS[action] ?? capitalised(action), outcome !== "done" && outcome, detail].filter(Boolean);
      addRow(table, moment(at), what.join(": "), label || (CALLERS[token] ?? (token ? `Token ${token}` : "A program")));
    }
    more.hidden = next === null;
    more.onclick = () => load(next);
  });
  return () => load();
}
