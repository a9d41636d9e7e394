// A place where the outcome of an action is shown, beside the control that began it.

import { advice } from "./advice.js";
import { Problem } from "./api.js";
import { make } from "./dom.js";

export class Outlet {
  #job = new AbortController();

  constructor(element = make("div", { className: "verdict", role: "status" })) {
    this.element = element;
  }

  // Whatever is shown replaces the outcome before it, and that of any job still under way.
  show({ title, text, tone = "", actions = [] } = {}) {
    this.#job.abort();
    this.#job = new AbortController();
    this.#draw({ title, text, tone, actions });
  }

  clear() { this.show(); }

  // `job` gives the outcome. It gets a signal that is aborted once anything else has been shown here, and it
  // must change nothing on the page after that. `explain` gives the outcome of a `Problem`.
  async run(waiting, job, explain = failure) {
    this.show({ text: waiting });
    const { signal } = this.#job;
    let outcome;
    try {
      outcome = await job(signal);
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      outcome = signal.aborted || { tone: "bad", ...explain(problem, signal) };
    }
    if (signal.aborted) return;
    this.#draw(outcome ?? {});
    if (outcome?.tone) this.element.scrollIntoView({ block: "nearest" });
  }

  #draw({ title, text, tone = "", actions = [] }) {
    this.element.dataset.tone = tone;
    this.element.replaceChildren(...[
      title && make("strong", {}, title),
      text && make("p", {}, text),
      actions.length && make("div", { className: "row" }, ...actions),
    ].filter(Boolean));
  }
}

export const failure = (problem) => ({ text: advice(problem).text });

// For a call that changes something, which may have happened although its answer was lost.
export const failedChange = (problem) => (problem.uncertain
  ? { tone: "unsure", text: "The server did not confirm this, so it may or may not have been done. Try again to make sure." }
  : failure(problem));
