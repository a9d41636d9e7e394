// Scores, dates and the server's phrases as a person reads them.

export const capitalised = (text) => `${text[0].toUpperCase()}${text.slice(1)}`;

export const sentence = (text) => `${capitalised(text)}${text.endsWith(".") ? "" : "."}`;

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// The server's days are in UTC, and its moments are shown in the reader's own time.
export const day = (time) => time?.slice(0, 10) ?? "";

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function scoreInWords({ score, threshold }) {
  const odds = Number((10 ** score).toPrecision(1)).toLocaleString("en");
  const meaning = score < threshold / 2 ? "The faces are no more alike than two strangers' often are"
    : score < threshold ? "The faces are somewhat alike, but not enough to be sure. A clearer scan may settle it"
    : score > 6 ? "Fewer than one stranger in a million would look this alike"
    : `About one stranger in ${odds} would look this alike`;
  // Rounded down, so that a score that falls short never reads as the one that is needed.
  return `${meaning} (score ${(Math.floor(10 * score) / 10).toFixed(1)}; ${threshold.toFixed(1)} is needed).`;
}
