// Calls to the service, and how their outcomes are put into words.

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  set token(value) { value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token"); },
};

export async function call(method, path, body) {
  let response;
  try {
    response = await fetch(`v1/${path}`, { method, body, headers: { Authorization: `Bearer ${session.token}` } });
  } catch {
    throw new Error("The server cannot be reached.");
  }
  const answer = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401 || response.status === 403) {
    dispatchEvent(new Event("unauthorised"));
  }
  if (!response.ok) {
    throw new Error(sentence(answer.detail));
  }
  return answer;
}

export const subjectPath = (name) => `subjects/${encodeURIComponent(name)}`;

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;

export function upload(files, fields = {}) {
  const form = new FormData();
  for (const file of files) {
    form.append(/\.json$/i.test(file.name) ? "intrinsics" : "scan", file);
  }
  for (const [name, value] of Object.entries(fields)) {
    if (value) form.append(name, value);
  }
  return form;
}

export function scoreInWords({ score, threshold }) {
  const odds = (s) => Number((10 ** s).toPrecision(1)).toLocaleString("en");
  const rarity = score > 6 ? "Fewer than one stranger in a million would look this alike"
    : score < 0.3 ? "Most strangers would look this alike"
    : `About one stranger in ${odds(score)} would look this alike`;
  return `${rarity} (score ${score.toFixed(1)}; ${threshold.toFixed(1)} is needed).`;
}

// Names come from users, so text is only ever set as text.
export function say(element, text, tone = "") {
  element.textContent = text;
  element.dataset.tone = tone;
}

// Runs one job at a time for an element. A job that has been overtaken shows nothing: its answer
// would be about another scan.
export function reporter(element) {
  let latest = 0;
  return async (waiting, job) => {
    const mine = ++latest;
    say(element, waiting);
    try {
      const outcome = await job?.(() => mine === latest);
      if (outcome && mine === latest) say(element, ...outcome);
    } catch (error) {
      if (mine === latest) say(element, error.message, "bad");
    }
  };
}
