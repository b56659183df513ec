// The report's data, and elements. Text from users and models goes into them as text nodes alone, so it stays text.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent); // as `report_data.py` writes it
const textOf = (number) => data.texts[number];
const formatted = (count) => count.toLocaleString("en");
const counted = (count, one, many) => `${formatted(count)} ${count === 1 ? one : many}`;

function made(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

function button(className, label, action) {
  return Object.assign(made("button", className, label), { onclick: action });
}

// A button that opens the replies which match these filters.
function opener(className, label, filters) {
  const node = made("button", className, label);
  node.dataset.show = JSON.stringify(filters);
  return node;
}
