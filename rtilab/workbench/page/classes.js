// The class table. The picked class is the one that the brush paints and the buttons act on.

let picked = 1, newName = null, newLabel = 0, places = {};
const rows = byId("class-table").tBodies[0];

/** With the new class, which exists only here until it is painted. */
function listedClasses() {
  const colour = data.palette.find((free) => state.classes.every(({ colour }) => colour !== free));
  const added = { label: state.classes.length + 1, name: newName, colour, description: "paint some of it", isNew: true };
  return [...state.classes, ...(newName === null ? [] : [added])];
}

function pick(label) {
  if (listedClasses().some((each) => each.label === label)) picked = label;
  showClasses();
}

function addRow() {
  const row = rows.appendChild(byId("class-row").content.firstElementChild.cloneNode(true));
  const label = rows.children.length, field = row.querySelector("input");
  row.onclick = () => pick(label);
  field.onchange = () => {
    if (label > state.classes.length) newName = field.value;
    else edit("rename", { label, name: field.value });
  };
  field.onkeydown = (event) => event.key === "Enter" && canvas.focus();
}

function showClasses() {
  // The map has caught up with the stroke that began the new class.
  if (newName !== null && state.classes.length >= newLabel) newName = null;
  const listed = listedClasses(), merge = byId("merge");
  data.classes = listed.map((each) => ({ ...each, places: places[each.label] }));
  picked = clamp(picked, 1, Math.max(listed.length, 1));
  while (rows.children.length < listed.length) addRow();
  while (rows.children.length > listed.length) rows.lastChild.remove();
  listed.forEach((each, index) => {
    const row = rows.children[index], [badge, field, swatch, words] = row.querySelectorAll("button, input, i, span span");
    const amount = each.area?.toPrecision(3) ?? each.pixels;
    row.className = `${each.label === picked ? "picked" : ""} ${each.isAside ? "aside" : ""}`;
    [badge.textContent, badge.style.borderColor, words.textContent] = [each.label, each.colour, each.description];
    swatch.style.background = each.appearance ?? "none";
    if (field !== document.activeElement) Object.assign(field, { value: each.name, placeholder: `class ${each.label}` });
    row.cells[2].textContent = each.isNew ? "" : each.isAside ? "aside" : `${(100 * each.share).toFixed(1)}%`;
    row.cells[3].textContent = each.isNew ? "" : (+amount).toLocaleString("en", { maximumSignificantDigits: 3 });
  });
  const current = state.classes[picked - 1], others = state.classes.filter((each) => each !== current);
  if (merge !== document.activeElement) {
    merge.replaceChildren(new Option("Merge into", ""), ...others.map(({ label, name }) => new Option(`${label} ${name}`, label)));
  }
  byId("aside").textContent = current?.isAside ? "Bring back" : "Set aside";
  merge.disabled = byId("aside").disabled = !current;
  for (const id of ["split", "more", "fewer"]) byId(id).disabled = !current || state.isPainted;
  byId("add").disabled = !state.classes.length;
  byId("remarks").replaceChildren(...state.notes.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
  change({});
}

byId("add").onclick = () => {
  [newName, newLabel] = [newName ?? "", state.classes.length + 1];
  pick(newLabel);
  change({ tool: "brush", mode: "classes" });
};
byId("split").onclick = () => edit("split", { label: picked });
byId("aside").onclick = () => edit("aside", { label: picked });
byId("more").onclick = () => edit("count", { label: state.classes.length + 1 });
byId("fewer").onclick = () => edit("count", { label: Math.max(state.classes.length - 1, 1) });
byId("merge").onchange = ({ target }) => {
  edit("merge", { label: picked, other: +target.value });
  canvas.focus();
};
stateListeners.push(showClasses);
afterLayer.push((name, layer) => {
  if (name !== "labels" || layer.query.overlay !== "classes") return;
  [labelMap, places] = [{ image: layer.image, box: layer.query.box }, layer.places];
  document.body.dataset.map = layer.mapNumber;
  showClasses();
});
