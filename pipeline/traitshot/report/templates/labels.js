/** The labels that the user gave, by photo id. They stay in the browser's storage, under the page's address. */
class Labels {
  #key = `traitshot review ${location.pathname}`;
  #history = [];
  byId = new Map();
  survivesReload = true;

  constructor(onChange) {
    this.onChange = onChange;
    this.#load();
    addEventListener("storage", () => {  // the same page in another tab
      this.#load();
      onChange();
    });
    addEventListener("beforeunload", (event) => this.survivesReload || event.preventDefault());
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  /** Give each photo the label `labelOf(photo)`, or none for undefined, as one step that can be undone. */
  set(photos, labelOf) {
    const changed = photos.filter((photo) => this.byId.get(photo.id) !== labelOf(photo));
    if (changed.length === 0) return;
    this.#history.push(changed.map((photo) => [photo, this.byId.get(photo.id)]));
    this.#write(changed.map((photo) => [photo, labelOf(photo)]));
  }

  /** Take back the last step, and return its first photo. */
  undo() {
    const step = this.#history.pop();
    if (step) this.#write(step);
    return step?.[0][0];
  }

  /** CSV with a row for each of `photos` that has a label. A cell that matches `formula` gets an apostrophe. */
  table(photos, formula) {
    const isFormula = new RegExp(`^(?:${formula})`);
    const cell = (text) => `"${isFormula.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
    const labelled = photos.filter((photo) => this.byId.has(photo.id));
    return "path,label\n" + labelled.map((photo) => `${cell(photo.path)},${cell(this.byId.get(photo.id))}\n`).sort().join("");
  }

  #write(pairs) {
    for (const [photo, label] of pairs) {
      if (label === undefined) this.byId.delete(photo.id);
      else this.byId.set(photo.id, label);
    }
    try {
      localStorage.setItem(this.#key, JSON.stringify([...this.byId]));
      this.survivesReload = true;
    } catch {
      this.survivesReload = false;
    }
    this.onChange();
  }

  #load() {
    try {
      this.byId = new Map(JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      // Storage is blocked. The first change finds that out too, and the page then says so.
    }
  }
}
