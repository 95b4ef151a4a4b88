// One recording's events along an axis of time.

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const clock = (seconds) => new Date(1000 * seconds).toISOString().slice(seconds < 3600 ? 14 : 11, 21);

const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600]; // Seconds
const LEAST_BLOCK = 8; // Pixels, as are the next two.
const ROOM_FOR_A_TICK = 70;
const LANE = 20;
const MOST_LANES = 3;

class Timeline {
  constructor(onClick) {
    this.onClick = onClick;
    this.element = find("#timeline");
  }

  // Blocks that would cover each other go into further lanes. If those run out, the axis gets longer, and scrolls.
  draw(clips, current, look) {
    const { element } = this;
    element.style.visibility = clips.length ? "" : "hidden";
    if (!clips.length || !element.clientWidth) return element.replaceChildren();
    const length = Math.max(current.length, ...clips.map((clip) => clip.stop));
    let [scale, blocks] = [element.clientWidth / length / 2, []];
    do blocks = this.blocks(clips, (scale *= 2), length);
    while (blocks.some(({ lane }) => lane >= MOST_LANES) && scale < 2 * LEAST_BLOCK);
    const lanes = 1 + Math.max(...blocks.map(({ lane }) => lane));
    const buttons = blocks.map(({ clip, left, width, lane }) => {
      const button = make("button", { title: `${look(clip).name}, ${clock(clip.start)} to ${clock(clip.stop)}`, onclick: () => this.onClick(clip) });
      button.setAttribute("aria-current", clip === current);
      const height = (2 * LANE) / Math.max(lanes, 2);
      Object.assign(button.style, { left: `${left}px`, width: `${width}px`, top: `${lane * height}px`, height: `${height - 1}px`, background: look(clip).colour });
      return button;
    });
    const step = TICKS.find((seconds) => seconds * scale >= ROOM_FOR_A_TICK) ?? TICKS.at(-1);
    const ticks = Array.from({ length: Math.floor((length - ROOM_FOR_A_TICK / 2 / scale) / step) + 1 }, (_, number) => {
      const tick = make("span", { className: "tick", textContent: clock(number * step).slice(0, -2) });
      tick.style.left = `${number * step * scale}px`;
      return tick;
    });
    element.replaceChildren(...ticks, ...buttons);
    element.scrollLeft = blocks.find(({ clip }) => clip === current).left - element.clientWidth / 2;
  }

  blocks(clips, scale, length) {
    const ends = []; // Of each lane's last block.
    return clips.map((clip) => {
      const width = Math.max((clip.stop - clip.start) * scale, LEAST_BLOCK);
      const left = Math.min(clip.start * scale, length * scale - width);
      const free = ends.findIndex((end) => end <= left + 0.01);
      const lane = free < 0 ? ends.length : free;
      ends[lane] = left + width;
      return { clip, left, width, lane };
    });
  }
}
