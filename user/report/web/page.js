/* global FlameGraph, Timeline, formatMs */
// Fills the page, and synchronizes the selection between its views. Names come from the target, so they only ever
// become text nodes or pixels.

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
/** @type {{hotspots: any[], loops: any[], pools: any[], notes: string[], [field: string]: any}} */
const report = data.report;
const MAX_CARDS = 200;

/** @type {(tag: string, className: string, ...children: (Node | string)[]) => HTMLElement} */
function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @type {(share: number) => string} */
const formatShare = (share) => `${(100 * share || 0).toFixed(share < 0.01 ? 1 : 0)}%`;
/** @type {(ms: number) => string} */
const formatTime = (ms) => new Date(Date.parse(report.start) + ms).toISOString().slice(11, 23);
/** @type {(file: string | null, line: number | null) => string} */
const formatLocation = (file, line) => `${file ?? ''}${line ? `:${line}` : ''}`;

/** @type {(text: string) => (Node | string)[]} */
const renderCodeSpans = (text) => text.split('`').map((part, index) => (index % 2 ? createElement('code', '', part) : part));
/** @type {(text: string) => (Node | string)[]} */
const renderItems = (text) => text.split('   ').flatMap((item) => [createElement('span', 'item', item), ' ']);
/** @type {(hotspot: any) => string} */
const getColorName = (hotspot) => (!hotspot || (hotspot.within_budget && hotspot.verdict !== 'leave') ? 'none' : hotspot.verdict);

/** @type {(test: (hotspot: any) => boolean) => number[][]} */
const filterWeights = (test) => data.weights.filter((/** @type {number[]} */ [, , index]) => test(report.hotspots[index]));
/** @type {Record<string, number[][]>} */
const overviews = {
  'all stall time': filterWeights((hotspot) => hotspot?.where === 'loop' && hotspot.excess_ms > 0),
  'tasks that held the pool': filterWeights((hotspot) => hotspot?.where === 'pool' && !hotspot.within_budget),
  'all busy time': data.weights,
};
/** @type {number[][]} */
let shownWeights = [];
/** @type {boolean[]} by function */
let nameMatches = [];
let queryLine = 0;

/** @param {number} frame a number, from 1 */
function isMatch(frame) {
  const [, number, line] = data.frames[frame - 1];
  return nameMatches[number - 1] && (!queryLine || [line, data.functions[number - 1][2]].includes(queryLine));
}

const flameGraph = new FlameGraph(byId('flame-graph'), {
  ...data,
  isMatch,
  describe: ({ row: [name, file, line], ms }, totalMs) => `${`${name} ${formatLocation(file, line)}`.trim()}: ${formatMs(ms)}, ${formatShare(ms / totalMs)}`,
  onFocus: (description) => (byId('frame').textContent = description),
});
const timeline = new Timeline(byId('timeline'), {
  ...data,
  durationMs: report.duration_ms,
  formatTime,
  describe: describeSpan,
  getColorName: (span) => getColorName(report.hotspots[span.hotspot]),
  onSelect: (span) => select(span.hotspot, span),
});

/** @param {number[][]} weights */
function formatMatchedShare(weights) {
  let [matchedMs, totalMs] = [0, 0];
  for (const [leaf, ms] of weights) {
    let frame = leaf;
    while (frame && !isMatch(frame)) frame = data.frames[frame - 1][0];
    matchedMs += frame ? ms : 0;
    totalMs += ms;
  }
  return formatShare(matchedMs / totalMs);
}

