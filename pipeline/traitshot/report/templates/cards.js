// Photos as cards in groups. A view's cards keep their places until the user opens a view again.
// A photo is `{id, path, thumbnail, original, fittedAs, guess: [labels], percent, finds: [{label, box}]}`.

const KEYS = [..."1234567890"];
const AT_FIRST = 48;
const AT_A_TIME = 240;

const photos = new Map();
/** By title, a function that gives the view's groups, or that fills `main` itself and gives none. */
const views = new Map();
let view;
let groups = [];
let cards = [];

const isOpen = (photo) => labels.of(photo).length === 0 && !photo.fittedAs?.length;
const canAccept = (photo) => isOpen(photo) && photo.guess?.length > 0;
const listed = (some) => some.map(nameOf).join(", ");
const sameLabels = (some, others) => some.length === others.length && some.every((label) => others.includes(label));

function byClass(some, labelsOf, hint) {
  const sorted = new Map(labels.classes.map((label) => [label, []]));
  for (const photo of some) for (const label of labelsOf(photo)) sorted.get(label)?.push(photo);
  return [...sorted].map(([label, photos]) => ({ title: nameOf(label), label, hint, photos }));
}

const byGuess = (some) => [
  ...byClass(some, (photo) => photo.guess?.slice(0, 1) ?? [], "the most doubtful first"),
  { title: "No guess", photos: some.filter((photo) => !photo.guess?.length) },
];
const byLabel = () => byClass(photos.values(), (photo) => labelsIn(labels.of(photo)), "as you labelled them");

function show(title) {
  deselect();
  [view, cards] = [title, []];
  find("main").replaceChildren();
  const wanted = views.get(title)();
  groups = (wanted ?? []).filter((group) => group.photos.length > 0 || group.grows);
  groups.forEach(addGroup);
  if (wanted && groups.length === 0) find("main").append(element("p", "There is no photo here yet."));
  document.body.classList.toggle("no-photos", !wanted);
  find("nav").replaceChildren(...[...views.keys()].map((own) =>
    element("button", own, { ariaCurrent: own === view, onclick: () => show(own) })));
  find("#scrolled").scrollTop = 0;
  draw();
  offer(cards.find((card) => isOpen(card.photo)));
}

function addGroup(group) {
  Object.assign(group, { section: find("main").appendChild(copyOf("#group")), cards: [] });
  find("h2", group.section).append(group.title, " ", element("small"));
  find(".accept-shown", group.section).onclick = () => {
    accept(acceptable(group));
    deselect();
  };
  find(".more", group.section).onclick = () => {
    group.grows?.();
    showMore(group, AT_A_TIME);
  };
  showMore(group, group.suggested ? Infinity : AT_FIRST);
}

/** A group gets its cards a part at a time, which keeps thousands of photos quick. */
function showMore(group, count) {
  for (const photo of group.photos.slice(group.cards.length, group.cards.length + count)) {
    const card = Object.assign(find(".cards", group.section).appendChild(copyOf("#card")), { photo, group, title: photo.path });
    Object.assign(find("img", card), { loading: "lazy", onload: takeShape, src: photo.thumbnail });
    card.onclick = (event) => (event.target.matches(".accept") ? [accept([card]), offer(card)] : pick(card, event));
    group.cards.push(card);
  }
  cards = groups.flatMap((own) => own.cards ?? []);
  drawGroup(group);
}

/** A class's group stands for that class, so its button leaves alone the photos whose guess has since changed. */
const acceptable = ({ cards, label }) =>
  cards.filter(({ photo }) => canAccept(photo) && (label === undefined || photo.guess.includes(label)));

