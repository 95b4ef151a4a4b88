// The queue, the timeline, and what keys and buttons do.

const KEYS = "1234567890abcdefghijklmnopqrstuvwxyz";
const NONE = "none of these";
const DOUBLE_TAP = 300; // Milliseconds

const facts = JSON.parse(find("#facts").textContent);
const { clips } = facts;
clips.forEach((clip, rank) => (clip.rank = rank));
const labels = await Labels.open(facts, () => (find("#problem").hidden = false));
const player = new Player();
const timeline = new Timeline((clip) => goTo(clip));
const undoable = [];
let classes = []; // Those of the model and of the labels. A class's place here gives its key and its colour.
let shown = [];
let position = 0; // In `shown`. One past its end, no clip is current, and keys label nothing.
let lastTap = -Infinity;

const collator = new Intl.Collator(undefined, { numeric: true });
const ORDERS = {
  worth: (a, b) => a.rank - b.rank,
  doubt: (a, b) => a.confidence - b.confidence,
  name: (a, b) => collator.compare(a.recording ?? a.name, b.recording ?? b.name) || a.start - b.start,
};
const isLabelled = (clip) => !["", UNSURE].includes(labels.of(clip));
const STATES = {
  all: () => true,
  unlabelled: (clip) => !labels.of(clip),
  labelled: isLabelled,
  unfamiliar: (clip) => clip.unfamiliar,
  unsure: (clip) => labels.of(clip) === UNSURE,
};

// Without a model, a clip's `predicted` is a group of clips that look alike.
const groups = facts.classes.length ? [] : [...new Set(clips.map((clip) => clip.predicted))].sort(collator.compare);
const classOf = (clip) => (isLabelled(clip) ? labels.of(clip) : clip.predicted);
const colourOf = (name) => `hsl(${([...groups, ...classes].indexOf(name) * 137.5 + 210) % 360} 65% 55%)`;
const inWords = (name) => (name === UNSURE ? "cannot tell" : name);
const predictionOf = (clip) => (groups.length ? clip.predicted : `${clip.predicted} ${Math.round(100 * clip.confidence)}%`);

function label(name) {
  const clip = shown[position];
  if (!clip) return;
  undoable.push([clip, labels.of(clip)]);
  labels.set(clip, name);
  drawRow(clip);
  drawFilter();
  select(name ? position + 1 : position);
}

function undo() {
  const [clip, earlier] = undoable.pop() ?? [];
  if (!clip) return;
  labels.set(clip, earlier);
  drawRow(clip);
  drawFilter();
  goTo(clip);
}

function goTo(clip) {
  if (!shown.includes(clip)) {
    [find("#state").value, find("#filter").value] = ["all", ""];
    fillQueue();
  }
  select(shown.indexOf(clip));
}

function fillQueue() {
  const [name, state] = [find("#filter").value, STATES[find("#state").value]];
  shown = clips.filter((clip) => state(clip) && (!name || isOf(clip, name))).sort(ORDERS[find("#order").value]);
  find("#queue").replaceChildren(...shown.map((clip) => clip.row ?? drawRow(clip)));
}

const isOf = (clip, name) => classOf(clip) === name || (groups.includes(name) && clip.predicted === name);

function drawFilter() {
  const [menu, names] = [find("#filter"), new Set([...groups, ...facts.classes, ...clips.map(classOf)])];
  const chosen = menu.value;
  const options = [...names.add(chosen)].filter(Boolean).map((name) => new Option(`${name} (${clips.filter((clip) => isOf(clip, name)).length})`, name));
  menu.replaceChildren(menu.options[0], ...options);
  menu.value = chosen;
}

function drawRow(clip) {
  clip.row ??= make("li", { title: clip.name, onclick: () => goTo(clip) });
  clip.row.style.setProperty("--colour", colourOf(classOf(clip)));
  clip.row.replaceChildren(
    make("span", { className: "name", textContent: clip.recording ?? clip.name }),
    make("span", { className: "time", textContent: clip.recording ? clock(clip.start) : "" }),
    make("span", labels.of(clip) ? { className: "label", textContent: inWords(labels.of(clip)) } : { className: "faint", textContent: predictionOf(clip) }),
  );
  return clip.row;
}

function select(wanted) {
  position = Math.max(Math.min(wanted, shown.length), 0);
  const [clip, count] = [shown[position], clips.filter(isLabelled).length];
  find("#queue [aria-current]")?.removeAttribute("aria-current");
  clip?.row.setAttribute("aria-current", true);
  clip?.row.scrollIntoView({ block: "nearest" });
  player.show(clip);
  drawTimeline(clip);
  const texts = {
    "#done": shown.length ? "That was the last clip in this list. Save your labels, or go back." : "No clip fits these menus.",
    "#name": clip ? (clip.recording ?? clip.name) : "",
    "#time": clip?.recording ? `${clock(clip.start)} to ${clock(clip.stop)}` : "",
    "#prediction": clip ? `${groups.length ? "Looks like" : "Predicted:"} ${predictionOf(clip)}${clip.unfamiliar ? ", but unlike the source" : ""}` : "",
    "#label": clip ? inWords(labels.of(clip)) : "",
    "#place": clip ? `${position + 1} of ${shown.length}` : "",
    "#save": `Save ${count} ${count === 1 ? "label" : "labels"}`,
  };
  for (const [selector, text] of Object.entries(texts)) find(selector).textContent = text;
  const unusable = { "#save": !count, "#undo": !undoable.length, "#clear": !clip || !labels.of(clip), "#previous": !position, "#next": !clip };
  for (const [selector, disabled] of Object.entries(unusable)) find(selector).disabled = disabled;
  find("#done").hidden = Boolean(clip);
}

