"use strict";
const element = (id) => document.getElementById(id);
const { rows, pictures, ratings, formatVersion, key, saveAs } = JSON.parse(element("data").textContent);
const fields = ["question", "answer"];
const textsOf = (source) => Object.fromEntries(fields.map((field) => [field, source[field]]));
const unsaved = new Map(); // used only where the browser refuses to store

// Each pair is stored on its own, so that two tabs cannot overwrite each other's work.
function recall(name) {
  try {
    return unsaved.get(name) ?? JSON.parse(localStorage.getItem(`${key}-${name}`));
  } catch {
    return null;
  }
}

function remember(name, value) {
  try {
    localStorage.setItem(`${key}-${name}`, JSON.stringify(value));
  } catch {
    unsaved.set(name, value);
    element("warning").hidden = false;
  }
}

const original = (index) => rows[index].review?.original ?? textsOf(rows[index]);
const state = (index) => recall(index) ?? { verdict: "pending", ...rows[index].review, ...textsOf(rows[index]) };
const isChanged = (index, texts) => fields.some((field) => texts[field] !== original(index)[field]);
let place = recall("place") ?? Math.max(0, rows.findIndex((_, index) => state(index).verdict === "pending"));
let rating = 0;

function drawPhotograph(row) {
  const { width, height, url } = pictures[row.image];
  const svg = element("photograph");
  const [image, boxes] = svg.children;
  const set = (node, values) => Object.entries(values).forEach(([name, value]) => node.setAttribute(name, value));
  set(svg, { viewBox: `0 0 ${width} ${height}`, "aria-label": row.image });
  set(image, { width, height, href: url });
  boxes.replaceChildren(...(row.hints ?? []).map(({ box: [x, y, right, bottom] }) => {
    const box = document.createElementNS(svg.namespaceURI, "rect");
    set(box, { class: "hint", x, y, width: right - x, height: bottom - y });
    return box;
  }));
}

function drawRatings(current) {
  element("ratings").replaceChildren(...ratings.map((name, position) => {
    const line = Object.assign(document.createElement("div"), { className: `rating${position === rating ? " next" : ""}` });
    line.append(Object.assign(document.createElement("span"), { textContent: name }));
    for (let value = 1; value <= 5; value++) {
      const button = Object.assign(document.createElement("button"), { textContent: value });
      button.setAttribute("aria-pressed", current[name] === value);
      button.onclick = () => rate(value, position);
      line.append(button, " ");
    }
    return line;
  }));
}

function draw() {
  const [row, current] = [rows[place], state(place)];
  const counts = { accepted: 0, edited: 0, rejected: 0, pending: 0 };
  rows.forEach((_, index) => counts[state(index).verdict]++);
  element("counts").textContent = Object.entries(counts).map(([verdict, count]) => `${count} ${verdict}`).join(", ");
  Object.assign(element("progress"), { max: rows.length, value: rows.length - counts.pending });
  element("place").textContent = `${place + 1} of ${rows.length}`;
  Object.assign(element("verdict"), { textContent: current.verdict, className: current.verdict });
  fields.forEach((field) => (element(field).value = (current.draft ?? current)[field]));
  element("about").textContent = [row.image, ...Object.entries(row.scores ?? {}).map((score) => score.join(" "))].join(" · ");
  drawPhotograph(row);
  drawRatings(current);
}

const typed = () => Object.fromEntries(fields.map((field) => [field, element(field).value.trim()]));
const change = (changes) => remember(place, { ...state(place), ...changes });

function go(index) {
  document.activeElement.blur();
  [place, rating] = [Math.min(Math.max(index, 0), rows.length - 1), 0];
  remember("place", place);
  draw();
}

function decide(accepts) {
  const texts = accepts ? typed() : {};
  const empty = fields.find((field) => texts[field] === "");
  if (empty) return element(empty).focus();
  change({ ...texts, draft: undefined, verdict: !accepts ? "rejected" : isChanged(place, texts) ? "edited" : "accepted" });
  go(place + 1);
}

function rate(value, position = rating) {
  change({ [ratings[position]]: value });
  rating = (position + 1) % ratings.length;
  draw();
}

function save() {
  const lines = rows.map((row, index) => {
    const current = state(index);
    const review = { format_version: formatVersion, verdict: current.verdict };
    ratings.forEach((name) => (review[name] = current[name]));
    if (isChanged(index, current)) review.original = original(index);
    return `${JSON.stringify({ ...row, ...textsOf(current), review })}\n`;
  });
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  Object.assign(document.createElement("a"), { href, download: saveAs }).click();
}

const actions = {
  accept: () => decide(true),
  reject: () => decide(false),
  edit: () => element("question").focus(),
  previous: () => go(place - 1),
  next: () => go(place + 1),
  undo: () => (remember(place, { verdict: "pending", ...original(place) }), go(place)),
  save,
};
const keys = { a: "accept", r: "reject", e: "edit", arrowleft: "previous", arrowright: "next", u: "undo", s: "save" };
Object.entries(actions).forEach(([id, action]) => (element(id).onclick = action));
fields.forEach((field) => (element(field).oninput = () => change({ draft: typed() })));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const pressed = event.key.toLowerCase();
  const whileEditing = { enter: actions.accept, escape: () => (change({ draft: undefined }), go(place)) };
  const otherwise = /^[1-5]$/.test(pressed) ? () => rate(Number(pressed)) : actions[keys[pressed]];
  const action = fields.includes(event.target.id) ? whileEditing[pressed] : otherwise;
  if (action) {
    event.preventDefault();
    action();
  }
});
window.addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
draw();
