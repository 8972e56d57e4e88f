// The user's labels. Their text reaches the page only as text nodes and attribute values, never as markup.

const find = (selector, within = document) => within.querySelector(selector);
const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);
const element = (tag, textContent = "", more = {}) => Object.assign(document.createElement(tag), { textContent }, more);
const counted = (number, noun, plural = `${noun}s`) => `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
const tidy = (text) => text.normalize("NFC").replace(/[\s\p{Cc}]+/gu, " ").trim();

const content = JSON.parse(find("#content").textContent);

const labels = {
  /** By photo id, a list of `{label, box, suggested}`. A box is [x0, y0, x1, y1] in fractions of the photo. */
  rows: new Map(),
  /** Every class, in the order of their keys. New ones go last, so no key ever changes. */
  classes: [],
  history: [],
  /** The back end sets this. It keeps a list of [id, rows], calls `take`, and throws if it could not. */
  keep: undefined,
  queue: Promise.resolve(),

  of: (photo) => labels.rows.get(photo.id) ?? [],

  /** Give each photo `rowsFor(photo)`, as one step that can be undone. */
  set(photos, rowsFor) {
    return this.inTurn(async () => {
      const changed = photos.filter((photo) => JSON.stringify(rowsFor(photo)) !== JSON.stringify(this.of(photo)));
      if (changed.length === 0) return;
      const before = changed.map((photo) => [photo.id, this.of(photo)]);
      await this.keep(changed.map((photo) => [photo.id, rowsFor(photo)]));
      this.history.push(before);
    });
  },

  /** Take back the last step, and give its first photo's id. */
  undo() {
    return this.inTurn(async () => {
      if (this.history.length === 0) return;
      await this.keep(this.history.at(-1));
      return this.history.pop()[0][0];
    });
  },

  take(changes) {
    for (const [id, rows] of changes) {
      if (rows.length) this.rows.set(id, rows);
      else this.rows.delete(id);
      for (const { label } of rows) if (!this.classes.includes(label)) this.classes.push(label);
    }
  },

  /** Steps run one after another, and the page shows each only once the back end has kept it. */
  inTurn(step) {
    return (this.queue = this.queue.then(step).catch((error) => notify(error.message)).finally(draw));
  },
};

const names = new Map(content.names);
const nameOf = (label) => names.get(label) ?? label;
const labelsIn = (rows) => [...new Set(rows.map((row) => row.label))];

/** Typed text means a class that exists if `fit` would take the two for a slip of the pen. */
function classCalled(text) {
  const key = (own) => tidy(own.normalize("NFKC").toUpperCase().toLowerCase().replace(/\p{Cf}/gu, "").replaceAll("_", " "))
    .replace(/^(\d+)\.0$|(?<=[\p{L}\p{N}]{2})\.$/u, "$1");
  const by = (form, field = String) => labels.classes.find((label) => form(field(label)) === form(text));
  return by(tidy) ?? by(key) ?? by(key, nameOf);
}
