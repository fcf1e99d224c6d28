// The chart paints its own background in each colour scheme: a page's theme need not be the one the browser reports.
import { formatNumber } from './report.js';
import { figureOf } from './targets.js';

const PANELS = [
  ['backlog-qos1', 'rate', 'Backlog at QoS 1', 'changes a second, more is better'],
  ['backlog-qos0', 'rate', 'Backlog at QoS 0', 'changes a second, more is better'],
  ['backlog-qos2', 'rate', 'Backlog at QoS 2', 'changes a second, more is better'],
  ['one-row-transactions', 'rate', 'One-row transactions at QoS 1', 'changes a second, more is better'],
  ['latency', 'medianMs', 'Commit to subscriber, median', 'milliseconds, less is better', 2],
  ['latency', 'p99Ms', 'Commit to subscriber, 99th percentile', 'milliseconds, less is better', 2],
  ['backlog-qos1', 'peakMegabytes', 'Peak memory', 'MB, less is better'],
];
const [WIDTH, MARGIN, BAR_LEFT, BAR_WIDTH, ROW_HEIGHT] = [720, 20, 140, 490, 22];

const STYLE = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 } .note { fill: #59636e; font-size: 12px }
  .page { fill: #fff } .ours { fill: #0969da } .peer { fill: #afb8c1 } line { stroke: #1f2328 }
  @media (prefers-color-scheme: dark) {
    text { fill: #f0f6fc } .note { fill: #9198a1 }
    .page { fill: #0d1117 } .ours { fill: #4493f8 } .peer { fill: #59636e } line { stroke: #f0f6fc }
  }`;

const escapeText = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const textAt = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${escapeText(content)}</text>`;

function barsOf(results, caseName, key) {
  return Object.keys(results[caseName] ?? {})
    .map((name) => [
      name,
      ...['median', 'min', 'max'].map((statistic) => figureOf(results, caseName, name, key, statistic)),
    ])
    .filter(([, median]) => Number.isFinite(median));
}

/** An SVG with a panel of bars for each comparison that was measured. */
export function drawChart({ machine, results }) {
  const parts = [];
  let y = 0;
  for (const [caseName, key, title, unit, digits] of PANELS) {
    const bars = barsOf(results, caseName, key);
    if (bars.length === 0) continue;
    const largest = Math.max(...bars.map(([, , , max]) => max));
    const lengthOf = (value) => Math.round((value / largest) * BAR_WIDTH);
    y += 34;
    parts.push(
      textAt(MARGIN, y, title, 'class="title"'),
      textAt(WIDTH - MARGIN, y, unit, 'class="note" text-anchor="end"'),
    );
    for (const [name, median, min, max] of bars) {
      y += ROW_HEIGHT;
      const kind = name === 'dbnotify' ? 'ours' : 'peer';
      parts.push(
        textAt(MARGIN, y, name),
        `<rect class="${kind}" x="${BAR_LEFT}" y="${y - 12}" width="${lengthOf(median)}" height="15" rx="2"/>`,
        `<line x1="${BAR_LEFT + lengthOf(min)}" x2="${BAR_LEFT + lengthOf(max)}" y1="${y - 4.5}" y2="${y - 4.5}"/>`,
        textAt(BAR_LEFT + lengthOf(max) + 6, y, formatNumber(median, digits)),
      );
    }
  }
  const height = y + 66;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    '<title>dbnotify beside its peers</title>',
    `<style>${STYLE}</style>`,
    `<rect class="page" width="${WIDTH}" height="${height}" rx="6"/>`,
    ...parts,
    textAt(MARGIN, y + 32, 'A bar is the median of the rounds, and a line is their range.', 'class="note"'),
    textAt(MARGIN, y + 50, machine, 'class="note"'),
    '</svg>\n',
  ].join('\n');
}
