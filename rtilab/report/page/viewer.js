// The viewer's controls, for the report and the workbench. Positions are in pixels of the embedded picture.

const byId = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const data = JSON.parse(byId("data").textContent);
const { width, height } = data.model;
const canvas = byId("canvas");
const CAPTIONS = {
  colour: "Relit colour.",
  specular: "Specular enhancement: an artificial gloss that brings out relief.",
  normals: "Surface normals: red faces right, green up, blue the camera.",
  classes: "Classes, numbered as in the table.",
  confidence: "Confidence: amber is where two classes nearly tie.",
  anomalies: "Anomalies: red fits no class, amber is doubtful.",
};
const MOST_SCREEN_PIXELS_PER_PIXEL = 16;
// Chromium rounds a printed canvas's scale down to 64ths. Any other density would put the ruler out.
const PRINTED = { width: 680, height: 450, density: 4 };

// At a zoom of 1 the whole picture just fits.
const view = { mode: "colour", tool: "light", chosen: 0, light: data.light, x: width / 2, y: height / 2, zoom: 1 };
// What the workbench adds: tools that take a drag, drawings over the picture, and work after each draw.
const tools = {}, annotations = [numberClasses], afterDraw = [];
const notes = Object.assign(document.createElement("canvas"), { id: "notes" });
notes.style = "position: absolute; inset: 0; width: 100%; height: 100%; pointer-events: none";
byId("paper").after(notes);
const spots = [...all("[data-spot]")].map((button) => {
  const [x, y, across, down] = button.dataset.spot.split(",").map((pixels) => pixels / data.factor);
  const [left, top] = data.origin.map((pixels) => pixels / data.factor);
  return { button, x: x - left + across / 2, y: y - top + down / 2, across, down };
});
let render = await makeRenderer(canvas, data);
let isPending = false;

const fitting = () => Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
const magnification = () => fitting() * view.zoom;
const pans = () => view.tool === "pan" || (view.tool === "light" && view.mode === "normals");
const overlayInView = () => data.overlays?.find(({ mode }) => mode === view.mode);

function change(changes) {
  Object.assign(view, changes);
  if (!isPending) requestAnimationFrame(() => draw());
  isPending = true;
}

let printing = false;
function draw() {
  isPending = false;
  if (printing || !canvas.clientWidth) return;
  view.across = canvas.clientWidth / magnification();
  view.down = canvas.clientHeight / magnification();
  const keepInSight = (centre, seen, size) => (seen >= size ? size / 2 : clamp(centre, seen / 2, size - seen / 2));
  view.x = keepInSight(view.x, view.across, width);
  view.y = keepInSight(view.y, view.down, height);
  paint(view, Math.round(canvas.clientWidth * devicePixelRatio), Math.round(canvas.clientHeight * devicePixelRatio));
  showState();
  for (const work of afterDraw) work();
}

