// Noticing that the enrolled people have changed, so that no result about them stays on view.

import { call, subjectPath } from "./api.js";

const RECHECK_MS = 3000;
const changes = new EventTarget();

// Whatever removes, renames or merges a person says so here.
export const announceGone = (name) => changes.dispatchEvent(new CustomEvent("gone", { detail: name }));

// Calls `then` when nobody has this name any longer, until `signal` is aborted. Another desk or the command
// line may remove them, or their consent may end, so the server is asked again and again.
export function whenGone(name, signal, then) {
  if (signal.aborted) return;
  const gone = () => signal.aborted || then();
  const timer = setInterval(() => {
    if (!document.hidden) call("GET", subjectPath(name)).catch(({ status }) => status === 404 && gone());
  }, RECHECK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  changes.addEventListener("gone", ({ detail }) => detail === name && gone(), { signal });
}
