// Choosing a scan: from files, by dropping them on its card, or from the examples.

const examples = fetch("page/examples.json").then((response) => response.json());

async function fetchExample(name) {
  const intrinsics = name.replace(/\.png$/, ".json");
  return Promise.all([...new Set([name, intrinsics])].map(
    async (each) => new File([await (await fetch(`examples/${each}`)).blob()], each),
  ));
}

export function picker(element, onChoice) {
  element.append(document.querySelector("#picker").content.cloneNode(true));
  element.querySelector("span").textContent = element.dataset.label;
  const [input, select, card] = [element.querySelector("input"), element.querySelector("select"), element.closest(".card")];
  examples.then((names) => select.append(...names.filter((name) => !name.endsWith(".json")).map((name) => new Option(name))));

  const chooseFiles = () => {
    select.value = "";
    onChoice([...input.files]);
  };
  input.addEventListener("change", chooseFiles);
  select.addEventListener("change", async () => {
    const name = select.value;
    input.value = "";
    onChoice([]);
    const files = name ? await fetchExample(name) : [];
    if (select.value === name) onChoice(files);
  });
  card.addEventListener("dragover", (event) => {
    event.preventDefault();
    card.classList.add("dropping");
  });
  card.addEventListener("dragleave", () => card.classList.remove("dropping"));
  card.addEventListener("drop", (event) => {
    event.preventDefault();
    card.classList.remove("dropping");
    input.files = event.dataTransfer.files;
    chooseFiles();
  });
}
