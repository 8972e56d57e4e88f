// Users' text reaches the page only as text nodes and attribute values, never as markup.
const KEYS = [..."1234567890"];
const AT_FIRST = 48;
const AT_A_TIME = 240;
const MANY = 600;  // past this, the browser draws only what is in view

const find = (selector, within = document) => within.querySelector(selector);
const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const tidy = (text) => text.normalize("NFC").replace(/[\s\p{Cc}]+/gu, " ").trim();
const folded = (text) => tidy(text.normalize("NFKC").toLowerCase().replaceAll("_", " "));

const { classes, photos, formula, tableName } = JSON.parse(find("#content").textContent);
const labels = new Labels(draw);
const labelOf = (photo) => labels.byId.get(photo.id);
const isOpen = (photo) => labelOf(photo) === undefined && photo.fittedAs === null;
const nameOf = (label) => classes.find((own) => own.label === label)?.name ?? label;
const shownIn = (group) => group.photos.slice(0, group.shown);
const allShown = () => groups.flatMap(shownIn);

let selected = [];
let cursor;

// Building the page. A group gets its cards a part at a time, which keeps thousands of photos quick.

const guessedAs = (label) => photos.filter((photo) => !photo.suggested && photo.guess === label);
const groups = [
  { title: "Label these first", hint: "which teach the model most", photos: photos.filter((photo) => photo.suggested) },
  ...classes.map(({ label, name }) => ({ title: name, hint: "the most doubtful first", photos: guessedAs(label) })),
].filter((group) => group.photos.length > 0);

function addGroup(group) {
  group.section = find("main").appendChild(copyOf("#group"));
  const count = `${group.photos.length} ${group.photos.length === 1 ? "photo" : "photos"}`;
  find("h2", group.section).append(group.title, " ", element("small", `${count}, ${group.hint}`));
  find(".accept-shown", group.section).onclick = () => accept(shownIn(group));
  find(".more", group.section).onclick = () => {
    showMore(group, AT_A_TIME);
    draw();
  };
  group.shown = 0;
  showMore(group, group.photos[0].suggested ? Infinity : AT_FIRST);
}

function showMore(group, count) {
  for (const photo of group.photos.slice(group.shown, group.shown + count)) {
    photo.card = find(".cards", group.section).appendChild(copyOf("#card"));
    photo.card.title = photo.path;
    Object.assign(find("img", photo.card), { loading: photos.length > MANY ? "lazy" : "eager", src: photo.thumbnail });
    photo.card.onclick = (event) => (event.target.matches(".accept") ? accept([photo]) : pick(photo, event));
    group.shown += 1;
  }
}

function addClass(own) {
  const key = KEYS[find("#classes").children.length];
  own.button = find("#classes").appendChild(element("button", own.name));
  if (key) own.button.prepend(element("kbd", key));
  own.button.append(element("small", ""));
  own.button.onclick = () => give(own.label);
  find("#names").append(new Option("", own.name));
}

// Showing the labels.

function draw() {
  const counts = new Map();
  for (const label of photos.map(labelOf)) if (label !== undefined) counts.set(label, (counts.get(label) ?? 0) + 1);
  for (const label of counts.keys()) if (!classes.some((own) => own.label === label)) classes.push({ label, name: label });
  for (const own of classes) {
    if (!own.button) addClass(own);
    write(find("small", own.button), counts.get(own.label) ?? "");
  }
  const total = [...counts.values()].reduce((sum, count) => sum + count, 0);
  write(find("#progress"), `${total} of ${photos.length} labelled`);
  find("#save").disabled = find("#reset").disabled = total === 0;
  find("#undo").disabled = !labels.canUndo;
  notify(labels.survivesReload ? "" : "This browser does not let the page keep your labels. Save them before you leave.");
  groups.forEach(drawGroup);
}

function drawGroup(group) {
  const open = shownIn(group).filter(isOpen).length;
  const rest = group.photos.length - group.shown;
  write(find(".accept-shown", group.section), `Accept ${open} shown ${open === 1 ? "guess" : "guesses"}`);
  find(".accept-shown", group.section).disabled = open === 0;
  write(find(".more", group.section), `Show ${rest > AT_A_TIME ? `${AT_A_TIME} of ` : ""}${rest} more`);
  find(".more", group.section).hidden = rest === 0;
  for (const photo of shownIn(group)) if (!("drawn" in photo) || photo.drawn !== labelOf(photo)) drawCard(photo);
}

function drawCard(photo) {
  const label = (photo.drawn = labelOf(photo));
  const guess = `${nameOf(photo.guess)}?`;
  const doubt = photo.fittedAs === null ? `${photo.percent}% sure` : `fitted as ${nameOf(photo.fittedAs)}`;
  const verdict = label === photo.guess ? "confirmed" : "corrected";
  photo.card.classList.toggle("labelled", label !== undefined);
  find(".accept", photo.card).hidden = photo.fittedAs !== null;
  write(find("b", photo.card), label === undefined ? guess : `✓ ${nameOf(label)}`);
  write(find("span", photo.card), label === undefined || photo.fittedAs !== null ? doubt : verdict);
}

