// The labels that this browser keeps. All pages of a domain share them, whichever run each is of.

const UNSURE = "?"; // --labels reads it as no label.

class Labels {
  // Chromium silently cuts a local page off from localStorage, for good, if the page asks before the browser has
  // registered it. IndexedDB answers only after that, so its answer is the sign to go on.
  static async open(...settings) {
    await indexedDB.databases?.().catch(() => {});
    return new Labels(...settings);
  }

  // `given` are the labels that the run was trained on, and `established` the classes that no label brought.
  constructor({ domain, clips, given, established }, onFailure) {
    // `kept` has for each clip its label's `name`, when that label was first `saved`, and when the clip was first `listed` in a file.
    // A long event has several parts, which are the clips that get stored labels.
    Object.assign(this, { domain, clips: clips.flatMap((event) => event.parts), established, onFailure, kept: new Map(), newClasses: [] });
    // Kept under the clip's digest, so that a label outlives a new run, new classes and a rebuilt dataset.
    this.prefix = `acan-label:${JSON.stringify(domain)}:`;
    this.classesKey = `acan-classes:${JSON.stringify([domain, established])}`;
    const digest = [...JSON.stringify(Object.entries(given).sort())].reduce((hash, each) => (hash * 31 + each.codePointAt()) | 0, 0);
    this.runKey = `acan-run:${JSON.stringify(domain)}:${digest}`;
    if (!this.read()) this.takeOver(given);
  }

  // Returns whether this run's labels have been taken over before.
  read() {
    const earlierPrefix = `acan-label:[${JSON.stringify(this.domain)},`;
    return this.withStorage((storage) => {
      for (const [key, text] of Object.entries(storage)) {
        const id = key.slice(key.lastIndexOf(":") + 1);
        if (key.startsWith(this.prefix)) this.kept.set(id, JSON.parse(text));
        else if (key.startsWith(earlierPrefix) && !this.kept.has(id)) this.kept.set(id, { name: text });
      }
      this.newClasses = JSON.parse(storage.getItem(this.classesKey) ?? "[]");
      return storage.getItem(this.runKey);
    });
  }

  // The run may have been trained on a saved file that was then edited. Those edits win, but not over later labels.
  takeOver(given) {
    const time = (value) => (typeof value === "number" ? value : NaN);
    const known = Object.entries(given).map(([id, name]) => [this.kept.get(id) ?? {}, name]);
    const times = known.flatMap(([kept, name]) => [time(kept.listed), kept.name === name ? time(kept.saved) : NaN]);
    const fileTime = times.reduce((latest, each) => (each > latest ? each : latest), 0);
    const wasInTheFile = (id) => time(this.kept.get(id)?.saved) <= fileTime;
    const rows = this.clips.filter((clip) => wasInTheFile(clip.id) && !["", UNSURE].includes(this.of(clip)));
    const deleted = rows.filter((clip) => !(clip.id in given));
    // Where most of the file's rows are gone, the run was more likely trained on some other file.
    if (2 * deleted.length < rows.length) for (const clip of deleted) this.store(clip.id, { name: "", saved: Date.now() });
    for (const [id, name] of Object.entries(given)) {
      const kept = this.kept.get(id);
      if (kept?.name !== name && (!kept || !fileTime || wasInTheFile(id))) this.store(id, { name, listed: kept?.listed });
    }
    this.withStorage((storage) => storage.setItem(this.runKey, "taken over"));
  }

  of(clip) {
    return this.kept.get((clip.parts?.[0] ?? clip).id)?.name ?? "";
  }

  set(event, name) {
    for (const { id } of event.parts) this.store(id, { name, listed: this.kept.get(id)?.listed });
  }

  // In the order in which they first appeared, so that a class keeps its key for good.
  classesWith(names) {
    const added = [...new Set(names)].filter((name) => ![...this.established, ...this.newClasses].includes(name));
    this.newClasses.push(...added);
    if (added.length) this.withStorage((storage) => storage.setItem(this.classesKey, JSON.stringify(this.newClasses)));
    return [...this.established, ...this.newClasses];
  }

  asCsv(events) {
    const labelled = events.flatMap((event) => event.parts).filter((clip) => !["", UNSURE].includes(this.of(clip)));
    const [now, isListed] = [Date.now(), new Set(labelled)];
    for (const clip of this.clips.filter((clip) => this.kept.has(clip.id))) {
      const { name, saved, listed } = this.kept.get(clip.id);
      this.store(clip.id, { name, saved: typeof saved === "number" ? saved : now, listed: listed ?? (isListed.has(clip) ? now : undefined) });
    }
    // The apostrophe keeps a spreadsheet from running a name as a formula, and --labels takes it off again.
    const cell = (text) => `"${(/^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
    const row = (clip) => [cell(clip.name), cell(this.of(clip)), clip.id, this.established.includes(this.of(clip)) ? "" : "yes", clip.firstFrame];
    return ["name,label,digest,new_class,first_frame", ...labelled.map(row), ""].join("\r\n");
  }

  store(id, kept) {
    this.kept.set(id, kept);
    this.withStorage((storage) => storage.setItem(this.prefix + id, JSON.stringify(kept)));
  }

  withStorage(action) {
    try {
      return action(localStorage);
    } catch {
      this.onFailure();
    }
  }
}
