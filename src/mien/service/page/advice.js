// What to do about a problem. The server's own messages are for programmers, and name options and a
// parser's findings, so the page words its advice from the problem's code.

import { sentence } from "./words.js";

const EXPORT = "Export it again as PLY, OBJ or GLB, and choose that file.";

// Each has the advice, and then the controls of a scan's picker that help.
const BY_CODE = {
  "no face": ["No face was found. Scan again with the person looking at the camera from about arm's length."],
  "turned too far": ["The head is turned too far. Scan again with the person looking at the camera."],
  "too much hidden": ["Too much of the face is hidden. Scan again with no mask, hands or hair in front of it."],
  "too coarse": ["The scan has too little detail. Scan again from closer, or export it at a higher resolution."],
  "too noisy": ["The scan is too rough to recognise. Scan again from closer, or choose several frames together."],
  "more than one face": ["The scan shows more than one person. Scan again with one person in view."],
  "unknown scale": ["The face is not life size as the file was read. Say which unit the file is in.", "unit", "camera"],
  "wrong scale": ["The scan's distances make no sense in this unit. Say which unit the file is in.", "unit"],
  "needs intrinsics": ["A depth image needs its camera file, which the camera's software saves as .json or .yaml.", "camera"],
  "unreadable intrinsics": ["That camera file does not describe a camera. Add the one that was saved with this depth image.", "camera"],
  "wrong intrinsics": ["That camera file does not fit this image. Add the one for the depth stream that took it.", "camera"],
  "unreadable": [`The file is damaged or cut short. ${EXPORT}`],
  "unknown format": [`This kind of file is not a 3D scan that can be read here. ${EXPORT}`],
  "misnamed": [`The file is not what the ending of its name says. ${EXPORT}`],
  "unsupported": [`The file uses a feature that cannot be read here. ${EXPORT}`],
  "needs an extra": [`This server is not set up for this kind of file. ${EXPORT}`],
  "needs a companion": [`The file keeps its shape in a second file. ${EXPORT}`],
  "several scans": ["The archive holds more than one scan. Unpack it, and choose one."],
  "not depth": ["This is a picture with no depth in it. Choose the 3D scan or the depth image."],
  "empty": ["The file is empty. Scan again, or wait until it has been saved and choose it again."],
  "too large": ["The scan is too large. Export only the head, or choose fewer frames."],
  "unknown subject": ["Nobody is enrolled under that name. Check the spelling under People."],
  "unknown scan": ["That scan has been removed already."],
  "last scan": ["A person needs at least one scan. Enrol another first, or remove the person."],
  "conflict": ["That does not fit this person's record. Check the name, and that their consent has not ended."],
  "camera busy": ["The camera has stopped, or is busy with another enrolment. Try again in a minute."],
};

const BY_FIELD = {
  scan: "Choose at most 64 frames together.",
  name: "A name has 1 to 200 ordinary characters. Type it again.",
  expires: "The day of erasure has to be a date after today.",
  scale: "A unit has to be a number of millimetres above 0.",
};

const BY_STATUS = {
  0: "The server cannot be reached. Check the connection, and try again.",
  401: "You are signed out. Sign in again.",
  404: "That is no longer there. Load the page again.",
  408: "The upload took too long. Check the connection, and try again.",
  413: BY_CODE["too large"][0],
  429: "There have been too many failed tries. Wait five minutes, and try again.",
  503: "The server is busy. Try again in a moment.",
};

export function advice({ status, code, refusal, field, reason }) {
  // What distorted a surface varies, and the server says it in terms of the camera.
  if (refusal === "distorted") return { text: sentence(reason.replace(/^distorted: /, "")), controls: ["camera"] };
  const [text, ...controls] = BY_CODE[code ?? refusal] ?? [
    BY_FIELD[field?.replace("second_", "")] ?? BY_STATUS[status] ?? (status === 422
      ? "Something that was typed cannot be used. Check the name, and that any date is after today."
      : "The server could not do this. Try again, and if it goes on, tell whoever runs it."),
  ];
  return { text, controls };
}
