// The outcomes of enrolments. Each keeps its own person, terms and scan, and stays until it is dismissed,
// whatever is chosen or typed in the meantime.

import { advice } from "./advice.js";
import { whenGone } from "./changes.js";
import { button, onSubmit, personLink } from "./dom.js";
import { Outlet } from "./outlet.js";
import { count, day } from "./words.js";

const SUCCESSES_KEPT = 3;
let underWay = 0;

addEventListener("beforeunload", (event) => underWay && event.preventDefault());

// `prepare` is called as the form is submitted. It gives the `source` of the face in words, and a function
// that will `send` a name and terms. If that is `repeatable`, sending twice stores once.
export function enrolmentForm(form, list, prepare) {
  form.append(document.querySelector("#terms").content.cloneNode(true));
  form.elements.expires.addEventListener("focus", ({ target }) => {
    target.min = day(new Date(Date.now() + 86_400_000).toISOString());
  });
  onSubmit(form, ({ subject, consent, expires }) => {
    form.reset();  // Nothing is left for the next person to inherit, or for a second Enter to send.
    const outlet = new Outlet();
    list.prepend(outlet.element);
    enrol(outlet, prepare(), subject.trim(), { consent, expires: expires || null });
  });
}

async function enrol(outlet, attempt, name, terms) {
  const { source, send, repeatable } = attempt;
  const remove = () => {
    outlet.clear();
    outlet.element.remove();
  };
  const dismiss = button("Dismiss", remove, `Dismiss the outcome for ${name}`);
  const again = (text, more) => button(text, () => enrol(outlet, attempt, name, { ...terms, ...more }));
  const anyway = repeatable ? "enrol anyway" : "scan again and enrol anyway";

  async function job(signal) {
    const person = await send(name, terms).catch((problem) => (
      problem.uncertain && repeatable ? send(name, terms) : Promise.reject(problem)
    ));
    whenGone(person.subject, signal, remove);
    const older = [...outlet.element.parentNode.querySelectorAll("[data-tone=good] button")];
    older.slice(SUCCESSES_KEPT - 1).forEach((each) => each.click());
    const until = person.expires ? `, until ${day(person.expires)}` : "";
    return {
      tone: "good",
      title: `Enrolled ${person.subject}`,
      text: `From ${source}. They have ${count(person.scans, "scan")} on record${until}.`,
      actions: [personLink(person.subject, "Open their page"), dismiss],
    };
  }

  function explain(problem, signal) {
    if (problem.uncertain) {
      return {
        tone: "unsure",
        title: `${name} may or may not be enrolled`,
        text: `The server did not confirm it. ${repeatable ? "It is safe to send the scan again." : "Look for their page first."}`,
        actions: [repeatable ? again("Send again") : personLink(name, "Look for their page"), dismiss],
      };
    }
    if (["duplicate", "mismatch"].includes(problem.code)) whenGone(problem.subject ?? name, signal, remove);
    const [text, ...actions] = {
      duplicate: () => [
        `This face is already enrolled as ${problem.subject}. If that is the same person, there is no need to enrol them.`,
        personLink(problem.subject, `Open the page of ${problem.subject}`),
        again(`They are two people, such as twins: ${anyway}`, { allow_duplicate: true }),
      ],
      mismatch: () => [
        `The face does not match the other scans of ${name}. If two people share the name, enrol this one under another.`,
        again(`I am sure that it is them: ${anyway}`, { force: true }),
      ],
    }[problem.code]?.() ?? [advice(problem).text, ...([408, 429, 503].includes(problem.status) ? [again("Try again")] : [])];
    return { title: `${name} was not enrolled`, text: `From ${source}. ${text}`, actions: [...actions, dismiss] };
  }

  underWay++;
  await outlet.run(`Enrolling ${name} from ${source}…`, job, explain).finally(() => underWay--);
}