function drawLarge() {
  if (find("#large").hidden) return;
  const image = find("#large img");
  image.onerror = () => Object.assign(image, { onerror: null, src: cursor.thumbnail });
  image.src = cursor.original;
  find("#large").classList.toggle("left", cursor.card.getBoundingClientRect().right > innerWidth / 2);
  write(find("#large figcaption"), cursor.path);
}

function write(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

function notify(text) {
  Object.assign(find("#notice"), { textContent: text, hidden: text === "" });
}

// Selecting.

function select(photo, all = [photo]) {
  for (const former of selected) former.card.classList.remove("selected");
  [cursor, selected] = [photo, all];
  for (const own of selected) own.card.classList.add("selected");
  cursor.card.focus({ preventScroll: true });
  drawLarge();
}

function pick(photo, { shiftKey, ctrlKey, metaKey }) {
  if (shiftKey) {
    const shown = allShown();
    const [from, to] = [shown.indexOf(selected[0] ?? cursor), shown.indexOf(photo)];
    select(photo, from <= to ? shown.slice(from, to + 1) : shown.slice(to, from + 1).reverse());
  } else if (ctrlKey || metaKey) {
    select(photo, selected.includes(photo) ? selected.filter((own) => own !== photo) : [...selected, photo]);
  } else {
    select(photo);
  }
}

function goTo(photo, modifiers = {}) {
  pick(photo, modifiers);
  photo.card.scrollIntoView({ block: "nearest" });
}

function move(steps, modifiers) {
  const shown = allShown();
  goTo(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(cursor) + steps))], modifiers);
}

const columns = () => getComputedStyle(cursor.card.parentNode).gridTemplateColumns.split(" ").length;

// Labelling.

function give(label) {
  labels.set(selected, () => label);
  move(1);
}

/** A guess never replaces a label that the user gave, or one that the model was fitted on. */
function accept(some) {
  labels.set(some.filter(isOpen), (photo) => photo.guess);
  cursor.card.focus({ preventScroll: true });
}

function undo() {
  const photo = labels.undo();
  if (photo?.card) goTo(photo);
}

function clear() {
  labels.set(selected, () => undefined);
  cursor.card.focus({ preventScroll: true });
}

function enlarge(visible = find("#large").hidden) {
  find("#large").hidden = !visible;
  select(cursor, selected);
}

/** Typed text means a class that exists, unless it differs by more than case and spacing. */
function classCalled(text) {
  const by = (field, form) => classes.find((own) => form(own[field]) === form(text));
  return by("label", tidy) ?? by("label", folded) ?? by("name", folded);
}

function save() {
  const href = URL.createObjectURL(new Blob([labels.table(photos, formula)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: tableName }).click();
  notify(`Your browser is saving ${tableName}. Add it to the sources of traitshot fit, as the last.`);
  cursor.card.focus({ preventScroll: true });
}

const ACTIONS = new Map([
  ["ArrowLeft", (shift) => move(-1, shift)],
  ["ArrowRight", (shift) => move(1, shift)],
  ["ArrowUp", (shift) => move(-columns(), shift)],
  ["ArrowDown", (shift) => move(columns(), shift)],
  ["Enter", () => [accept(selected), move(1)]],
  ["Delete", clear],
  ["Backspace", clear],
  ["z", undo],
  ["Z", undo],
  [" ", () => enlarge()],
  ["Escape", () => enlarge(false)],
  ["/", () => find("#name").focus()],
  ...KEYS.map((key, place) => [key, () => classes[place] && give(classes[place].label)]),
]);

addEventListener("keydown", (event) => {
  const { key, target, shiftKey } = event;
  const forTheBrowser = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  const forTheControl = target.matches("input") ? key !== "Escape" : target.matches("button") && [" ", "Enter"].includes(key);
  if (forTheBrowser || forTheControl || !ACTIONS.has(key)) return;
  event.preventDefault();
  ACTIONS.get(key)({ shiftKey });
});

find("#name").oninput = ({ target: { value } }) => {
  write(find("#apply"), tidy(value) && !classCalled(value) ? "Label as a new class" : "Label");
};
find("#typed").onsubmit = (event) => {
  event.preventDefault();
  const text = tidy(find("#name").value);
  if (text) give(classCalled(text)?.label ?? text);
  event.target.reset();
  write(find("#apply"), "Label");
};
find("#clear").onclick = clear;
find("#undo").onclick = undo;
find("#enlarge").onclick = () => enlarge();
find("#large").onclick = () => enlarge(false);
find("#save").onclick = save;
find("#reset").onclick = () => labels.set(photos, () => undefined);

find("main").classList.toggle("many", photos.length > MANY);
groups.forEach(addGroup);
draw();
goTo(allShown().find(isOpen) ?? allShown()[0]);