/** Draws on the layer above the picture, in pixels of the screen, which `toScreen` finds. */
function annotate(shown = view) {
  if (notes.width !== canvas.width || notes.height !== canvas.height) [notes.width, notes.height] = [canvas.width, canvas.height];
  // On the graphics card, Chromium keeps showing old drawings after a frame that only clears them.
  const pen = notes.getContext("2d", { willReadFrequently: true }), density = printing ? PRINTED.density : devicePixelRatio;
  const scale = canvas.width / density / shown.across;
  const toScreen = ([x, y]) => [(x - shown.x + shown.across / 2) * scale, (y - shown.y + shown.down / 2) * scale];
  pen.setTransform(density, 0, 0, density, 0, 0);
  pen.clearRect(0, 0, notes.width / density, notes.height / density);
  Object.assign(pen, { font: "bold 14px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const annotation of annotations) annotation(pen, toScreen);
}

function drawBadge(pen, text, [x, y], colour) {
  const across = Math.max(22, pen.measureText(text).width + 12), { a: density } = pen.getTransform();
  const [right, bottom] = [notes.width / density, notes.height / density];
  if (x < 0 || y < 0 || x > right || y > bottom) return;
  [x, y] = [clamp(x, across / 2, right - across / 2), clamp(y, 11, bottom - 11)];
  pen.beginPath();
  pen.roundRect(x - across / 2, y - 11, across, 22, 11);
  Object.assign(pen, { fillStyle: "black", strokeStyle: colour, lineWidth: 2 });
  pen.fill();
  pen.stroke();
  pen.fillStyle = "white";
  pen.fillText(text, x, y + 1);
}

function numberClasses(pen, toScreen) {
  for (const { label, colour, places = [] } of view.mode === "classes" ? data.classes : []) {
    if ([0, label].includes(view.chosen)) for (const place of places) drawBadge(pen, label, toScreen(place), colour);
  }
}

function paint(shown, across, down) {
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const sliders = ["exposure", "sharpness", "tint"].map((name) => [name, byId(name).valueAsNumber]);
  render({ ...shown, ...Object.fromEntries(sliders) });
  annotate(shown);
  spots.filter(({ button }) => !button.dataset.view).forEach((spot, number) => Object.assign(byId("marks").children[number].style, {
    left: `${50 + (100 * (spot.x - shown.x)) / shown.across}%`,
    top: `${50 + (100 * (spot.y - shown.y)) / shown.down}%`,
    width: `calc(${(100 * spot.across) / shown.across}% + 14px)`,
    height: `calc(${(100 * spot.down) / shown.down}% + 14px)`,
  }));
  if (data.mmPerPixel) showRuler(shown.across * data.factor * data.mmPerPixel);
}

function showRuler(seenMm) {
  const decade = 10 ** Math.floor(Math.log10(seenMm / 5));
  const mm = decade * [5, 2, 1].find((step) => step === 1 || step * decade <= seenMm / 5);
  Object.assign(byId("ruler"), { hidden: false, textContent: `${+mm.toPrecision(1)} mm` });
  byId("ruler").style.width = `${(100 * mm) / seenMm}%`;
}

function showState() {
  const [u, v, z] = view.light, degrees = (angle) => Math.round((angle * 180) / Math.PI + 360) % 360;
  const lamp = `${view.source ?? ""} Lamp at azimuth ${degrees(Math.atan2(v, u))}°, elevation ${degrees(Math.asin(z))}°.`;
  const only = view.mode === "classes" && data.classes.find(({ label }) => label === view.chosen);
  const subject = only ? `Class ${only.label}: ${only.name}.` : overlayInView()?.caption ?? CAPTIONS[view.mode];
  byId("caption").textContent = subject + (view.mode === "normals" ? "" : lamp);
  byId("bulb").setAttribute("transform", `translate(${100 * u} ${-100 * v})`);
  for (const key of ["mode", "tool"]) {
    for (const button of all(`[data-${key}]`)) button.setAttribute("aria-pressed", button.dataset[key] === view[key]);
  }
  for (const part of all("[data-for]")) part.hidden = !part.dataset.for.includes(view.mode);
  for (const row of all("[data-label]")) row.classList.toggle("chosen", +row.dataset.label === view.chosen);
  canvas.style.cursor = pans() ? "grab" : "crosshair";
  // On a phone, the page scrolls over a picture that is not zoomed.
  canvas.style.touchAction = view.zoom > 1 ? "none" : "";
}

function putLight(u, v) {
  const excess = Math.max(1, Math.hypot(u, v) / 0.995);
  [u, v] = [u / excess, v / excess];
  change({ light: [u, v, Math.sqrt(1 - u * u - v * v)] });
}

/** The pointer's distance from the middle of an element, in screen pixels. */
function fromMiddle(event, element = canvas) {
  const box = element.getBoundingClientRect();
  return [event.clientX - box.left - box.width / 2, event.clientY - box.top - box.height / 2];
}

function lightAt(event, element, share) {
  const [right, down] = fromMiddle(event, element), box = element.getBoundingClientRect();
  const radius = (share * Math.min(box.width, box.height)) / 2;
  putLight(right / radius, -down / radius);
}

const panBy = (right, down) => change({ x: view.x + right / magnification(), y: view.y + down / magnification() });

function zoomBy(ratio, [right, down] = [0, 0]) {
  panBy(right, down);
  view.zoom = clamp(view.zoom * ratio, 1, Math.max(4, MOST_SCREEN_PIXELS_PER_PIXEL / fitting()));
  panBy(-right, -down);
}

const fitAll = () => change({ zoom: 1 });

function placeOf(event) {
  const [right, down] = fromMiddle(event);
  return [view.x + right / magnification(), view.y + down / magnification()];
}

let labelMap = data.labels && { image: await loadImage(data.labels), box: [0, 0, width, height] };
const probe = Object.assign(document.createElement("canvas"), { width: 1, height: 1 }).getContext("2d", { willReadFrequently: true });
function labelAt([x, y]) {
  if (!labelMap) return 0;
  const { image, box: [left, top, across, down] } = labelMap;
  probe.clearRect(0, 0, 1, 1);
  probe.drawImage(image, Math.floor(((x - left) * image.width) / across), Math.floor(((y - top) * image.height) / down), 1, 1, 0, 0, 1, 1);
  return probe.getImageData(0, 0, 1, 1).data[0];
}

function describePointer(event) {
  const [x, y] = placeOf(event).map(Math.floor), value = labelAt(placeOf(event));
  const name = data.classes.find(({ label }) => label === value)?.name ?? "no class";
  const isInside = x >= 0 && y >= 0 && x < width && y < height;
  byId("pointer").textContent = isInside ? `${data.origin[0] + x * data.factor}, ${data.origin[1] + y * data.factor}: ${name}` : "";
}

const touches = new Map();
let hasPinched = false, toolInUse = null;
function drag(event) {
  const before = touches.get(event.pointerId);
  if (!before) return describePointer(event);
  touches.set(event.pointerId, event);
  const other = [...touches.values()].find((touch) => touch !== event);
  const [right, down] = [before.clientX - event.clientX, before.clientY - event.clientY];
  if (other) {
    hasPinched = true;
    const gap = (touch) => Math.max(1, Math.hypot(touch.clientX - other.clientX, touch.clientY - other.clientY));
    // The picture stays put under the finger that did not move.
    zoomBy(gap(event) / gap(before), fromMiddle(other));
  } else if (toolInUse) {
    toolInUse.move?.(placeOf(event), event);
  } else if (pans() || hasPinched || event.shiftKey || event.buttons > 1 || view.tool in tools) {
    panBy(right, down);
  } else if (event.type === "pointermove" || event.pointerType !== "touch") {
    lightAt(event, canvas, 1);
  }
}

function endTool(how) {
  toolInUse?.[how]?.();
  toolInUse = null;
}

const PEN_ERASER = 5;
let hasSeenPen = false;
canvas.onpointerdown = (event) => {
  // A hand rests on the screen while its pen draws, and once there is a pen, fingers only pan and zoom.
  const isTouch = event.pointerType === "touch";
  hasSeenPen ||= event.pointerType === "pen";
  if (isTouch && [...touches.values()].some(({ pointerType }) => pointerType === "pen")) return;
  if (!isTouch) touches.clear();
  hasPinched &&= touches.size > 0;
  endTool("cancel");
  canvas.setPointerCapture(event.pointerId);
  touches.set(event.pointerId, event);
  if (touches.size === 1 && !event.shiftKey && !(isTouch && hasSeenPen)) {
    toolInUse = event.button === PEN_ERASER ? tools.eraser : event.button === 0 ? tools[view.tool] : null;
  }
  if (toolInUse) toolInUse.start(placeOf(event), event);
  else drag(event);
};
canvas.onpointermove = drag;
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (touches.delete(event.pointerId)) endTool(event.type === "pointerup" ? "end" : "cancel");
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.onwheel = (event) => {
  // With the whole picture showing, scrolling down moves the page.
  if (view.zoom === 1 && event.deltaY > 0 && !event.ctrlKey) return;
  event.preventDefault();
  zoomBy(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -150, 150) / 400), fromMiddle(event));
};
canvas.onkeydown = (event) => {
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const ratio = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || (!arrow && ratio === undefined)) return;
  event.preventDefault();
  if (!arrow) zoomBy(ratio);
  else if (pans() || event.shiftKey) panBy(60 * arrow[0], 60 * arrow[1]);
  else putLight(view.light[0] + 0.08 * arrow[0], view.light[1] - 0.08 * arrow[1]);
};

