// Selecting and labelling. No action labels a photo that the user has neither chosen nor got before their eyes.

const TIME_TO_READ = 700;  // milliseconds

let selected = [];
let cursor;
/** Whether the page made the selection. The user's clicks then start a new one, and never add to it. */
let offered = false;

function select(card, all = [card]) {
  for (const former of selected) former.classList.remove("selected");
  [cursor, selected, offered, pendingMark] = [card, all, false, undefined];
  for (const own of selected) own.classList.add("selected");
  write(find("#chosen"), selected.length ? `, ${selected.length} selected` : "");
  drawLarge();
}

function deselect() {
  find("#large").hidden = true;
  select(undefined, []);
}

function pick(card, { shiftKey, ctrlKey, metaKey } = {}) {
  notify("");
  const own = offered ? [] : selected;
  if (shiftKey && own.length) {
    const [from, to] = [cards.indexOf(own[0]), cards.indexOf(card)];
    select(card, from <= to ? cards.slice(from, to + 1) : cards.slice(to, from + 1).reverse());
  } else if (ctrlKey || metaKey || pickingSeveral()) {
    select(card, own.includes(card) ? own.filter((other) => other !== card) : [...own, card]);
  } else {
    select(card);
  }
  refocus();
}

function offer(card) {
  if (!card) return deselect();
  select(card);
  offered = true;
  card.scrollIntoView({ block: "nearest" });
  if (!document.activeElement.matches("input")) refocus();
}

function move(steps, { shiftKey } = {}) {
  if (!cursor) return offer(cards.find(isInView) ?? cards[0]);
  const card = cards[Math.max(0, Math.min(cards.length - 1, cards.indexOf(cursor) + steps))];
  if (!shiftKey || isEnlarged()) return offer(card);
  offered = false;
  pick(card, { shiftKey });
  card.scrollIntoView({ block: "nearest" });
}

/** On to the photo after the selection. After the last one nothing is selected, so no further key relabels it. */
const advance = () => offer(cards[Math.max(...selected.map((card) => cards.indexOf(card))) + 1]);
const refocus = () => (isEnlarged() ? find("#large") : (cursor ?? document.body)).focus({ preventScroll: true });
const columns = () => (cursor ? getComputedStyle(cursor.parentNode).gridTemplateColumns.split(" ").length : 1);
const pickingSeveral = () => find("#several").ariaPressed === "true";

function isInView(card) {
  const [own, frame] = [card.getBoundingClientRect(), find("#scrolled").getBoundingClientRect()];
  return own.top + own.height / 2 > frame.top && own.top + own.height / 2 < frame.bottom;
}

/** Whether an action may go ahead. A selection that is wholly out of view is shown instead. */
function seesSelection() {
  notify(selected.length ? "" : "Select a photo first.");
  if (selected.length === 0) return false;
  if (isEnlarged() || selected.some(isInView)) return true;
  selected.at(-1).scrollIntoView({ block: "center" });
  notify("Nothing was changed, because the selection was out of view. Here it is.");
  return false;
}

function relabel(some, rowsFor) {
  const suggested = new Set(some.filter((card) => card.group.suggested).map((card) => card.photo));
  labels.set(some.map((card) => card.photo), (photo) => rowsFor(photo).map(({ label, box }) => (
    { label, box: box ?? null, suggested: suggested.has(photo) || labels.of(photo).some((row) => row.suggested) })));
}

/** A mark takes the class. Where a photo may have several labels, a class goes on and off, and the selection stays. */
function give(label) {
  if (!seesSelection()) return false;
  const [box, some] = [pendingMark, selected];
  const has = (photo) => labels.of(photo).some((row) => row.label === label);
  relabel(some, (photo) => {
    const rows = labels.of(photo).map((row) => (content.multiLabel ? row : { ...row, label }));
    if (box) return [...rows.filter((row) => row.box || row.label !== label), { label, box }];
    if (content.multiLabel && some.every((card) => has(card.photo))) return rows.filter((row) => row.label !== label);
    return rows.some((row) => row.label === label) ? rows : [...rows, { label }];
  });
  if (box) select(cursor);
  else if (!content.multiLabel) advance();
  refocus();
  return true;
}

