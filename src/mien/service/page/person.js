// The page of one person. It is built anew for each, so that nothing typed or still loading for one person
// can reach the next.

import { call, query, subjectPath } from "./api.js";
import { announceGone } from "./changes.js";
import { button, make, onSubmit, showPerson } from "./dom.js";
import { historyOf } from "./history.js";
import { failedChange, Outlet } from "./outlet.js";
import { removePerson } from "./people.js";
import { count, day } from "./words.js";

const SAVING_MS = 60_000;  // How long a browser may take to begin a download.
const section = document.querySelector("#person");

// Someone whose consent has ended is found only in the list of such people.
const recordOf = (name) => call("GET", subjectPath(name)).catch(async (problem) => {
  const { subjects } = await call("GET", query("subjects", { expired: true, q: name, limit: 1000 }));
  return subjects.find(({ subject }) => subject === name) ?? Promise.reject(problem);
});

class PersonPage {
  constructor(name) {
    this.name = name;
    this.root = document.querySelector("#person-page").content.firstElementChild.cloneNode(true);
    this.showHistory = historyOf(this.part("history"), name);
    this.outlets = Object.fromEntries(["top", "details", "scans", "merge", "rights"].map(
      (part) => [part, new Outlet(this.part(part).querySelector(".verdict"))],
    ));
    this.root.querySelector("h2").textContent = name;
    onSubmit(this.part("details"), (values) => this.save(values));
    onSubmit(this.part("merge"), ({ into }) => this.merge(into));
    this.part("details").addEventListener("input", () => this.outlets.details.clear());
    this.part("download").addEventListener("click", () => this.download());
    this.part("remove").addEventListener("click", () => removePerson(name, this.outlets.rights, () => {
      this.part("record").remove();
      this.outlets.top.show({ tone: "good", text: `Removed ${name}.` });
    }));
  }

  part(name) { return this.root.querySelector(`[data-part=${name}]`); }

  load(news) {
    this.outlets.top.run("Loading…", async () => {
      this.fill(await recordOf(this.name));
      this.part("record").hidden = false;
      this.showScans();
      this.showHistory();
      return news && { tone: "good", text: news };
    });
  }

  fill({ subject, scans, enrolled, consent, expires }) {
    const ended = expires && new Date(expires) <= new Date();
    this.part("summary").textContent = `Enrolled on ${day(enrolled)}, with ${count(scans, "scan")}.${
      ended ? " Their consent has ended, so they match nothing and will soon be erased. A later day renews it." : ""}`;
    const form = this.part("details");
    for (const [field, value] of Object.entries({ name: subject, consent: consent ?? "", expires: day(expires) })) {
      form.elements[field].defaultValue = value;
    }
    form.reset();
    this.saved = Object.fromEntries(new FormData(form));
  }

  // The person is now on another page, which is shown unless the reader has gone elsewhere.
  movedTo(name, news) {
    announceGone(this.name);
    if (this.root.isConnected) showPerson(name, news);
  }

  // Only what was changed is sent, so that another desk's change to the rest stands.
  save(values) {
    const changed = Object.entries(values).filter(([field, value]) => value !== this.saved[field]);
    this.outlets.details.run("Saving…", async () => {
      if (!changed.length) return { text: "Nothing was changed." };
      const record = await call("PATCH", subjectPath(this.name), Object.fromEntries(changed.map(([field, value]) => [field, value || null])));
      if (record.subject !== this.name) return this.movedTo(record.subject, `Saved. Their name was ${this.name}.`);
      this.fill(record);
      this.showHistory();
      return { tone: "good", text: "Saved." };
    }, (problem) => (problem.code === "name taken"
      ? { text: `${problem.subject} is enrolled already. Choose another name, or if they are one person, merge them below.` }
      : failedChange(problem)));
  }

  merge(into, force = false) {
    if (!force && !confirm(`Move all scans of ${this.name} to ${into}, and drop the name ${this.name}?`)) return;
    this.outlets.merge.run("Merging…", async () => {
      const record = await call("POST", `${subjectPath(this.name)}/merge`, { into, force });
      this.movedTo(record.subject, `${this.name} was merged into ${record.subject}.`);
    }, (problem) => (problem.code === "mismatch"
      ? {
        text: `The faces of ${this.name} and ${into} do not match. Merging two people would let each in as the other.`,
        actions: [button("I am sure that they are one person: merge anyway", () => this.merge(into, true))],
      }
      : failedChange(problem)));
  }

  showScans(change, news) {
    this.outlets.scans.run("", async () => {
      await change?.();
      const scans = await call("GET", query("scans", { subject: this.name, preview: true }));
      this.part("pictures").replaceChildren(...scans.map(({ id, added, quality, picture }, place) => make(
        "figure",
        {},
        make("img", { src: picture, alt: `Scan ${place + 1} of ${this.name}` }),
        make("figcaption", {}, [day(added), !quality && "matches nobody"].filter(Boolean).join(", ")),
        scans.length > 1 ? button("Remove", () => this.removeScan(id), `Remove scan ${place + 1}`) : "",
      )));
      return news && { tone: "good", text: news };
    }, change && failedChange);
  }

  removeScan(id) {
    if (!confirm("Erase this scan? This cannot be undone.")) return;
    this.showScans(async () => {
      this.fill(await call("DELETE", query(`scans/${id}`, { subject: this.name })));
      this.showHistory();
    }, "Removed the scan.");
  }

  download() {
    this.outlets.rights.run("Gathering…", async () => {
      const href = URL.createObjectURL(await call("GET", query("disclosure", { subject: this.name })));
      make("a", { href, download: `${this.name}.zip` }).click();
      setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
      this.showHistory();
      return { tone: "good", text: "Downloaded. The file shows their face, so delete it once they have it." };
    });
  }
}

export const person = {
  enter() {
    const { name, news } = history.state;
    const shown = new PersonPage(name);
    history.replaceState({ name }, "");
    section.replaceChildren(shown.root);
    shown.root.querySelector("h2").focus();
    shown.load(news);
  },
  leave() { section.replaceChildren(); },
};
