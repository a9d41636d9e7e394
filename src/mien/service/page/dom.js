// Making elements. Names and notes come from users, so text is only ever set as text.

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (text, onclick, ariaLabel = null) => (
  make("button", { type: "button", className: "quiet", onclick, ariaLabel }, text)
);

// Each cell carries its column's heading, which a narrow screen shows beside it.
export function addRow(table, ...cells) {
  const headings = [...table.tHead.rows[0].cells];
  const row = table.tBodies[0].insertRow();
  cells.forEach((content, column) => {
    const cell = row.insertCell();
    cell.append(content);
    cell.dataset.heading = headings[column].className ? "" : headings[column].textContent;
  });
  return row;
}

export function onSubmit(form, handler) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handler(Object.fromEntries(new FormData(form)));
  });
}

// The name goes in the tab's state and not in the address, so that the browser's history does not keep it.
// With `news` of a change of name, the page takes the place of the one under the old name.
export function showPerson(name, news) {
  history[news ? "replaceState" : "pushState"]({ name, news }, "", "#person");
  dispatchEvent(new PopStateEvent("popstate"));
}

export function personLink(name, text = name) {
  const onclick = (event) => {
    event.preventDefault();
    showPerson(name);
  };
  return make("a", { href: "#person", onclick }, text);
}
