// A long list shows its first items, and a button that says how many there are.
for (const list of document.querySelectorAll("[data-first]")) {
  const button = Object.assign(document.createElement("button"), { textContent: `Show all ${list.children.length}` });
  let shown = Number(list.dataset.first);
  list.after(button);
  list.fold = (matches) => {
    [...list.children].forEach((item, place) => (item.hidden = matches ? !matches.includes(item) : place >= shown));
    button.hidden = Boolean(matches) || list.children.length <= shown;
  };
  button.onclick = () => {
    shown = Infinity;
    list.fold();
  };
  list.fold();
}

/** Wrap each occurrence of `wanted` in a mark, in place of the earlier marks, and say whether there is one. */
function mark(row, wanted) {
  for (const former of row.querySelectorAll("mark")) former.replaceWith(former.textContent);
  row.normalize();
  const pattern = new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi");
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (wanted && walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts) {
    for (const match of [...text.data.matchAll(pattern)].reverse()) {
      const range = new Range();
      range.setStart(text, match.index);
      range.setEnd(text, match.index + match[0].length);
      range.surroundContents(document.createElement("mark"));
    }
  }
  for (const folded of row.querySelectorAll("details")) folded.open = folded.querySelector("mark") !== null;
  return row.querySelector("mark") !== null;
}

for (const box of document.querySelectorAll("input[data-table]")) {
  box.oninput = () => {
    const [list, wanted] = [document.getElementById(box.dataset.table), box.value.trim()];
    const matches = [...list.children].filter((row) => mark(row, wanted));
    const found = matches.length ? `Found in ${matches.length} of ${list.children.length}.` : "Nothing matches.";
    list.fold(wanted ? matches : undefined);
    box.nextElementSibling.value = wanted ? found : "";
  };
}
