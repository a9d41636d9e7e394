// Calls to the service.

const PATIENCE_MS = 150_000;  // Longer than the server waits for an upload.

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  set token(value) { value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token"); },
};

// A call that failed, with the members of its problem document. Its status is 0 if no answer came.
export class Problem extends Error {
  constructor(status, members = {}) {
    super();
    Object.assign(this, members, { status });
  }

  // Whether the server may have done what was asked all the same.
  get uncertain() { return this.status === 0 || (this.status >= 500 && this.code !== "busy"); }
}

// A plain object is sent as JSON. The answer is JSON too, or else a Blob. The `signal` hangs up.
export async function request(token, method, path, body, signal) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));  // A header cannot hold other text.
  const json = body?.constructor === Object;
  const options = {
    method,
    body: json ? JSON.stringify(body) : body,
    headers: { Authorization: `Bearer ${bytes}`, ...(json && { "Content-Type": "application/json" }) },
    signal: signal ?? AbortSignal.timeout(PATIENCE_MS),
  };
  let response, answer;
  try {
    response = await fetch(`v1/${path}`, options);
    answer = await (response.headers.get("Content-Type")?.includes("json") ? response.json() : response.blob());
  } catch {
    throw new Problem(0);
  }
  if (!response.ok) throw new Problem(response.status, answer);
  return answer;
}

export async function call(method, path, body, signal) {
  try {
    return await request(session.token, method, path, body, signal);
  } catch (problem) {
    if (problem.status === 401) dispatchEvent(new Event("unauthorised"));
    throw problem;
  }
}

export const subjectPath = (name) => `subjects/${encodeURIComponent(name)}`;

const given = (fields) => Object.entries(fields).filter(([, value]) => ![undefined, null, ""].includes(value));

export const query = (path, fields) => `${path}?${new URLSearchParams(given(fields))}`;

// A multipart form. A list gives a part for each of its items.
export function upload(fields) {
  const form = new FormData();
  for (const [name, value] of given(fields)) {
    for (const part of [value].flat()) form.append(name, part);
  }
  return form;
}
