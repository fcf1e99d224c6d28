export function summarise(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return { median: (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2, min: sorted[0], max: sorted.at(-1) };
}

export function formatNumber(value, digits = 0) {
  if (!Number.isFinite(value)) return '–';
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** Rows of cells as aligned text: the first column to the left, the others to the right. */
export function layOut(rows) {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const pad = (cell, column) => (column === 0 ? cell.padEnd(widths[column]) : cell.padStart(widths[column]));
  return rows.map((row) => row.map(pad).join('   ').trimEnd()).join('\n');
}

/** One case's table. `samples` maps each contender's name to its rounds; ratios divide the median of `subject` by each. */
export function formatCase({ title, columns }, samples, subject) {
  const names = Object.keys(samples);
  const table = [[title, ...names]];
  for (const { key, heading, digits, range, ratio } of columns) {
    const summaries = names.map((name) => summarise(samples[name].map((sample) => sample[key] ?? Number.NaN)));
    const format = (value) => formatNumber(value, digits);
    table.push([heading, ...summaries.map(({ median }) => format(median))]);
    if (range) table.push(['range', ...summaries.map(({ min, max }) => `${format(min)}–${format(max)}`)]);
    const ours = summaries[names.indexOf(subject)];
    if (ratio && ours)
      table.push([`${subject} ÷ this`, ...summaries.map(({ median }) => formatNumber(ours.median / median, 2))]);
  }
  return layOut(table[0].map((_, row) => table.map((column) => column[row])));
}
