// The back end of `traitshot teach`: a server that keeps the labels in files, and learns from them meanwhile.

const POLL_EVERY = 150;  // milliseconds
const OFFERED_AT_A_TIME = 12;
const FEW_LEFT = 5;
const STOPPED = "traitshot teach has stopped. Start it again, and open the address that it prints.";

const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;
const inOrder = [];
const known = { labels: "", guesses: -1, answers: 0, revision: 0 };
let latest = { suggested: [], scores: [] };
let traits = [];

/** The server's answer. With a `body`, which is a file or a JSON value, the request is a POST. */
async function ask(path, body, query) {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const options = body === undefined ? {} : { method: "POST", ...(body instanceof Blob ? { body } : json) };
  const response = await fetch(address(path, query), options).catch(() => undefined);
  if (!response || response.status === 401) throw new Error(STOPPED);
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: `${response.statusText}.` }));
  throw new Error(detail);
}

async function change(path, body) {
  known.revision = (await ask(path, body).catch((error) => Promise.reject(new Error(`Not saved. ${error.message}`)))).revision;
}

labels.keep = async (changes) => {
  await change("labels", Object.fromEntries(changes));
  labels.take(changes);
};

// Following the server.

async function follow(fault) {
  try {
    const seen = latest.locates ? [cursor, ...cards.filter(isInView)].filter(Boolean).map((card) => card.photo.id) : [];
    take(await ask("state", undefined, { ...known, photos: inOrder.length, seen: seen.slice(0, 100).join(" ") }));
    if (find("#notice").textContent === fault) notify("");
    setTimeout(follow, POLL_EVERY);
  } catch (error) {
    notify(error.message);
    setTimeout(follow, 20 * POLL_EVERY, error.message);
  }
}

function take(state) {
  const isNew = state.photos.length || state.labels || state.guesses || state.answers.length
    || JSON.stringify([state.suspects, state.locates]) !== JSON.stringify([latest.suspects, latest.locates]);
  latest = state;
  for (const { id, path } of state.photos) {
    inOrder.push({ id, path, thumbnail: address(`photos/${id}`), original: address(`photos/${id}`, { large: true }) });
    photos.set(id, inOrder.at(-1));
  }
  if (state.labels && parseInt(state.labels.version) >= known.revision) {  // or it was sent before the last change
    [labels.rows, labels.classes] = [new Map(state.labels.rows), state.labels.classes];
    [traits, known.labels] = [state.labels.traits, state.labels.version];
  }
  known.guesses = state.guesses?.version ?? known.guesses;
  known.answers += state.answers.length;
  for (const answer of state.answers) inOrder[answer.place].closely = answer;
  if (isNew) inOrder.forEach((photo, place) => {
    photo.looksLike = state.suspects[photo.id];
    const [guess, percent] = state.guesses?.photos[place] ?? [];
    if (state.guesses) photo.whole = { guess, percent };
    takeGuess(photo, (state.locates ? photo.closely : photo.whole) ?? {});
  });
  const suspects = Object.keys(state.suspects).length;
  const wrong = suspects ? ` ${counted(suspects, "label looks", "labels look")} wrong: see "My labels".` : "";
  write(find("#activity"), state.activity + wrong);
  write(find("#estimate"), state.estimate);
  if (!view) show("Suggested");
  if (isNew) draw();
  offerMore();
  drawWords();
}

/** An earlier model's guess does not count if its class has since been renamed, or accepting it would bring that back. */
function takeGuess(photo, answer) {
  const { guess, percent, finds } = answer.guess?.every((label) => labels.classes.includes(label)) ? answer : {};
  if (photo.guess && guess && !sameLabels(photo.guess, guess)) photo.changedAt = performance.now();
  Object.assign(photo, { guess, percent, finds });
}

// The suggested photos are a stream. New ones join at its end, so nothing that is in view moves.

function suggestions(shown) {
  const wanted = latest.suggested.length ? latest.suggested.map((place) => inOrder[place]) : inOrder.slice(0, FEW_LEFT - 1);
  return wanted.filter((photo) => photo && isOpen(photo) && !shown.includes(photo)).slice(0, OFFERED_AT_A_TIME);
}

function offerMore() {
  const ahead = cards.slice(Math.max(0, cards.indexOf(cursor))).filter((card) => isOpen(card.photo));
  if (view !== "Suggested" || ahead.length >= FEW_LEFT) return;
  const before = cards.length;
  groups[0].grows();
  showMore(groups[0], Infinity);
  if (!cursor && ahead.length === 0 && cards[before] && isInView(cards[before])) offer(cards[before]);
}

views.set("Suggested", () => {
  const shown = suggestions([]);
  const grows = () => shown.push(...suggestions(shown));
  return [{ title: "Label these first", hint: "which teach the model most", suggested: true, photos: shown, grows }];
});
views.set("Guesses", () => byGuess(inOrder.filter(isOpen).sort((one, other) => (one.percent ?? 0) - (other.percent ?? 0))));
views.set("My labels", () => [
  { title: "These look wrong", hint: "each much nearer to another class", photos: inOrder.filter((photo) => photo.looksLike) },
  ...byLabel(),
]);

