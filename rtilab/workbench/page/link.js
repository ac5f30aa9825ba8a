// The link to rtilab: the state of the analysis comes in, and edits go out in the order made.

let state = { version: -1, frames: [], classes: [], notes: [] };
let unanswered = 0, isConnected = true, lastEdit = Promise.resolve();
const stateListeners = [showStatus];

function tell(text, isBad = false) {
  Object.assign(byId("message"), { textContent: text && text[0].toUpperCase() + text.slice(1), className: isBad ? "bad" : "" });
}

async function ask(address, body) {
  const response = await fetch(address, body === undefined ? {} : { method: "POST", body });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** The answer; or nothing, after saying why. */
async function post(address, body, waiting = "") {
  tell(waiting);
  try {
    const answer = await (await ask(address, ArrayBuffer.isView(body) ? body : JSON.stringify(body ?? {}))).json();
    tell(answer.message ?? "");
    return answer;
  } catch (error) {
    tell(error instanceof TypeError ? "Not saved: rtilab does not answer." : error.message, true);
  }
}

let hasLostEdit = false;
function edit(action, details = {}) {
  unanswered++;
  showStatus();
  return (lastEdit = lastEdit.then(async () => {
    const answer = await post("edit", { action, object_number: data.objectNumber, ...details });
    unanswered--;
    hasLostEdit = !answer;
    takeState(answer?.state ?? state);
    return answer;
  }));
}

function takeState(fresh) {
  if (fresh.objectNumber !== data.objectNumber) return location.reload();
  if (fresh.version >= state.version) state = fresh;
  for (const listener of stateListeners) listener();
  change({});
}

function showStatus() {
  const isBad = !isConnected || hasLostEdit || !state.isStored;
  const saved = !isConnected ? "rtilab has stopped" : unanswered ? "Saving…" : isBad ? "Last change not saved" : "Saved";
  const map = state.isFinished ? "full resolution" : state.activity.toLowerCase() || (state.classes.length ? "preview" : "reading frames");
  Object.assign(byId("status"), { textContent: `${saved} · ${state.failure || map}`, className: isBad || state.failure ? "bad" : "" });
  [byId("undo").disabled, byId("redo").disabled] = [!state.canUndo, !state.canRedo];
}

async function followState() {
  for (;;) {
    const fresh = await ask(`state?seen=${state.version}`).then((response) => response.json()).catch(() => null);
    isConnected = fresh !== null;
    if (fresh) takeState(fresh);
    else if (state.version >= 0) showStatus();
    await new Promise((done) => setTimeout(done, fresh ? 15 : 2000));
  }
}

addEventListener("beforeunload", (event) => unanswered && event.preventDefault());
for (const button of all("[data-edit]")) button.onclick = () => edit(button.dataset.edit);
followState();
