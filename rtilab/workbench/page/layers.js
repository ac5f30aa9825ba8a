// Fetches pictures of the part in view, one screen pixel for each of theirs at most.

const MOST_SIDE = 4096;
const loaded = {}, loading = new Set();
const afterLayer = [];

/** The visible box of the frame, and the size of its picture. */
function windowInView(density = devicePixelRatio) {
  const span = (middle, seen, size) => [Math.max(0, Math.floor(middle - seen / 2)), Math.min(size, Math.ceil(middle + seen / 2))];
  const [[left, right], [top, bottom]] = [span(view.x, view.across, width), span(view.y, view.down, height)];
  return windowOf([left, top, right - left, bottom - top], magnification() * density);
}

function windowOf(box, scale) {
  scale = Math.min(scale, 1, MOST_SIDE / Math.max(box[2], box[3]));
  return { box, width: Math.max(1, Math.round(box[2] * scale)), height: Math.max(1, Math.round(box[3] * scale)) };
}

/** Asks for one picture at a time, so that a fast drag skips the views that it has already left. */
async function want(name, address, query, version, isSmooth = false) {
  const full = `${address}?${new URLSearchParams(query)}`, key = `${full} ${version}`;
  if (loaded[name] === key || loading.has(name)) return;
  loading.add(name);
  try {
    const response = await ask(full);
    const image = await createImageBitmap(await response.blob(), { colorSpaceConversion: "none" });
    // From two screen pixels a pixel, each shows as a square.
    render.place(name, image, isSmooth && (name === "whole" || magnification() < 2), query.box);
    for (const listener of afterLayer) listener(name, { image, query, version, ...JSON.parse(response.headers.get("X-Facts")) });
  } catch (error) {
    if (!(error instanceof TypeError)) tell(error.message, true);
  }
  loaded[name] = key;
  loading.delete(name);
  change({});
}

let paged = null;
function nearestFrame() {
  // Several frames may share one light.
  if (paged?.light === view.light) return state.frames.find(({ index }) => index === paged.index);
  const nearness = ({ light, remark }) => light.reduce((sum, part, axis) => sum + part * view.light[axis], remark ? -9 : 0);
  return state.frames.reduce((best, frame) => (nearness(frame) > nearness(best) ? frame : best));
}

function showFrame(frame) {
  [paged, byId("originals").checked] = [frame, true];
  change({ light: frame.light });
}

function turnPage(step) {
  showFrame(state.frames.at((state.frames.indexOf(nearestFrame()) + step) % state.frames.length));
}

const overlayName = () => (overlayInView() ? view.mode : "classes");

function fetchLayers() {
  if (!state.frames.length) return;
  const seen = windowInView(), frame = byId("originals").checked && nearestFrame();
  const source = frame ? ` Frame ${frame.index + 1}, ${frame.name}${frame.remark && ` (${frame.remark})`}.` : "";
  if (source !== view.source) change({ source });
  const lit = frame ? { frame: frame.index } : { u: view.light[0], v: view.light[1] };
  want("photo", "photo", { ...seen, ...lit }, `${state.framesNumber} ${magnification() < 2}`, true);
  if (view.zoom > 1 && !loading.has("photo")) {
    want("whole", "photo", { ...windowOf([0, 0, width, height], 500 / Math.max(width, height)), ...lit }, 0, true);
  }
  if (["normals", "specular"].includes(view.mode)) want("normals", "normals", windowInView(1), state.framesNumber, true);
  if (view.mode === "confidence") want("anomaly", "confidence", windowInView(1), state.mapNumber);
  if (view.mode === "classes") want("paint", "paint", windowInView(1), state.editNumber);
  if (["classes", "confidence"].includes(view.mode) || overlayInView()) {
    want("labels", "labels", { ...windowInView(1), overlay: overlayName() }, state.mapNumber);
  }
  document.body.classList.toggle("sharp", !loading.size);
}

const sought = new Set();
async function findOverlay() {
  const name = view.mode;
  if (!["cracks", "changes"].includes(name)) return;
  byId("legend").replaceChildren(...(overlayInView()?.classes ?? []).map(({ name, colour }) => {
    const item = document.createElement("li"), swatch = document.createElement("i");
    swatch.style.background = colour;
    item.append(swatch, name);
    return item;
  }));
  if (sought.has(name)) return;
  sought.add(name);
  const overlay = await post(`overlay?name=${name}`, {}, `Looking for ${name}…`);
  if (overlay) data.overlays.push(overlay);
  else sought.delete(name);
  change(overlay || view.mode !== name ? {} : { mode: "colour" });
}

/** The picture in view without its overlay, which rtilab draws with a legend. */
function saveFigure() {
  const overlay = view.mode === "classes" || overlayInView() ? { overlay: overlayName() } : {};
  const { box } = windowInView(), scale = Math.min(magnification() * devicePixelRatio, MOST_SIDE / Math.max(box[2], box[3]));
  const [across, down] = [box[2], box[3]].map((length) => Math.round(length * scale));
  const shown = { x: box[0] + box[2] / 2, y: box[1] + box[3] / 2, across: box[2], down: box[3] };
  paint({ ...view, ...shown, mode: overlay.overlay ? "colour" : view.mode }, across, down);
  const copy = new OffscreenCanvas(across, down).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  change({});
  const style = byId("tint").valueAsNumber ? "tint" : "outline";
  const query = new URLSearchParams({ box, width: across, height: down, style, ...overlay });
  post(`save/figure?${query}`, copy.getImageData(0, 0, across, down).data, "Saving…");
}

let modeBehindBare = "classes";
byId("bare").onclick = () => {
  if (view.mode !== "colour") modeBehindBare = view.mode;
  change({ mode: view.mode === "colour" ? modeBehindBare : "colour" });
};
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("save-figure").onclick = saveFigure;
for (const button of all("[data-save]")) button.onclick = () => lastEdit.then(() => post(`save/${button.dataset.save}`, {}, "Saving…"));
canvas.addEventListener("emptied", () => Object.keys(loaded).forEach((name) => delete loaded[name]));
stateListeners.push(() => {
  byId("shots").setAttribute("d", state.frames.map(({ light: [u, v] }) => `M${100 * u},${-100 * v}h0`).join(""));
});
Object.assign(CAPTIONS, { cracks: "Cracks.", changes: "Changes.", spheres: "Mirror spheres." });
afterDraw.push(fetchLayers, findOverlay);
change({ mode: "classes" });
