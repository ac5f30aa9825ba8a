// The brush, the eraser, polygons and the ruler.

const POLYGON = "Click each corner, then the first again or Enter; Esc cancels.";
const GESTURES = {
  light: "Drag, or press the arrows, to move the light.",
  pan: "Drag, or press the arrows, to pan.",
  brush: "Drag to paint the picked class: 1–9 or Alt-click picks, [ and ] size the brush.",
  eraser: "Drag over paint to erase it. So does a pen's other end.",
  keep: `${POLYGON} Only what is inside is segmented.`,
  "leave out": `${POLYGON} What is inside is left out.`,
  ruler: "Drag to measure.",
  highlight: "Click this frame's highlight on a sphere.",
  circle: "Drag across a sphere, from rim to rim. A click inside a circle removes it.",
};
const ALWAYS = "Wheel, pinch or + − zooms. Right-drag, Shift-drag or two fingers pan.";
const BY_KEYS = "Arrows and Space draw too.";

// Strokes are drawn here until rtilab's own picture of the paint holds them.
let strokes = [], corners = [], measured = null, cursor = null;
const brushWidth = () => Math.max(1, Math.round(byId("brush-size").valueAsNumber / magnification()));
const distance = ([x, y], [u, v]) => Math.hypot(x - u, y - v);

function brushOf(labelNow) {
  let stroke;
  return {
    start(place, event) {
      stroke = event.altKey ? null : { label: labelNow(), points: [place], width: brushWidth() };
      if (stroke) strokes.push(stroke);
      else pick(labelAt(place));
      if (view.mode !== "classes") change({ mode: "classes" });
    },
    move: (place) => stroke?.points.push(place),
    cancel: () => (strokes = strokes.filter((each) => each !== stroke)),
    async end() {
      const sent = stroke;
      if (!sent) return;
      const answer = await edit("paint", { label: sent.label, points: sent.points, width: sent.width, name: newName ?? "" });
      sent.editNumber = answer?.state.editNumber ?? -1;
      dropShownStrokes();
    },
  };
}

let paintShown = -1;
function dropShownStrokes() {
  strokes = strokes.filter(({ editNumber = Infinity }) => editNumber > paintShown);
  change({});
}

function closePolygon() {
  if (corners.length >= 3) edit(view.tool, { points: corners });
  corners = [];
}

let corner;
const polygon = {
  start: (place) => (corner = place),
  move: (place) => (corner = place),
  end() {
    if (corners.length >= 3 && distance(corner, corners[0]) * magnification() < 12) closePolygon();
    else corners.push(corner);
  },
};

Object.assign(tools, {
  brush: brushOf(() => picked),
  eraser: brushOf(() => 0),
  keep: polygon,
  "leave out": polygon,
  ruler: { start: (place) => (measured = [place, place]), move: (place) => (measured[1] = place) },
});

/** A line that shows on any ground, unless it has a colour of its own. */
function drawLine(pen, points, lineWidth = 1.5, colour = null) {
  pen.beginPath();
  // A line of no length is not drawn, but a dab must be.
  for (const point of [[points[0][0] + 0.01, points[0][1]], ...points]) pen.lineTo(...point);
  strokePath(pen, lineWidth, colour);
}

function drawCircle(pen, middle, radius, colour = "white") {
  pen.beginPath();
  pen.arc(...middle, radius, 0, 2 * Math.PI);
  strokePath(pen, 1.5, null, colour);
}

function strokePath(pen, lineWidth, colour, core = "white") {
  Object.assign(pen, { lineCap: "round", lineJoin: "round" });
  for (const [strokeStyle, more] of colour ? [[colour, 0]] : [["black", 2], [core, 0]]) {
    Object.assign(pen, { strokeStyle, lineWidth: lineWidth + more }).stroke();
  }
}

annotations.push((pen, toScreen) => {
  for (const { label, points, width } of strokes) {
    drawLine(pen, points.map(toScreen), width * magnification(), data.classes[label - 1]?.colour ?? "#000a");
  }
  if (tools[view.tool] !== polygon) corners = [];
  if (corners.length) {
    drawLine(pen, [...corners, cursor ?? corners.at(-1)].map(toScreen));
    drawCircle(pen, toScreen(corners[0]), 6);
  }
  if (measured && view.tool === "ruler") {
    const pixels = distance(...measured), [x, y] = toScreen(measured[1]);
    const text = data.mmPerPixel ? `${+(pixels * data.mmPerPixel).toPrecision(3)} mm` : `${pixels.toFixed(1)} pixels`;
    drawLine(pen, measured.map(toScreen));
    drawBadge(pen, text, [x, Math.max(y - 20, 0)], "white");
    byId("pointer").textContent = text;
  }
  const isRound = ["brush", "eraser"].includes(view.tool);
  if (cursor && view.tool in tools) drawCircle(pen, toScreen(cursor), isRound ? (brushWidth() * magnification()) / 2 : 3);
});

for (const type of ["pointerdown", "pointermove", "pointerup", "pointerleave"]) {
  canvas.addEventListener(type, (event) => {
    cursor = type === "pointerleave" ? null : placeOf(event);
    if (view.tool in tools) annotate();
  });
}

/** Returns whether the key was one for drawing without a pointer. */
function drawByKey({ key, shiftKey }) {
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key], tool = tools[view.tool];
  if (!tool || shiftKey || !(arrow || [" ", "Enter", "Escape"].includes(key))) return false;
  cursor ??= [view.x, view.y];
  if (arrow) {
    cursor = cursor.map((at, axis) => at + (8 * arrow[axis]) / magnification());
    toolInUse?.move?.(cursor);
  } else if (key === "Escape") {
    endTool("cancel");
    [corners, measured] = [[], null];
  } else if (key === "Enter") {
    closePolygon();
  } else if (toolInUse) {
    endTool("end");
  } else {
    (toolInUse = tool).start(cursor, {});
    if (tool === polygon) endTool("end");
  }
  return true;
}

function takeKey(event) {
  const key = event.key.toLowerCase(), hasControl = event.ctrlKey || event.metaKey;
  const button = [...all("[data-key]")].find(({ dataset }) => dataset.key === (key === "z" && event.shiftKey ? "y" : key));
  if (button && (!hasControl || button.dataset.edit)) button.click();
  else if (hasControl) return false;
  else if (/^[1-9]$/.test(key)) pick(+key);
  else if (key === "[" || key === "]") byId("brush-size").stepUp(key === "[" ? -3 : 3);
  else return event.target === canvas && drawByKey(event);
  return true;
}

addEventListener("keydown", (event) => {
  if (event.target.matches("input:not([type]), select") || event.altKey || !takeKey(event)) return;
  event.preventDefault();
  event.stopPropagation();
  change({});
}, { capture: true });

afterLayer.push((name, { version }) => {
  if (name !== "paint") return;
  paintShown = version;
  dropShownStrokes();
});
afterDraw.push(() => (byId("gestures").textContent = `${GESTURES[view.tool]} ${view.tool in tools ? BY_KEYS : ""} ${ALWAYS}`));
canvas.focus();
