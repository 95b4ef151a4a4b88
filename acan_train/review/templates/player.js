// The one large player.

const find = (selector) => document.querySelector(selector);

class Player {
  constructor() {
    const video = (this.video = find("video"));
    video.muted = true;
    video.onplay = video.onpause = video.onemptied = () => (find("#play").textContent = video.paused ? "▶" : "❚❚");
    video.onclick = (event) => (video.style.transformOrigin = `${event.offsetX}px ${event.offsetY}px`);
    find("#play").onclick = () => this.toggle();
    find("#frame-back").onclick = () => this.step(-1);
    find("#frame-on").onclick = () => this.step(1);
    find("#brightness").oninput = find("#zoom").oninput = () => this.adjust();
  }

  show(clip) {
    if (clip === this.clip) return;
    this.clip = clip;
    URL.revokeObjectURL(this.video.src);
    if (!clip) return this.video.pause();
    // A blob, because Safari does not play video from a data address.
    const bytes = Uint8Array.from(atob(find(`#preview-${clip.rank}`).textContent), (each) => each.charCodeAt());
    this.video.src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
    this.play();
  }

  play() {
    this.video.play().catch(() => {}); // The next clip may replace this one before it starts.
  }

  toggle() {
    this.video.paused ? this.play() : this.video.pause();
  }

  step(frames) {
    const { video, clip } = this;
    if (!clip || !video.duration) return;
    video.pause();
    const count = Math.round(video.duration * clip.rate);
    video.currentTime = (((Math.floor(video.currentTime * clip.rate) + frames + count) % count) + 0.5) / clip.rate;
  }

  adjust() {
    this.video.style.filter = `brightness(${find("#brightness").value})`;
    this.video.style.transform = `scale(${find("#zoom").value})`;
  }
}
