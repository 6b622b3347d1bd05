/* exported FlameGraph */
/* global ROW_PX, addKeys, addTooltip, getColor, drawLabel, prepareCanvas */
// A flame graph, drawn from the root down.

/** @typedef {[name: string, file: string | null, line: number, origin: number]} FunctionRow */
/** @typedef {{row: FunctionRow, ms: number, frames: number[], parent?: FlameNode, children: Map<number, FlameNode>}} FlameNode */

const ORIGIN_COLORS = ['system', 'system', 'runtime', 'library', 'app'];
const MAX_FLAME_ROWS = 300;

/** @param {FlameNode} node */
const getSortedChildren = (node) => [...node.children.values()].sort((a, b) => b.ms - a.ms);

class FlameGraph {
  /** @type {{node: FlameNode, x: number, row: number, width: number}[]} */
  boxes = [];
  /** @type {FlameNode} */
  root = { row: ['all', null, 0, 0], ms: 0, frames: [], children: new Map() };
  zoomed = this.root;
  current = this.root;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {{functions: FunctionRow[], frames: number[][], isMatch: (frame: number) => boolean,
   *   describe: (node: FlameNode, totalMs: number) => string, onFocus: (description: string) => void}} model
   */
  constructor(canvas, model) {
    this.canvas = canvas;
    this.model = model;
    this.addListeners();
  }

  /** @param {number[][]} weights pairs of a frame's number and milliseconds */
  show(weights) {
    this.root = { ...this.root, ms: 0, children: new Map() };
    const nodes = new Map([[0, this.root]]);
    /** @type {(frame: number) => FlameNode} */
    const getNode = (frame) => {
      const cached = nodes.get(frame);
      if (cached) return cached;
      const [caller, number] = this.model.frames[frame - 1];
      const parent = getNode(caller);
      /** @type {FlameNode} */
      const node = parent.children.get(number) ?? { row: this.model.functions[number - 1], ms: 0, frames: [], parent, children: new Map() };
      parent.children.set(number, node);
      node.frames.push(frame);
      nodes.set(frame, node);
      return node;
    };
    for (const [frame, ms] of weights) {
      for (let /** @type {FlameNode | undefined} */ node = getNode(frame); node; node = node.parent) node.ms += ms;
    }
    this.zoomTo(this.root);
  }

  /** @param {FlameNode | undefined} node */
  focusNode(node) {
    if (!node) return;
    this.current = node;
    this.model.onFocus(this.model.describe(node, this.root.ms));
    this.draw();
  }

  /** @param {FlameNode} node */
  zoomTo(node) {
    this.zoomed = node;
    this.focusNode(node);
  }

  /** @param {number} step */
  getSibling(step) {
    const siblings = this.current.parent ? getSortedChildren(this.current.parent) : [];
    return siblings[siblings.indexOf(this.current) + step];
  }

  addListeners() {
    const findNodeAt = (/** @type {MouseEvent} */ { offsetX, offsetY }) => this.boxes.find(
      ({ x, row, width }) => row === Math.floor(offsetY / ROW_PX) && offsetX >= x && offsetX < x + width,
    )?.node;
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowDown: () => this.focusNode(getSortedChildren(this.current)[0]),
      ArrowUp: () => this.focusNode(this.current.parent),
      ArrowLeft: () => this.focusNode(this.getSibling(-1)),
      ArrowRight: () => this.focusNode(this.getSibling(1)),
      Enter: () => this.zoomTo(this.current),
      Escape: () => this.zoomTo(this.root),
    };
    addKeys(this.canvas, keys);
    addTooltip(this.canvas, (event) => {
      const node = findNodeAt(event);
      return node && this.model.describe(node, this.root.ms);
    });
    this.canvas.addEventListener('pointermove', (event) => findNodeAt(event) !== this.current && this.focusNode(findNodeAt(event)));
    this.canvas.addEventListener('click', (event) => this.zoomTo(findNodeAt(event) ?? this.root));
  }

  layOut() {
    const fullWidth = this.canvas.clientWidth;
    const path = [];
    for (let node = this.zoomed.parent; node; node = node.parent) path.unshift(node);
    this.boxes = path.map((node, row) => ({ node, x: 0, row, width: fullWidth }));
    /** @type {(node: FlameNode, x: number, row: number) => void} */
    const layOutNode = (node, x, row) => {
      const width = (fullWidth * node.ms) / this.zoomed.ms;
      if (!(width >= 1) || row >= MAX_FLAME_ROWS) return;
      this.boxes.push({ node, x, row, width });
      let childX = x;
      for (const child of getSortedChildren(node)) {
        layOutNode(child, childX, row + 1);
        childX += (width * child.ms) / node.ms;
      }
    };
    layOutNode(this.zoomed, 0, path.length);
  }

  draw() {
    this.layOut();
    const context = prepareCanvas(this.canvas, this.boxes.reduce((rows, { row }) => Math.max(rows, row + 1), 1));
    const [textColor, match, ...origins] = ['text', 'match', ...ORIGIN_COLORS].map(getColor);
    context.strokeStyle = textColor;
    for (const box of this.boxes) {
      const { node, x, row, width } = box;
      context.fillStyle = node.frames.some(this.model.isMatch) ? match : origins[node.row[3]];
      context.fillRect(x, row * ROW_PX, Math.max(width - 1, 1), ROW_PX - 1);
      if (node === this.current) context.strokeRect(x + 0.5, row * ROW_PX + 0.5, width - 2, ROW_PX - 2);
      context.fillStyle = textColor;
      drawLabel(context, node.row[0], box);
    }
  }
}
