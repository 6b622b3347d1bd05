/* exported Timeline */
/* global ROW_PX, addKeys, addTooltip, getColor, drawLabel, prepareCanvas */
// Stalls and long tasks on a time axis, with a lane for each thread.

/** @typedef {{lane: number, start: number, ms: number, hotspot: number, isLowerBound: boolean, parts: string, intervals: number[][]}} Span */

const MIN_DRAG_PX = 3;
const TICK_STEPS_MS = [1, 5, 10, 50, 100, 500, 1e3, 2e3, 5e3, 15e3, 6e4, 3e5, 9e5, 36e5, 216e5, 864e5];

class Timeline {
  /** @type {Span | undefined} */
  selected;
  hotspot = -1;
  marginPx = 0;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{lanes: string[], spans: Span[], listedStallCount: number, durationMs: number, formatTime: (ms: number) => string,
   *   getColorName: (span: Span) => string, describe: (span: Span) => string, onSelect: (span: Span) => void}} model
   */
  constructor(canvas, model) {
    this.canvas = canvas;
    this.model = model;
    this.spans = [...model.spans].sort((a, b) => a.start - b.start);
    this.from = 0;
    this.length = model.durationMs;
    this.addPointerListeners();
    this.addKeyListeners();
  }

  get msPerPx() {
    return this.length / (this.canvas.clientWidth - this.marginPx);
  }

  /** @param {number} x */
  getTimeAt(x) {
    return this.from + (x - this.marginPx) * this.msPerPx;
  }

  /** @param {number} from @param {number} length */
  show(from, length) {
    this.length = Math.min(Math.max(length, 5), this.model.durationMs);
    this.from = Math.min(Math.max(from, 0), this.model.durationMs - this.length);
    this.draw();
  }

  resetZoom() {
    this.show(0, Infinity);
  }

  /** @param {number} factor @param {number} around */
  zoom(factor, around) {
    this.show(around - (around - this.from) * factor, this.length * factor);
  }

  /** @param {Span | undefined} span */
  select(span) {
    if (!span) return;
    if (span.start < this.from || span.start > this.from + this.length) this.show(span.start - this.length / 2, this.length);
    this.model.onSelect(span);
  }

  /** @param {number} step */
  selectNext(step) {
    const { selected } = this;
    const spans = this.spans.filter((span) => !selected || span.lane === selected.lane);
    this.select(spans[selected ? spans.indexOf(selected) + step : 0]);
  }

  /** @param {number} step selects the nearest span in the next lane that has one */
  selectLane(step) {
    const { lane, start } = this.selected ?? { lane: -step, start: 0 };
    const beyond = this.spans.filter((span) => (span.lane - lane) * step > 0);
    this.select(beyond.sort((a, b) => (a.lane - b.lane) * step || Math.abs(a.start - start) - Math.abs(b.start - start))[0]);
  }

  /** Prefers a stall to a pool task, however long that is. */
  selectLongest() {
    const stalls = this.model.spans.slice(0, this.model.listedStallCount);
    this.select([...(stalls.length ? stalls : this.spans)].sort((a, b) => b.ms - a.ms)[0]);
  }

  /** @param {MouseEvent} event @returns {Span | undefined} */
  findSpanAt(event) {
    const at = this.getTimeAt(event.offsetX);
    const distance = (/** @type {Span} */ span) => Math.max(span.start - at, at - span.start - span.ms, 0);
    const near = this.spans.filter((span) => this.getRow(span.lane) === Math.floor(event.offsetY / ROW_PX) && distance(span) < 4 * this.msPerPx);
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  addPointerListeners() {
    let drag = { x: 0, from: 0, hasMoved: false };
    this.canvas.addEventListener('pointerdown', (event) => {
      drag = { x: event.clientX, from: this.from, hasMoved: false };
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => {
      if (!this.canvas.hasPointerCapture(event.pointerId)) return;
      drag.hasMoved ||= Math.abs(event.clientX - drag.x) > MIN_DRAG_PX;
      if (drag.hasMoved) this.show(drag.from - (event.clientX - drag.x) * this.msPerPx, this.length);
    });
    this.canvas.addEventListener('click', (event) => {
      const span = this.findSpanAt(event);
      if (span && !drag.hasMoved) this.model.onSelect(span);
    });
    this.canvas.addEventListener('wheel', (event) => {
      event.preventDefault();
      this.zoom(1.002 ** event.deltaY, this.getTimeAt(event.offsetX));
    }, { passive: false });
    addTooltip(this.canvas, (event) => {
      const span = this.findSpanAt(event);
      return span && this.model.describe(span);
    });
  }

  addKeyListeners() {
    const getCenter = () => (this.selected ? this.selected.start + this.selected.ms / 2 : this.from + this.length / 2);
    addKeys(this.canvas, {
      ArrowRight: () => this.selectNext(1),
      ArrowLeft: () => this.selectNext(-1),
      ArrowDown: () => this.selectLane(1),
      ArrowUp: () => this.selectLane(-1),
      l: () => this.selectLongest(),
      L: () => this.selectLongest(),
      '+': () => this.zoom(0.5, getCenter()),
      '=': () => this.zoom(0.5, getCenter()),
      '-': () => this.zoom(2, getCenter()),
      0: () => this.resetZoom(),
    });
  }

  /** @param {number} lane @returns {number} the row of its spans; its name is above where there is no margin */
  getRow(lane) {
    return this.marginPx ? lane + 1 : 2 * lane + 2;
  }

  /** The margin holds the lanes' names in full, unless that would leave the spans too little width. */
  updateMargin() {
    const context = prepareCanvas(this.canvas, 0);
    const widthPx = Math.max(...this.model.lanes.map((name) => context.measureText(name).width)) + 12;
    this.marginPx = widthPx < this.canvas.clientWidth / 3 ? widthPx : 0;
  }

  /** @param {CanvasRenderingContext2D} context */
  drawAxis(context) {
    const step = TICK_STEPS_MS.find((ms) => ms / this.msPerPx > 95) ?? this.length;
    const [muted, line] = [getColor('muted'), getColor('line')];
    for (let at = Math.ceil(this.from / step) * step; step && at < this.from + this.length; at += step) {
      const x = this.marginPx + (at - this.from) / this.msPerPx;
      context.fillStyle = line;
      context.fillRect(x, 0, 1, this.canvas.clientHeight);
      context.fillStyle = muted;
      if (x + 85 < this.canvas.clientWidth) drawLabel(context, this.model.formatTime(at), { x, row: 0, width: 95 });
    }
    context.fillStyle = getColor('text');
    this.model.lanes.forEach((name, lane) => drawLabel(context, name, { x: 0, row: this.getRow(lane) - (this.marginPx ? 0 : 1), width: this.marginPx || this.canvas.clientWidth }));
  }

  draw() {
    this.updateMargin();
    const context = prepareCanvas(this.canvas, this.getRow(this.model.lanes.length - 1) + 1);
    const colors = Object.fromEntries(['offload', 'slice', 'leave', 'none'].map((name) => [name, getColor(name)]));
    const { marginPx, msPerPx } = this;
    if (!this.canvas.clientWidth) return;
    this.drawAxis(context);
    context.strokeStyle = getColor('text');
    context.lineWidth = 2;
    for (const span of this.spans) {
      if (span.start + span.ms < this.from) continue;
      const x = marginPx + Math.max(span.start - this.from, 0) / msPerPx;
      const width = Math.max(marginPx + (span.start + span.ms - this.from) / msPerPx - x, 1.5);
      const y = this.getRow(span.lane) * ROW_PX + 2;
      context.globalAlpha = this.hotspot < 0 || span.hotspot === this.hotspot ? 1 : 0.25;
      context.fillStyle = colors[this.model.getColorName(span)];
      context.fillRect(x, y, width, ROW_PX - 4);
      if (span === this.selected) context.strokeRect(x, y, width, ROW_PX - 4);
    }
  }
}
