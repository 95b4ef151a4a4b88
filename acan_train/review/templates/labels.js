// The labels: those that the run was trained on, and those that this browser has kept since.

const UNSURE = "?"; // --labels reads it as no label.

class Labels {
  // Chromium silently cuts a local page off from localStorage, for good, if the page asks before the browser has
  // registered it. IndexedDB answers only after that, so its answer is the sign to go on.
  static async open(...settings) {
    await indexedDB.databases?.().catch(() => {});
    return new Labels(...settings);
  }

  constructor(domain, given, onFailure) {
    Object.assign(this, { domain, given: new Map(Object.entries(given)), onFailure, kept: new Map() });
    // Kept under the clip's digest, so that a label outlives a new run, new classes and a rebuilt dataset.
    this.prefix = `acan-label:${JSON.stringify(domain)}:`;
    this.run = JSON.stringify([...this.given].sort()).split("").reduce((hash, each) => (hash * 31 + each.charCodeAt()) | 0, 0);
    this.read();
  }

  read() {
    const earlierPrefix = `acan-label:[${JSON.stringify(this.domain)},`;
    this.withStorage((storage) => {
      for (const [key, text] of Object.entries(storage)) {
        const id = key.slice(key.lastIndexOf(":") + 1);
        if (key.startsWith(this.prefix)) this.kept.set(id, JSON.parse(text));
        else if (key.startsWith(earlierPrefix) && !this.kept.has(id)) this.kept.set(id, { name: text, over: "" });
      }
    });
  }

  // A kept label gives way if a later run was trained on another one, or on a saved file that no longer has it.
  of(clip) {
    const [given, kept] = [this.given.get(clip.id) ?? "", this.kept.get(clip.id)];
    if (!kept || kept.over !== given) return given;
    const wasDropped = kept.saved && kept.run !== this.run && this.given.size > 0 && kept.name !== UNSURE;
    return wasDropped ? given : kept.name;
  }

  set(clip, name, saved = false) {
    const kept = { name, over: this.given.get(clip.id) ?? "", run: this.run, saved };
    this.kept.set(clip.id, kept);
    this.withStorage((storage) => storage.setItem(this.prefix + clip.id, JSON.stringify(kept)));
  }

  asCsv(clips) {
    // The apostrophe keeps a spreadsheet from running a name as a formula, and --labels takes it off again.
    const cell = (text) => `"${(/^\s*[=+\-@]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
    for (const clip of clips) this.set(clip, this.of(clip), true);
    return ["name,label,digest", ...clips.map((clip) => `${cell(clip.name)},${cell(this.of(clip))},${clip.id}`), ""].join("\r\n");
  }

  withStorage(action) {
    try {
      action(localStorage);
    } catch {
      this.onFailure();
    }
  }
}
