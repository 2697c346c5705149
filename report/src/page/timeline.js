
/**
 * @typedef {{start: number, end: number, busy: number, count: number, bytes: number, row: ?number}} Span
 * @typedef {{label: string, colour: string, offset: number, spans: Span[], rows: Array<Array<?string>>}} Track
 */

const KINDS = [
  { name: "to device", colour: "--to-device", rows: timeline.variables },
  { name: "kernels", colour: "--kernels", rows: timeline.kernels },
  { name: "to host", colour: "--to-host", rows: timeline.variables },
  { name: "elided", colour: "--elided", rows: timeline.variables },
];
const TRACK_HEIGHT = 24;
const AXIS_HEIGHT = 22;
/** Traces that began further apart than this are separate runs, and each starts at zero. */
const SAME_RUN_MICROSECONDS = 60e6;

/** @returns {Track[]} the tracks that have anything on them */
function collectTracks() {
  const starts = timeline.processes.map((process) => process.unix_us ?? 0);
  const first = Math.min(...starts);
  const together = Math.max(...starts) - first < SAME_RUN_MICROSECONDS;
  const several = timeline.processes.length > 1;
  return timeline.processes
    .flatMap((process, index) =>
      KINDS.map(({ name, colour, rows }, kind) => ({
        label: several ? `${process.label}: ${name}` : name,
        offset: together ? (starts[index] - first) * 1000 : 0,
        spans: process.tracks[kind],
        colour,
        rows,
      })))
    .filter((track) => track.spans.length > 0);
}

class TimelineView {
  /** @param {HTMLCanvasElement} canvas @param {Track[]} tracks */
  constructor(canvas, tracks) {
    this.canvas = canvas;
    this.tracks = tracks;
    this.margin = timeline.processes.length > 1 ? 170 : 76;
    const from = Math.min(...tracks.map((it) => it.offset + Math.min(...it.spans.map((span) => span.start))));
    const to = Math.max(...tracks.map((it) => it.offset + Math.max(...it.spans.map((span) => span.end))));
    this.whole = { from, to: Math.max(to, from + 1) };
    /** @type {?number} where a drag began */
    this.anchor = null;
    canvas.addEventListener("pointerdown", (event) => (this.anchor = event.offsetX));
    canvas.addEventListener("pointermove", (event) => this.point(event.offsetX, event.offsetY));
    canvas.addEventListener("pointerup", (event) => this.release(event.offsetX));
    canvas.addEventListener("pointerleave", (event) => this.release(event.offsetX));
    byId("whole").addEventListener("click", () => this.show(this.whole));
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    this.show(this.whole);
  }

  /** @param {{from: number, to: number}} shown */
  show(shown) {
    this.shown = shown;
    byId("whole").disabled = shown === this.whole;
    this.draw();
  }

  /** @returns {number} nanoseconds to a pixel */
  get scale() {
    return (this.shown.to - this.shown.from) / (this.canvas.clientWidth - this.margin - 2);
  }

  /** @param {number} time @returns {number} */
  xOf(time) {
    return this.margin + (time - this.shown.from) / this.scale;
  }

  /** @param {number} x @returns {number} */
  timeAt(x) {
    return this.shown.from + Math.max(x - this.margin, 0) * this.scale;
  }

  /** @param {?number} [dragX] the moving edge of a selection */
  draw(dragX = null) {
    const { canvas, tracks, margin } = this;
    const [width, height] = [canvas.clientWidth, tracks.length * TRACK_HEIGHT + AXIS_HEIGHT];
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    const use = (/** @type {string} */ name) => (pen.fillStyle = getComputedStyle(canvas).getPropertyValue(name));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    tracks.forEach((track, index) => {
      const top = index * TRACK_HEIGHT;
      use("--faint");
      pen.fillText(track.label, 0, top + 15, margin - 6);
      use("--panel");
      pen.fillRect(margin, top + 1, width - margin, TRACK_HEIGHT - 2);
      use(track.colour);
      this.drawSpans(pen, track, top);
    });
    use("--faint");
    this.drawAxis(pen, height - AXIS_HEIGHT);
    if (dragX === null) return;
    pen.globalAlpha = 0.25;
    pen.fillRect(this.anchor, 0, dragX - this.anchor, height - AXIS_HEIGHT);
  }

  /** @param {CanvasRenderingContext2D} pen @param {Track} track @param {number} top */
  drawSpans(pen, track, top) {
    for (const span of track.spans) {
      const [left, right] = [this.xOf(track.offset + span.start), this.xOf(track.offset + span.end)];
      if (right < this.margin) continue;
      // A merged span is paler the more of it was idle.
      pen.globalAlpha = span.count === 1 ? 1 : 0.3 + 0.7 * Math.min(span.busy / (span.end - span.start || 1), 1);
      const x = Math.max(left, this.margin);
      pen.fillRect(x, top + 3, Math.max(right - x - 0.5, 1.5), TRACK_HEIGHT - 6);
    }
    pen.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} top */
  drawAxis(pen, top) {
    const least = Math.max(this.scale * 110, 1);
    const step = [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(least))).find((it) => it >= least);
    const first = Math.ceil(this.shown.from / step) * step;
    for (let tick = 0; first + tick * step <= this.shown.to && tick < 100; tick++) {
      const x = this.xOf(first + tick * step);
      // Three digits cannot tell the ticks of a close view apart, so they count from the first.
      const label = tick > 0 && first > 50 * step ? `+${duration(tick * step)}` : duration(first + tick * step);
      pen.fillRect(x, top, 1, 5);
      if (x + 50 < this.canvas.clientWidth) pen.fillText(label, x + 3, top + 16);
    }
  }

  /** @param {number} x @param {number} y */
  point(x, y) {
    if (this.anchor !== null) return this.draw(x);
    const track = this.tracks[Math.floor(y / TRACK_HEIGHT)];
    const time = this.timeAt(x) - (track?.offset ?? 0);
    const distance = (/** @type {Span} */ span) => Math.max(span.start - time, time - span.end, 0);
    const span = track?.spans.reduce((best, it) => (distance(it) < distance(best) ? it : best));
    byId("pointed").textContent = span && distance(span) <= 3 * this.scale ? describe(track, span) : "";
  }

  /** @param {number} x */
  release(x) {
    const anchor = this.anchor ?? x;
    this.anchor = null;
    const [from, to] = [this.timeAt(Math.min(anchor, x)), this.timeAt(Math.max(anchor, x))];
    this.show(Math.abs(x - anchor) > 4 && to - from >= 10 ? { from, to } : this.shown);
  }
}

/** @param {Track} track @param {Span} span @returns {string} */
function describe(track, span) {
  const [name, location] = track.rows[span.row] ?? ["several", null];
  const parts = [
    `${track.label}: ${name ?? "?"}${location ? ` at ${location}` : ""}`,
    span.count > 1 && `${span.count} times`,
    span.bytes > 0 && size(span.bytes),
    span.busy > 0 && duration(span.busy),
  ];
  return parts.filter(Boolean).join(", ");
}

const tracks = collectTracks();
if (tracks.length > 0) new TimelineView(byId("timeline"), tracks);
byId("timeline").hidden = tracks.length === 0;
if (tracks.length === 0) byId("pointed").textContent = "The trace has no timed work.";
if (timeline.processes_left_out > 0) {
  append(byId("timeline").parentElement, "p", `${timeline.processes_left_out} more processes are only in the tables.`);
}