/** A guess never replaces a label, and one that has only just changed is not the one that the user meant. */
function accept(some) {
  const open = some.filter((card) => canAccept(card.photo));
  const read = open.filter(({ photo }) => !(performance.now() - photo.changedAt < TIME_TO_READ));
  const guesses = new Map(read.map(({ photo }) => [photo, photo.guess.map((label) => ({ label }))]));
  relabel(read, (photo) => (isOpen(photo) ? guesses.get(photo) : labels.of(photo)));
  notify(read.length < open.length ? "A guess has just changed, so it was not accepted. Have another look." : "");
  return read.length === open.length;
}

const acceptSelection = () => seesSelection() && accept(selected) && advance();

function clear() {
  if (seesSelection()) relabel(selected, () => []);
  refocus();
}

async function undo() {
  const id = await labels.undo();
  if (id) offer(cards.find((card) => card.photo.id === id));
}

function escape() {
  if (document.activeElement === find("#name") || find("#name").value) {
    find("#typed").reset();
    find("#name").blur();
  } else if (pendingMark) select(cursor);
  else if (isEnlarged()) enlarge(false);
  else deselect();
  refocus();
}

const MOVES = new Map([
  ["ArrowLeft", (event) => move(-1, event)],
  ["ArrowRight", (event) => move(1, event)],
  ["ArrowUp", (event) => move(-columns(), event)],
  ["ArrowDown", (event) => move(columns(), event)],
]);
const ACTIONS = new Map([
  ["Enter", acceptSelection],
  ["Delete", clear],
  ["Backspace", clear],
  ["z", undo],
  ["Z", undo],
  [" ", () => enlarge()],
  ["Escape", escape],
  ["/", () => find("#name").select()],
  ...KEYS.map((key, place) => [key, () => place < labels.classes.length && give(labels.classes[place])]),
]);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const forTheBrowser = (event.ctrlKey || event.metaKey || event.altKey) && key !== "z";
  const forTheControl = target.matches("input") ? key !== "Escape" : target.matches("button") && [" ", "Enter"].includes(key);
  if (event.repeat && forTheControl && target.matches("button")) event.preventDefault();
  if (forTheBrowser || forTheControl || find(".no-photos, dialog[open]") || !(MOVES.has(key) || ACTIONS.has(key))) return;
  event.preventDefault();
  if (MOVES.has(key)) MOVES.get(key)(event);
  else if (!event.repeat) ACTIONS.get(key)();
});

// The second click of a double click would reach the next photo.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest(".once")) return;
  event.stopPropagation();
  event.preventDefault();
}, { capture: true });

find("#name").oninput = ({ target: { value } }) => {
  write(find("#apply"), tidy(value) && classCalled(value) === undefined ? "Label as a new class" : "Label");
};
find("#typed").onreset = () => write(find("#apply"), "Label");
find("#typed").onsubmit = (event) => {
  event.preventDefault();
  const text = tidy(find("#name").value);
  if (!text || !give(classCalled(text) ?? text)) return;
  event.target.reset();
  find("#name").blur();
  refocus();
};
find("#clear").onclick = clear;
find("#undo").onclick = undo;
find("#several").onclick = ({ target }) => {
  target.ariaPressed = !pickingSeveral();
  refocus();
};
find("#reset").onclick = () => {
  const labelled = [...photos.values()].filter((photo) => labels.of(photo).length);
  if (confirm(`Remove your labels from ${counted(labelled.length, "photo")}?`)) labels.set(labelled, () => []);
};
find("#notice").onclick = () => notify("");
history.scrollRestoration = "manual";
