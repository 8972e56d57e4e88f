// The back end of `traitshot review`: photos in the page, and labels in the browser's storage under its address.

const STORED = `traitshot review ${location.pathname}`;
const modelClasses = [...names.keys()];
let survivesReload = true;

function load() {
  const stored = (key) => JSON.parse(localStorage.getItem(key)) ?? [];
  labels.rows.clear();
  labels.classes = [...modelClasses];
  try {
    // Release 0.2.0 stored a photo's label as text.
    const rows = stored(STORED).map(([id, own]) => [id, typeof own === "string" ? [{ label: own }] : own]);
    const [former = [], order = []] = stored(`${STORED} classes`);
    const used = new Set([...modelClasses, ...rows.flatMap(([, own]) => labelsIn(own))]);
    const kept = sameLabels(former, modelClasses) ? order : order.filter((label) => used.has(label));
    labels.classes = [...new Set([...kept, ...modelClasses])];
    labels.take(rows);
  } catch {
    // Storage is blocked. The first change finds that out too, and the page then says so.
  }
}

labels.keep = (changes) => {
  labels.take(changes);
  try {
    localStorage.setItem(STORED, JSON.stringify([...labels.rows]));
    localStorage.setItem(`${STORED} classes`, JSON.stringify([modelClasses, labels.classes]));
    survivesReload = true;
  } catch {
    survivesReload = false;
    notify("This browser does not let the page keep your labels. Save them before you leave.");
  }
};

/** CSV with a row for each label. A cell that a spreadsheet would run gets an apostrophe. */
function table() {
  const isFormula = new RegExp(`^(?:${content.formula})`);
  const cell = (text) => `"${isFormula.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
  const lines = [...photos.values()].flatMap((photo) => labels.of(photo).map(({ label, suggested }) =>
    `${[photo.path, label, suggested ? photo.pile : ""].map(cell).join(",")}\n`));
  return `path,label,pile\n${lines.sort().join("")}`;
}

find("#save").onclick = () => {
  const href = URL.createObjectURL(new Blob([table()], { type: "text/csv" }));
  element("a", "", { href, download: content.tableName }).click();
  write(find("#activity"), `Your browser is saving ${content.tableName}. Add it to the sources of traitshot fit, as the last.`);
  refocus();
};
addEventListener("storage", () => [load(), draw()]);  // the same page in another tab
addEventListener("beforeunload", (event) => survivesReload || event.preventDefault());

for (const photo of content.photos) photos.set(photo.id, photo);
views.set("Guesses", () => [
  { title: "Label these first", hint: "which teach the model most", suggested: true, photos: content.photos.filter((photo) => photo.suggested) },
  ...byGuess(content.photos.filter((photo) => !photo.suggested)),
]);
views.set("My labels", byLabel);
load();
show("Guesses");
