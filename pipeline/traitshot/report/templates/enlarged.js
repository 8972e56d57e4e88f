// The enlarged view of the selected photo. The classes stay above it, so every control and key works there too.

/** A box that the user has drawn, and that the next class will name. */
let pendingMark;

const isEnlarged = () => !find("#large").hidden;

function enlarge(visible = !isEnlarged()) {
  if (visible && !cursor) move(0);
  if (!cursor) return;
  find("#large").hidden = !visible;
  offer(cursor);
}

function drawLarge() {
  if (!isEnlarged()) return;
  const [{ photo }, image] = [cursor, find("#large img")];
  ifChanged(image, photo.id, () => {
    image.removeAttribute("src");  // or the last photo would stay in view while this one loads
    image.onerror = () => Object.assign(image, { onerror: null, src: photo.thumbnail });
    Object.assign(image, { onload: takeShape, src: photo.original });
  });
  ifChanged(find("#large"), [photo, labels.of(photo), pendingMark], (large) => {
    drawPhoto(photo, large);
    if (pendingMark) find(".boxes", large).append(boxAt(pendingMark, "pending", element("i", "Which class?")));
  });
  write(find("#large small"), photo.path.split(/[\\/]/).at(-1) + (content.live ? ". Click or drag to mark a detail." : ""));
  find("#accept").disabled = !canAccept(photo);
}

/** The photo keeps the mark's label. */
function unmark(photo, mark) {
  labels.set([photo], () => {
    const rest = labels.of(photo).filter((row) => JSON.stringify(row) !== JSON.stringify(mark));
    return labelsIn(rest).includes(mark.label) ? rest : [...rest, { ...mark, box: null }];
  });
  refocus();
}

function startMark(down) {
  if (down.button || down.target.matches("button")) return;
  const [picture, frame] = [down.currentTarget, down.currentTarget.getBoundingClientRect()];
  const span = (from, to, start, size) =>
    [Math.min(from, to), Math.max(from, to)].map((at) => Math.max(0, Math.min(1, (at - start) / size)));
  picture.setPointerCapture(down.pointerId);
  picture.onlostpointercapture = () => (picture.onpointermove = null);
  picture.onpointermove = (moved) => {
    const end = Math.hypot(moved.clientX - down.clientX, moved.clientY - down.clientY) < 6 ? down : moved;
    const [x0, x1] = span(down.clientX, end.clientX, frame.left, frame.width);
    const [y0, y1] = span(down.clientY, end.clientY, frame.top, frame.height);
    pendingMark = [x0, y0, x1, y1];
    drawLarge();
  };
  picture.onpointermove(down);
}

if (content.live) find("#large .picture").onpointerdown = startMark;
find("#large").tabIndex = -1;
find("#enlarge").onclick = () => enlarge();
find("#close").onclick = () => enlarge(false);
find("#previous").onclick = () => move(-1);
find("#next").onclick = () => move(1);
find("#accept").onclick = acceptSelection;
