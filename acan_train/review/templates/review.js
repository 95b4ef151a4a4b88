const PAGE = 12; // Only these are in the document, so the page is as quick with any number of clips.
const KEYS = "1234567890abcdefghijklmnopqrstuvwxyz";

const find = (selector) => document.querySelector(selector);
const { domain, classes, clips, given } = JSON.parse(find("#facts").textContent);
clips.forEach((clip, rank) => (clip.rank = rank));

const ORDERS = {
  worth: (a, b) => a.rank - b.rank,
  doubt: (a, b) => a.confidence - b.confidence,
  name: ((collator) => (a, b) => collator.compare(a.name, b.name))(new Intl.Collator(undefined, { numeric: true })),
};

// A label is kept under its clip's content, so it outlives a new run and a rebuilt dataset, and tabs share it.
const keyOf = (clip) => `acan-label:${JSON.stringify([domain, classes])}:${clip.id}`;
const prefix = keyOf({ id: "" });
const labels = new Map(Object.entries(given));
const labelOf = (clip) => labels.get(clip.id) ?? "";
let shown = [];
let current = 0;
let drawnPage = null;

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    find("#problem").hidden = false;
  }
}

function restore() {
  withStorage((storage) => {
    for (const [key, name] of Object.entries(storage)) {
      if (key.startsWith(prefix)) labels.set(key.slice(prefix.length), name);
    }
  });
}

function label(name) {
  const clip = shown[current];
  if (!clip) return;
  labels.set(clip.id, name);
  withStorage((storage) => storage.setItem(keyOf(clip), name));
  select(name ? current + 1 : current);
}

function choose() {
  const [predicted, state] = [find("#filter").value, find("#state").value];
  const wanted = (clip) =>
    (!predicted || clip.predicted === predicted) && (state === "all" || (state === "labelled") === Boolean(labelOf(clip)));
  shown = clips.filter(wanted).sort(ORDERS[find("#order").value]);
  drawnPage = null;
  select(0);
}

function select(position) {
  current = Math.max(Math.min(position, shown.length - 1), 0);
  const first = current - (current % PAGE);
  if (first !== drawnPage) {
    // A browser allows only so many players, and frees one late unless it is emptied.
    for (const video of document.querySelectorAll("video")) video.removeAttribute("src"), video.load();
    find("main").replaceChildren(...shown.slice(first, first + PAGE).map((clip, offset) => card(clip, first + offset)));
    drawnPage = first;
  }
  [...find("main").children].forEach((figure, offset) => {
    figure.setAttribute("aria-current", first + offset === current);
    figure.querySelector(".label").textContent = labelOf(shown[first + offset]);
  });
  find("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  const last = Math.min(first + PAGE, shown.length);
  const count = clips.filter(labelOf).length;
  find("#place").textContent = shown.length ? `${first + 1}–${last} of ${shown.length}` : "no clips";
  find("#previous").disabled = first === 0;
  find("#next").disabled = last === shown.length;
  find("#save").textContent = `Save ${count} ${count === 1 ? "label" : "labels"}`;
  find("#save").disabled = count === 0;
}

function card(clip, position) {
  const figure = document.importNode(find("template").content.firstElementChild, true);
  const video = figure.querySelector("video");
  video.muted = true;
  video.src = `data:video/webm;base64,${find(`#preview-${clip.rank}`).textContent}`;
  figure.querySelector(".prediction").textContent =
    `${clip.predicted} ${Math.round(100 * clip.confidence)}%${clip.unfamiliar ? ", unfamiliar" : ""}`;
  figure.querySelector(".name").textContent = figure.title = clip.name;
  figure.onclick = () => select(position);
  return figure;
}

function save() {
  // The apostrophe keeps a spreadsheet from running a name as a formula, and --labels takes it off again.
  const cell = (text) => `"${(/^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const rows = clips.filter(labelOf).map((clip) => `${cell(clip.name)},${cell(labelOf(clip))},${clip.id}\r\n`);
  const href = URL.createObjectURL(new Blob(["name,label,digest\r\n", ...rows], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "labels.csv" }).click();
}

function actionOf(key) {
  const columns = getComputedStyle(find("main")).gridTemplateColumns.split(" ").length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
  const name = key.length === 1 && classes[KEYS.indexOf(key.toLowerCase())];
  if (name) return () => label(name);
  if (key in steps) return () => select(current + steps[key]);
  if (key === "Enter") return () => label(shown[current]?.predicted);
  if (key === "Backspace" || key === "Delete") return () => label("");
}

classes.forEach((name, number) => {
  const button = Object.assign(document.createElement("button"), { onclick: () => label(name) });
  if (KEYS[number]) button.append(Object.assign(document.createElement("kbd"), { textContent: KEYS[number] }), " ");
  button.append(name);
  find("#classes").append(button);
  find("#filter").append(new Option(`${name} (${clips.filter((clip) => clip.predicted === name).length})`, name));
});
for (const menu of document.querySelectorAll("select")) menu.onchange = () => (menu.blur(), choose());
find("#previous").onclick = () => select(drawnPage - PAGE);
find("#next").onclick = () => select(drawnPage + PAGE);
find("#save").onclick = save;
// After a click the keys belong to the clips again. A control reached by the keyboard keeps its own.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
addEventListener("keydown", (event) => {
  const isTheControls = event.target.matches("select") || (event.target.matches("button") && event.key === "Enter");
  const action = !(isTheControls || event.ctrlKey || event.metaKey || event.altKey) && actionOf(event.key);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
addEventListener("storage", () => (restore(), select(current)));

restore();
choose();
select(shown.findIndex((clip) => !labelOf(clip)));
