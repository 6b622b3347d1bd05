/* exported ROW_PX, addKeys, addTooltip, getColor, drawLabel, formatMs, prepareCanvas */
// Canvas helpers shared by the timeline and the flame graph.

const ROW_PX = 20;

/** @param {string} name of a property in the style sheet */
function getColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {number} ms */
function formatMs(ms) {
  if (ms >= 999.5) return `${(ms / 1000).toFixed(1)} s`;
  return `${ms >= 9.95 ? ms.toFixed(0) : Number(ms.toPrecision(2))} ms`;
}

/**
 * Clears the canvas, and returns a context that counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} rows
 */
function prepareCanvas(canvas, rows) {
  canvas.style.height = `${rows * ROW_PX}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = rows * ROW_PX * devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = '12px system-ui, sans-serif';
  context.textBaseline = 'middle';
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {{x: number, row: number, width: number}} box
 */
function drawLabel(context, text, { x, row, width }) {
  if (width < 24) return;
  context.save();
  context.beginPath();
  context.rect(x, row * ROW_PX, width - 3, ROW_PX);
  context.clip();
  context.fillText(text, x + 4, (row + 0.5) * ROW_PX);
  context.restore();
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Record<string, () => void>} keys
 */
function addKeys(canvas, keys) {
  canvas.addEventListener('keydown', (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {(event: MouseEvent) => string | undefined} getText
 */
function addTooltip(canvas, getText) {
  const tooltip = /** @type {HTMLElement} */ (document.getElementById('tooltip'));
  canvas.addEventListener('pointerleave', () => (tooltip.hidden = true));
  canvas.addEventListener('pointermove', (event) => {
    tooltip.textContent = (!event.buttons && getText(event)) || '';
    tooltip.hidden = !tooltip.textContent;
    // Its width depends on its position, so measure it at the left edge.
    tooltip.style.left = '0';
    const fitsBelow = event.clientY + ROW_PX + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(Math.min(event.clientX, document.documentElement.clientWidth - tooltip.offsetWidth - 8), 0)}px`;
    tooltip.style.top = `${event.clientY + (fitsBelow ? ROW_PX : -ROW_PX - tooltip.offsetHeight)}px`;
  });
}