function draw() {
  const counts = new Map();
  const labelled = [...labels.rows].filter(([id]) => photos.has(id));
  for (const [, rows] of labelled) for (const label of labelsIn(rows)) counts.set(label, (counts.get(label) ?? 0) + 1);
  ifChanged(find("#classes"), labels.classes, (box) => {
    box.replaceChildren(...labels.classes.map(classButton));
    find("#names").replaceChildren(...labels.classes.map((label) => new Option("", nameOf(label))));
  });
  labels.classes.forEach((label, place) => write(find("small", find("#classes").children[place]), counts.get(label) ?? ""));
  write(find("#progress"), `${labelled.length} of ${photos.size} labelled`);
  for (const button of document.querySelectorAll("#save, #reset")) button.disabled = labelled.length === 0;
  find("#undo").disabled = labels.history.length === 0;
  groups.forEach(drawGroup);
  drawLarge();
}

function classButton(label, place) {
  const button = element("button", nameOf(label), { className: "once", onclick: () => give(label) });
  if (KEYS[place]) button.prepend(element("kbd", KEYS[place]));
  button.append(element("small"));
  return button;
}

function drawGroup(group) {
  const [open, rest] = [acceptable(group).length, group.photos.length - group.cards.length];
  write(find("h2 small", group.section), [counted(group.photos.length, "photo"), group.hint].filter(Boolean).join(", "));
  write(find(".accept-shown", group.section), `Accept ${counted(open, "shown guess", "shown guesses")}`);
  Object.assign(find(".accept-shown", group.section), { disabled: open === 0, hidden: view === "My labels" });
  write(find(".more", group.section), group.grows ? "Show more" : `Show ${rest > AT_A_TIME ? `${AT_A_TIME} of ` : ""}${rest} more`);
  find(".more", group.section).hidden = rest === 0 && !group.grows;
  for (const card of group.cards) {
    const { photo } = card;
    ifChanged(card, [labels.of(photo), photo.guess, photo.percent, photo.finds, photo.looksLike], () => {
      card.classList.toggle("labelled", labels.of(photo).length > 0);
      find(".accept", card).hidden = !canAccept(photo);
      drawPhoto(photo, card);
    });
  }
}

/** What a card and the enlarged view both show. */
function drawPhoto(photo, within) {
  const given = labelsIn(labels.of(photo));
  const guess = photo.guess ? `${listed(photo.guess) || "no class"}?` : "";
  let note = photo.guess ? `${photo.percent}% sure` : "";
  if (given.length) note = content.live ? "" : sameLabels(given, photo.guess) ? "confirmed" : "corrected";
  if (photo.fittedAs?.length) note = `fitted as ${listed(photo.fittedAs)}`;
  if (photo.looksLike && !given.includes(photo.looksLike)) note = `looks like ${nameOf(photo.looksLike)}`;
  write(find("figcaption b", within), given.length ? `✓ ${listed(given)}` : guess);
  write(find("figcaption span", within), note);
  const marks = labels.of(photo).filter((row) => row.box);
  find(".boxes", within).replaceChildren(
    ...(marks.length ? [] : (photo.finds ?? [])).map(({ label, box }) => boxAt(box, "find", element("i", `${nameOf(label)}?`))),
    ...marks.map((row) => boxAt(row.box, "mark", element("button", `${nameOf(row.label)} ×`, {
      title: "Remove this mark", onclick: () => unmark(photo, row),
    }))),
  );
}

function boxAt([x0, y0, x1, y1], kind, ...caption) {
  const box = element("div", "", { className: `box ${kind}${y0 < 0.08 ? " high" : ""}${x0 > 0.6 ? " far" : ""}` });
  for (const [side, share] of Object.entries({ left: x0, top: y0, width: x1 - x0, height: y1 - y0 })) box.style[side] = `${100 * share}%`;
  box.append(...caption);
  return box;
}

function takeShape({ target: image }) {
  image.parentNode.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
}

function ifChanged(node, state, redraw) {
  if (node.drawn !== (node.drawn = JSON.stringify(state))) redraw(node);
}

function write(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

function notify(text) {
  Object.assign(find("#notice"), { textContent: text, hidden: text === "" });
}