function drawTimeline(current) {
  const own = current?.recording ? clips.filter((clip) => clip.recording === current.recording && clip.file === current.file) : [];
  timeline.draw(own.sort(ORDERS.name), current, (clip) => ({ name: classOf(clip), colour: colourOf(classOf(clip)) }));
}

function drawClasses() {
  const inUse = [...facts.classes, ...clips.map((clip) => labels.of(clip))].filter((name) => !["", NONE, UNSURE].includes(name));
  classes = labels.classesWith(inUse).filter((name) => name !== NONE);
  const buttons = classes.filter((name) => inUse.includes(name)).map((name) => {
    const button = classButton(name, KEYS[classes.indexOf(name)], () => label(name));
    button.style.setProperty("--colour", colourOf(name));
    return button;
  });
  const others = [classButton("None of these", "-", () => label(NONE)), classButton("Cannot tell", "?", () => label(UNSURE))];
  find("#classes").replaceChildren(...buttons, ...others, classButton("New class…", "+", addClass));
}

function classButton(text, key, action) {
  const button = make("button");
  button.dataset.key = key ?? "";
  button.append(...(key ? [make("kbd", { textContent: key }), " "] : []), text);
  button.onclick = (event) => {
    // The second half of a double click or tap would label a clip that nobody has seen.
    const isSecond = event.detail > 1 || (event.pointerType === "touch" && event.timeStamp - lastTap < DOUBLE_TAP);
    lastTap = event.timeStamp;
    if (!isSecond) action();
  };
  return button;
}

function addClass() {
  const typed = shown[position] && prompt("The name of the new class:")?.normalize().replace(/[\s\p{Cc}]+/gu, " ").replace(/^['\s]+/, "").trim();
  if (!typed) return;
  const known = [...classes, NONE].find((name) => name.toLowerCase() === typed.toLowerCase());
  const like = !known && classes.find((name) => isOneSlipApart(name.toLowerCase(), typed.toLowerCase()));
  if (like && !confirm(`"${typed}" is spelled almost like "${like}". Add it as a class of its own?`)) return;
  classes = labels.classesWith([known ?? typed]);
  label(known ?? typed);
  drawClasses();
}

// A letter more, less or wrong, or two that have changed places.
function isOneSlipApart(first, second) {
  const shortened = (word) => [word, ...[...word].map((_, at) => word.slice(0, at) + word.slice(at + 1))];
  return first.length > 2 && shortened(first).some((each) => shortened(second).includes(each));
}

function save() {
  const href = URL.createObjectURL(new Blob([labels.asCsv(clips)], { type: "text/csv" }));
  make("a", { href, download: "labels.csv" }).click();
}

function actionOf({ key, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return !altKey && key === "z" && undo;
  const button = [...find("#classes").children].find((each) => each.dataset.key === key.toLowerCase());
  const move = (by) => () => select(Math.min(position + by, shown.length - 1));
  const actions = {
    ArrowLeft: move(-1), ArrowUp: move(-1), ArrowRight: move(1), ArrowDown: move(1),
    Enter: () => groups.length || label(shown[position]?.predicted), Backspace: undo, Delete: () => label(""),
    " ": () => player.toggle(), ",": () => player.step(-1), ".": () => player.step(1),
  };
  return button ? () => button.click() : actions[key];
}

function start() {
  drawClasses();
  drawFilter();
  player.adjust();
  fillQueue();
  select(Math.max(shown.findIndex((clip) => !labels.of(clip)), 0));
}

for (const menu of document.querySelectorAll("select")) {
  menu.onchange = () => (menu.blur(), fillQueue(), select(0));
  menu.onpointerdown = () => (menu.dataset.wasClicked = true);
  menu.onblur = () => delete menu.dataset.wasClicked;
}
const clicks = { "#previous": () => select(position - 1), "#next": () => select(position + 1), "#undo": undo, "#clear": () => label(""), "#save": save };
for (const [selector, action] of Object.entries(clicks)) find(selector).onclick = action;
// After a click the keys belong to the clip again. A control that was reached by the keyboard keeps its own.
addEventListener("click", (event) => event.detail && event.target.closest("button, input")?.blur());
addEventListener("keydown", (event) => {
  // An open menu sends no keys. One that was clicked and then closed with no change still has the focus.
  const isLeftOver = event.target.dataset?.wasClicked && actionOf(event);
  if (isLeftOver) event.target.blur();
  const isTheControls = event.target.matches("select, input") || (event.target.matches("button") && ["Enter", " "].includes(event.key));
  const action = (isLeftOver || !isTheControls) && actionOf(event);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || /^Arrow|^[,.]$/.test(event.key)) action();
});
addEventListener("storage", () => (labels.read(), drawClasses(), drawFilter(), clips.forEach(drawRow), select(position)));
addEventListener("resize", () => drawTimeline(shown[position]));
start();
