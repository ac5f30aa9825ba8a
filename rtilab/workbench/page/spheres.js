// Checks the lights against mirror spheres. rtilab counts from the middle of a pixel, the viewer from its corner.

let spheres = null, hasSought = false, diameter = null;
let corrections = { circles: [], highlights: {} };
const fromMiddles = ([x, y]) => [x + 0.5, y + 0.5], toMiddles = ([x, y]) => [x - 0.5, y - 0.5];

async function checkSpheres(changes) {
  const isFirst = !spheres, wanted = { ...corrections, ...changes };
  const answer = await post("spheres", wanted, "Measuring the spheres…");
  if (!answer) return change(spheres ? {} : { tool: "circle" });
  [spheres, corrections] = [answer, wanted];
  const measured = state.frames.filter(({ name }) => name in spheres.frames);
  byId("light-table").tBodies[0].replaceChildren(...measured.map((frame) => {
    const { isClear, movedDegrees } = spheres.frames[frame.name];
    const row = Object.assign(document.createElement("tr"), { onclick: () => showFrame(frame) });
    const verdict = frame.name in corrections.highlights ? "placed" : isClear ? "clear" : "unclear";
    for (const text of [frame.name, verdict, movedDegrees === null ? "" : `${movedDegrees.toFixed(1)}°`]) row.insertCell().textContent = text;
    [row.cells[1].className, row.cells[2].className] = [isClear ? "" : "bad", "number"];
    return row;
  }));
  if (isFirst) {
    const [x, y, radius] = spheres.circles[0];
    change({ x, y, zoom: 1, tool: "highlight" });
    zoomBy(Math.min(canvas.clientWidth, canvas.clientHeight) / (3 * radius) / fitting());
  }
  change({});
}

const circleOf = ([from, to]) => [...toMiddles([(from[0] + to[0]) / 2, (from[1] + to[1]) / 2]), distance(from, to) / 2];

let highlight;
Object.assign(tools, {
  highlight: {
    start: (place) => (highlight = place),
    move: (place) => (highlight = place),
    end: () => checkSpheres({ highlights: { ...corrections.highlights, [nearestFrame().name]: toMiddles(highlight) } }),
  },
  circle: {
    start: (place) => (diameter = [place, place]),
    move: (place) => (diameter[1] = place),
    cancel: () => (diameter = null),
    end() {
      const drawn = circleOf(diameter), isClick = drawn[2] * magnification() < 3;
      const others = (spheres?.circles ?? []).filter((circle) => distance(circle, drawn) > Math.max(circle[2], drawn[2]));
      diameter = null;
      const circles = isClick ? others : [...others, drawn];
      const isOnOne = ([, point]) => circles.some((circle) => distance(circle, point) < circle[2]);
      checkSpheres({ circles, highlights: Object.fromEntries(Object.entries(corrections.highlights).filter(isOnOne)) });
    },
  },
});

annotations.push((pen, toScreen) => {
  if (view.mode !== "spheres") return;
  for (const circle of [...(spheres?.circles ?? []), ...(diameter ? [circleOf(diameter)] : [])]) {
    drawCircle(pen, toScreen(fromMiddles(circle)), circle[2] * magnification(), "#ffd166");
  }
  const { highlights = [], isClear } = spheres?.frames[nearestFrame().name] ?? {};
  for (const place of highlights) drawCircle(pen, toScreen(fromMiddles(place)), 10, isClear ? "#3fb98a" : "#ff5555");
});

byId("save-lights").onclick = () => post("save/lights", corrections, "Saving…");

afterDraw.push(() => {
  if (view.mode !== "spheres" || !state.frames.length) {
    if (["highlight", "circle"].includes(view.tool)) change({ tool: "light" });
    return;
  }
  if (!byId("originals").checked) showFrame(nearestFrame());
  for (const row of byId("light-table").tBodies[0].rows) row.classList.toggle("picked", row.cells[0].textContent === nearestFrame().name);
  if (!hasSought) checkSpheres({});
  hasSought = true;
});