// Classes and their traits.

const edit = (path, body) => labels.inTurn(() => change(path, body).then(() => notify("")));

function rename(old, text) {
  const twin = text && classCalled(text);
  const merges = twin && twin !== old;
  if (merges && old && !confirm(`Make "${old}" a part of "${twin}"?`)) return;
  labels.history = [];  // its steps name the old class
  edit("classes", { old, new: merges ? twin : text });
}

function onSubmit(form, action) {
  form.onsubmit = (event) => {
    event.preventDefault();
    action(tidy(find("input", form).value));
    form.reset();
  };
}

/** Make `list` hold a node for each key. Nodes that stay are not touched, so that typing is never disturbed. */
function keepInStep(list, keys, make) {
  for (const node of [...list.children]) if (!keys.includes(node.key)) node.remove();
  keys.forEach((key, place) => {
    if (![...list.children].some((node) => node.key === key)) list.insertBefore(Object.assign(make(key), { key }), list.children[place]);
  });
}

function kindOf(label) {
  const kind = copyOf("#kind");
  Object.assign(find("input", kind), { value: label, onchange: ({ target }) => {
    if (tidy(target.value)) rename(label, tidy(target.value));
    target.value = label;
  } });
  find("button", kind).onclick = () => confirm(`Remove the class "${label}" and its traits?`) && rename(label, null);
  onSubmit(find("form", kind), (text) => edit("traits", { label, new: text }));
  return kind;
}

function traitOf(label, old) {
  const trait = copyOf("#trait");
  Object.assign(find("input", trait), { value: old, onchange: ({ target }) => edit("traits", { label, old, new: target.value }) });
  find("button", trait).onclick = ({ detail }) => detail < 2 && edit("traits", { label, old });
  return trait;
}

function drawWords() {
  if (view !== "Traits") return;
  keepInStep(find(".kinds"), labels.classes, kindOf);
  for (const kind of find(".kinds").children) {
    const own = [...new Set(traits.filter(([label]) => label === kind.key).map(([, text]) => text))];
    keepInStep(find(".traits", kind), own, (text) => traitOf(kind.key, text));
    for (const trait of find(".traits", kind).children) {
      const [, , score, share] = latest.scores.find(([label, text]) => label === kind.key && text === trait.key) ?? [];
      const parts = [score?.toFixed(2).replace(/^(?!-)/, "+"), share == null ? undefined : `counts ${Math.round(100 * share)}%`];
      write(find("small", trait), parts.filter(Boolean).join("\n"));
    }
  }
}

views.set("Traits", () => {
  find("main").append(copyOf("#words"));
  onSubmit(find(".add-class"), (text) => rename(null, text));
  find(".ask input").defaultValue = content.llm;
  onSubmit(find(".ask"), async (model) => {
    const button = Object.assign(find(".ask button"), { disabled: true, textContent: "Asking…" });
    find(".ask input").defaultValue = content.llm = model;
    await ask("describe", { model }).then(() => notify(""), (error) => notify(error.message));
    Object.assign(button, { disabled: false, textContent: "Ask it for traits" });
  });
  drawWords();
});

// Why an answer, a new photo's answer, and the export.

async function showWhy(title, file, query) {
  const [dialog, turn] = [find("#answer"), (showWhy.turn = {})];
  const fill = (heading, status, { picture, text = "" } = {}) => {
    if (turn !== showWhy.turn) return;
    write(find("h2", dialog), (title = heading));
    write(find("p", dialog), status);
    write(find("pre", dialog), text);
    Object.assign(find("img", dialog), { hidden: !picture }, picture && { src: picture });
  };
  fill(title, "Working out why…");
  if (!dialog.open) dialog.showModal();
  try {
    const row = query ? undefined : await ask("predict", file);
    if (row) fill(`${title}: ${row.name || "no class"}, ${Math.round(100 * row.confidence)}% sure`, "Working out why…");
    fill(title, "", await ask("explain", file, query));
  } catch (error) {
    fill(title, error.message);
  }
}

const tryOut = (file) => file && showWhy(file.name, file);

views.set("Try", () => {
  find("input", find("main").appendChild(copyOf("#trial"))).onchange = ({ target }) => {
    tryOut(target.files[0]);
    target.value = "";
  };
});
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => [event.preventDefault(), tryOut(event.dataTransfer.files[0])]);
find("#why").onclick = () => showWhy(cursor.photo.path.split(/[\\/]/).at(-1), new Blob(), { id: cursor.photo.id });
find("#answer").onclose = refocus;

find("#export").onclick = () => find("#exporting").showModal();
const exporters = document.querySelectorAll("#exporting button[value]");
for (const button of exporters) {
  button.onclick = async () => {
    for (const own of exporters) own.disabled = true;
    write(find("#exporting pre"), "Writing…");
    write(find("#exporting pre"), await ask("export", { precision: button.value }).then(({ text }) => text, (error) => error.message));
    for (const own of exporters) own.disabled = false;
  };
}

document.body.classList.add("live");
follow();
