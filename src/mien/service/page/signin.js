// The form that takes a token.

import { Problem, request, session } from "./api.js";
import { onSubmit } from "./dom.js";
import { failure, Outlet } from "./outlet.js";

// What a message or a word processor puts around a token that is copied out of it.
const WRAPPING = /^[\s\p{Cf}\p{Quotation_Mark}`]+|[\s\p{Cf}\p{Quotation_Mark}`]+$/gu;

// Whether the token gets past the guard of a call. A call with nothing in it is then a 422.
export function allows(token, method, path) {
  return request(token, method, path).then(() => true, (problem) => {
    if (![401, 403, 422].includes(problem.status)) throw problem;
    return problem.status === 422;
  });
}

// A token is kept only once `accepts` has said yes to it. Returns the form's outlet.
export function signInForm(form, accepts, refusal, then) {
  const outlet = new Outlet(form.querySelector(".verdict"));
  onSubmit(form, ({ token }) => outlet.run("", async () => {
    form.reset();
    for (const candidate of new Set([token.trim(), token.replace(WRAPPING, "")])) {
      if (await accepts(candidate)) {
        session.token = candidate;
        return then();
      }
    }
    throw new Problem(401);
  }, (problem) => (problem.status === 401 ? { text: refusal } : failure(problem))));
  return outlet;
}