/** A query is part of a name or path. With ":line" it must be the line that runs, or the function's first. */
function applySearch() {
  const query = byId('search').value.trim().toLowerCase();
  const [, path, line] = query.match(/^([^(]+):(\d+)$/) ?? [];
  queryLine = Number(line ?? 0);
  nameMatches = data.functions.map((/** @type {FunctionRow} */ [name, file]) => query !== '' && `${name}\n${file ?? ''}`.toLowerCase().includes(path ?? query));
  const busyShare = shownWeights === data.weights ? '' : `; ${formatMatchedShare(data.weights)} of all busy time`;
  byId('matches').textContent = query && `${formatMatchedShare(shownWeights)} matches${busyShare}`;
  flameGraph.draw();
}

/** @param {Span} span */
function describeSpan(span) {
  const culprit = report.hotspots[span.hotspot]?.function ?? 'many short runs';
  return `${formatTime(span.start)} UTC, ${data.lanes[span.lane]}: ${span.isLowerBound ? 'at least ' : ''}${formatMs(span.ms)}, ${culprit} (${span.parts})`;
}

/** @param {string} id of a graph @param {boolean} isEmpty */
function setEmpty(id, isEmpty) {
  byId(`${id}-empty`).hidden = !isEmpty;
  byId(`${id}-panel`).hidden = isEmpty;
}

/** @param {number} hotspot an index, or -1 @param {Span} [span] */
function select(hotspot, span) {
  let scope = byId('overview').value;

  shownWeights = overviews[scope];
  if (span) [scope, shownWeights] = [`${formatTime(span.start)}, ${formatMs(span.ms)}`, span.intervals];
  else if (hotspot >= 0) [scope, shownWeights] = [report.hotspots[hotspot].function, filterWeights((other) => other === report.hotspots[hotspot])];
  byId('scope').textContent = scope;
  byId('span').textContent = span ? describeSpan(span) : '';
  document.querySelectorAll('.card button').forEach((button, index) => button.setAttribute('aria-pressed', String(index === hotspot)));
  timeline.selected = span;
  timeline.hotspot = span ? -1 : hotspot;
  timeline.draw();
  setEmpty('flame-graph', !shownWeights.length);
  flameGraph.show(shownWeights);
  applySearch();
}

function getDefaultOverview() {
  const preferred = { saturated: 'all busy time', 'pool-starved': 'tasks that held the pool' }[String(report.status)] ?? 'all stall time';
  return overviews[preferred].length ? preferred : 'all busy time';
}

function reset() {
  byId('search').value = '';
  byId('overview').value = getDefaultOverview();
  timeline.resetZoom();
  select(-1);
}

/** @param {any} hotspot @param {number} index */
function createCard(hotspot, index) {
  /** @type {{location: string, runSummary: string, facts: string[][]}} */
  const { location, runSummary, facts } = data.cards[index];
  const label = getColorName(hotspot) === 'none' ? `${hotspot.verdict}, if it grows` : hotspot.verdict;
  const button = createElement('button', '', createElement('span', 'badge', label), ' ', hotspot.function);
  const card = createElement('article', `card ${getColorName(hotspot)}`, button, createElement('p', 'code', location), createElement('p', '', runSummary));
  const frames = hotspot.stack.map((/** @type {any} */ frame) => createElement('li', '', `${frame.function} `, createElement('span', 'muted', formatLocation(frame.file, frame.line))));

  // Only looplat's own sentences have markup: a backtick in a name or a pattern is literal.
  card.append(...facts.map(([name, text]) => createElement('p', name, ...(['advice', 'reason'].includes(name) ? renderCodeSpans(text) : renderItems(text)))));
  if (frames.length) card.append(createElement('details', '', createElement('summary', 'muted', 'Stack'), createElement('ol', 'code', ...frames)));
  card.addEventListener('click', (event) => {
    const target = /** @type {Element} */ (event.target);
    const hasSelectedText = !target.closest('button') && !getSelection()?.isCollapsed;
    if (target.closest('details') || hasSelectedText) return;
    const isChosen = button.getAttribute('aria-pressed') !== 'true';
    select(isChosen ? index : -1);
    // The graphs are out of view in one column, and at the end of the page.
    const { top } = byId('graphs').getBoundingClientRect();
    if (isChosen && (top < 0 || top > innerHeight / 2)) byId('graphs').scrollIntoView();
  });
  return card;
}

function fillCards() {
  const omittedCount = report.hotspots.length - MAX_CARDS;
  byId('cards').append(...report.hotspots.slice(0, MAX_CARDS).map(createCard));
  byId('cards-note').hidden = report.hotspots.length > 0 && omittedCount <= 0;
  byId('cards-note').textContent = omittedCount > 0 ? `${omittedCount} more hotspots are in the JSON report.` : 'No function took enough time to be listed.';
}

function fillHistogram() {
  /** @type {(tag: string, cells: (Node | string)[]) => HTMLElement} */
  const createRow = (tag, cells) => createElement('tr', '', ...cells.map((cell) => createElement(tag, '', cell)));
  byId('histogram-empty').hidden = data.histogram.length > 0;
  if (data.histogram.length) byId('histogram').append(createRow('th', ['turn length', 'turns', 'busy time', '']));
  for (const { label, count, percent, share, isStall } of data.histogram) {
    const bar = createElement('div', isStall ? 'bar blocked' : 'bar');
    bar.style.width = `${100 * share}%`;
    byId('histogram').append(createRow('td', [label, count, percent, bar]));
  }
}

function fillSections() {
  for (const [id, text] of Object.entries(data.sections)) {
    byId(id).parentElement.hidden = !text;
    byId(id).append(...text.split('\n').map((/** @type {string} */ line) => createElement('p', '', ...(id === 'notes' ? renderCodeSpans(line) : [line]))));
  }
}

/** @param {boolean} [isDark] toggles if omitted */
function setTheme(isDark) {
  document.documentElement.classList.toggle('dark', isDark);
  timeline.draw();
  flameGraph.draw();
}

document.title = `looplat: ${data.subject} ${report.status}`;
byId('subject').textContent = data.subject;
byId('status').textContent = report.status;
byId('status').classList.add(report.status);
byId('summary').textContent = data.summary;
byId('when').textContent = `From ${report.start.slice(0, 10)} ${formatTime(0)} UTC, with a budget of ${formatMs(report.rule.budget_ms)}.`;
byId('status-advice').append(...renderCodeSpans(data.statusAdvice ?? ''));
byId('overview').append(...Object.keys(overviews).filter((name) => overviews[name].length || overviews[name] === data.weights).map((name) => new Option(name)));
setEmpty('timeline', !data.spans.length);
fillCards();
fillHistogram();
fillSections();
byId('search').addEventListener('input', applySearch);
byId('overview').addEventListener('change', () => select(-1));
byId('reset').addEventListener('click', reset);
byId('theme').addEventListener('click', () => setTheme());
addEventListener('resize', () => setTheme(document.documentElement.classList.contains('dark')));
setTheme(matchMedia('(prefers-color-scheme: dark)').matches);
reset();