const lamp = byId("lamp");
lamp.onpointerdown = lamp.onpointermove = (event) => {
  if (event.type === "pointerdown") lamp.setPointerCapture(event.pointerId);
  if (lamp.hasPointerCapture(event.pointerId)) lightAt(event, lamp, 100 / 108);
};
// The keys act on the picture, so it takes the focus back after a click, though not from a keyboard's Enter.
byId("viewer").addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button, #lamp")) canvas.focus({ preventScroll: true });
});
byId("zoom-in").onclick = () => zoomBy(1.5);
byId("zoom-out").onclick = () => zoomBy(1 / 1.5);
byId("fit").onclick = fitAll;
byId("controls").oninput = () => change({});
for (const button of all("[data-mode], [data-tool]")) button.onclick = () => change({ ...button.dataset, chosen: 0 });

function reveal(changes) {
  change(changes);
  byId("viewer").scrollIntoView({ behavior: "smooth", block: "nearest" });
}
for (const row of all("[data-label]")) {
  const label = +row.dataset.label;
  row.onclick = () => reveal({ mode: "classes", chosen: view.chosen === label ? 0 : label, zoom: 1 });
}
for (const { button, x, y, across, down } of spots) {
  button.onclick = () => {
    reveal({ mode: button.dataset.view ?? "anomalies", chosen: 0, x, y, zoom: 1 });
    zoomBy(Math.min(width, height) / Math.max(4 * across, 4 * down, 80));
  };
}

// Paper shows the current view, without the margins that the screen's shape adds.
addEventListener("beforeprint", () => {
  draw();
  printing = true;
  const shown = { ...view, across: Math.min(view.across, width), down: Math.min(view.down, height) };
  const scale = Math.min(PRINTED.width / shown.across, PRINTED.height / shown.down);
  const [across, down] = [shown.across, shown.down].map((length) => Math.ceil(length * scale));
  byId("stage").style.setProperty("--printed-width", `${across}px`);
  paint(shown, across * PRINTED.density, down * PRINTED.density);
  // Chromium prints a WebGL canvas blank if it was drawn this late.
  const paper = Object.assign(byId("paper"), { width: canvas.width, height: canvas.height });
  paper.getContext("2d").drawImage(canvas, 0, 0);
});
addEventListener("afterprint", () => {
  printing = false;
  change({});
});

// Phones take the graphics context away from a page in the background.
canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
canvas.addEventListener("webglcontextrestored", async () => {
  render = await makeRenderer(canvas, data);
  canvas.dispatchEvent(new Event("emptied"));
  change({});
});

document.body.classList.add("running");
new ResizeObserver(() => change({})).observe(canvas);
draw();
