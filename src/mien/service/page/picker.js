// Choosing a scan: from files, by dropping them on its card, or from the examples.

import { advice } from "./advice.js";
import { button, onSubmit } from "./dom.js";
import { count } from "./words.js";

const examples = fetch("page/examples.json").then((response) => response.json()).catch(() => []);
const isCameraFile = (file) => /\.(json|ya?ml)$|metadata.*\.csv$/i.test(file.name);
const isImage = (file) => /\.(png|tiff?|exr|raw|npy|csv)$/i.test(file.name);

async function fetchExample(name) {
  return Promise.all([...new Set([name, name.replace(/\.png$/, ".json")])].map(
    async (each) => new File([await (await fetch(`examples/${each}`)).arrayBuffer()], each),
  ));
}

// A camera may save its next scan under the same name, so what is judged and sent is a copy.
const copied = (files) => Promise.all(files.map(async (file) => new File([await file.arrayBuffer()], file.name)));

export class Picker {
  #scans = [];
  #camera = null;
  #loading = Promise.resolve();
  #waiting = 0;

  // `onChange` is called at once when the choice stops being what it was, and again when the new one is ready.
  // It is told whether the scan is another one, and not the same one read in another way.
  constructor(form, onChange) {
    form.append(document.querySelector("#picker").content.cloneNode(true));
    Object.assign(this, { form, onChange });
    const { files, example, units, scale } = form.elements;
    examples.then((names) => example.append(...names.filter((name) => !isCameraFile({ name })).map((name) => new Option(name))));

    files.addEventListener("change", () => {
      this.#takeFiles([...files.files]);
      files.value = "";  // Or else choosing a file of the same name again would go unnoticed.
    });
    example.addEventListener("change", () => this.#take(example.value ? fetchExample(example.value) : [], true));
    const details = form.querySelector("details");
    details.addEventListener("input", ({ target }) => { (target === scale ? units : scale).value = ""; });
    details.addEventListener("change", () => onChange(false));
    onSubmit(form, () => onChange(false));

    const card = form.closest(".card");
    for (const kind of ["dragover", "dragleave", "drop"]) {
      card.addEventListener(kind, (event) => {
        event.preventDefault();
        card.classList.toggle("dropping", kind === "dragover");
        if (kind === "drop") this.#takeFiles([...event.dataTransfer.files]);
      });
    }
  }

  // The fields of an upload, or null while there is no scan.
  get fields() {
    const { units, scale } = this.form.elements;
    if (this.#waiting || !this.#scans.length) return null;
    return { scan: this.#scans, intrinsics: this.#camera, units: units.value, scale: scale.value };
  }

  get label() {
    return this.#scans.length > 1 ? `${count(this.#scans.length, "frame")} from ${this.#scans[0].name}` : this.#scans[0]?.name;
  }

  // The advice for a problem with this scan, with the controls that it speaks of.
  explain(problem) {
    const { text, controls } = advice(problem);
    const details = this.form.querySelector("details");
    const actions = [];
    if (controls.includes("unit")) details.open = true;
    if (controls.includes("camera") && this.#scans.some(isImage)) {
      actions.push(button(this.#camera ? "Add another camera file" : "Add the camera file", () => this.form.elements.files.click()));
    }
    if (problem.uncertain) actions.push(button("Try again", () => this.onChange(false)));
    return { text, actions };
  }

  #takeFiles(files) {
    const another = !files.every(isCameraFile);
    if (another) this.form.elements.example.value = "";
    if (files.length) this.#take(copied(files), another);
  }

  // A camera file that comes alone joins the scan that is there, or else waits for the next. Choices take
  // effect in the order in which they were made, however long each takes to load.
  #take(loading, another) {
    const loaded = Promise.resolve(loading).catch(() => null);
    this.#waiting++;
    this.onChange(another);
    this.#loading = this.#loading.then(async () => {
      const files = await loaded;
      if (another) {
        if (this.#scans.length) this.#camera = null;
        this.#scans = files?.filter((file) => !isCameraFile(file)) ?? [];
        this.form.elements.units.value = this.form.elements.scale.value = "";
      }
      const cameras = files?.filter(isCameraFile) ?? [];
      const stem = this.#scans[0]?.name.replace(/\.\w+$/, "");
      this.#camera = cameras.find((file) => file.name.startsWith(stem)) ?? cameras[0] ?? this.#camera;
      this.#describe(files);
      if (!--this.#waiting) this.onChange(false);
    });
  }

  #describe(files) {
    const camera = this.#camera && `the camera file ${this.#camera.name}`;
    const text = !files ? "That file could not be opened. Choose it again."
      : this.label ? [this.label, camera].filter(Boolean).join(", with ")
      : camera ? `Now choose the depth image that goes with ${camera}.` : "";
    this.form.querySelector(".chosen").textContent = text;
  }
}
