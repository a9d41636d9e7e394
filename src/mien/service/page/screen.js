// The server's camera, as it is sent to a screen.

import { advice } from "./advice.js";
import { session } from "./api.js";

const RETRY_MS = 2000;

// Calls `show` with each view, and with null while there is no connection. Returns a function that stops it.
export function watch(show) {
  let socket, timer;
  const connect = () => {
    const hex = [...new TextEncoder().encode(session.token)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
    const address = new URL("v1/screen", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    socket = new WebSocket(address, ["mien", `bearer.${hex}`]);
    socket.onmessage = ({ data }) => show(JSON.parse(data));
    socket.onclose = ({ code }) => {
      if (code === 4404) return;  // The server has no camera, and has said so.
      show(null);
      timer = setTimeout(connect, RETRY_MS);
    };
  };
  connect();
  return () => {
    clearTimeout(timer);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}

export function showFace(image, view) {
  image.style.visibility = view?.face ? "visible" : "hidden";
  if (view?.face) image.src = view.face;
  else image.removeAttribute("src");
}

// What is wrong with the camera or its stream, if anything is.
export function troubleIn(view) {
  if (view?.status === 404) return "This server has no camera.";
  return view?.status ? advice(view).text : view?.trouble;
}
