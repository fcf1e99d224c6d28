// Taking a row of data for the header would lose that row and leave every column NULL, all without an error. So lines
// are passed over as a title only when the row under them reads as names, or a gap sets them apart.

import type { CsvScanner } from '../csv/csv-scanner.js';

const SAMPLE_ROWS = 40;

export interface SampleRow {
  /** Trimmed. A broken row has none. */
  readonly cells: readonly string[];
  /** How many are not empty. */
  readonly filled: number;
  readonly endsWithDelimiter: boolean;
  readonly followsGap: boolean;
  readonly start: number;
  readonly nextStart: number;
}

/** The first rows that are not empty, as one delimiter splits them. */
export function sampleRows(scanner: CsvScanner): SampleRow[] {
  const rows: SampleRow[] = [];
  let followsGap = false;
  while (rows.length < SAMPLE_ROWS && scanner.next()) {
    const { start, nextStart, endsWithDelimiter, problem, isEmpty, count } = scanner;
    if (!isEmpty) {
      const cells = scanner.cells.slice(0, problem ? 0 : count).map((cell) => cell.trim());
      rows.push({ cells, filled: cells.filter(Boolean).length, endsWithDelimiter, followsGap, start, nextStart });
    }
    followsGap = isEmpty;
  }
  return rows;
}

/** Whether a row has this many fields, give or take a delimiter at its end. */
export function fits({ cells, endsWithDelimiter }: SampleRow, width: number): boolean {
  return cells.length === width || (endsWithDelimiter && cells.length === width + 1);
}

export function shareThatFits(rows: readonly SampleRow[], width: number): number {
  return rows.filter((row) => fits(row, width)).length / Math.max(rows.length, 1);
}

/** The number of fields that most rows have. Of two, the larger. */
export function usualWidth(rows: readonly SampleRow[]): number {
  const counts = new Map<number, number>();
  for (const { cells } of rows) if (cells.length > 0) counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 1;
}

const NUMBER_OR_DATE = /^[-+]?[\d.,][\d.,:/ TZ+-]*$/;

export interface HeaderChoice {
  readonly index: number;
  /** Whether the first row might be the header just as well. */
  readonly isDoubtful: boolean;
}

/** Which of the first rows has the names. */
export function findHeader(rows: readonly SampleRow[]): HeaderChoice {
  const first = { index: 0, isDoubtful: false };
  const width = usualWidth(rows);
  const isTitle = ({ cells, filled }: SampleRow) => filled <= 1 && cells[0] !== '';
  const spansRows = (row: SampleRow) => fits(row, width) || (row.cells.length === width - 1 && endAlike(rows, width));
  const index = rows.findIndex((row, at) => spansRows(row) && !isTitle(row) && !isCaption(rows, at));
  const row = rows[index];
  if (row && groupsNames(row, rows.slice(index + 1))) return { index: index + 1, isDoubtful: true };
  if (!row) return first;
  if (index === 0) return belowGap(rows, width) ?? first;
  const numbers = row.cells.filter((cell) => NUMBER_OR_DATE.test(cell)).length;
  if (numbers === row.filled) return first;
  const hasOnlyTitles = rows.slice(0, index).every(isTitle);
  if (numbers === 0) return { index, isDoubtful: !hasOnlyTitles && !row.followsGap };
  return hasOnlyTitles ? { index, isDoubtful: !row.followsGap } : first;
}

/** A title may be as wide as its table. Then an empty row follows it, and then a full row without the data's numbers. */
function belowGap(rows: readonly SampleRow[], width: number): HeaderChoice | undefined {
  const index = rows.findIndex((row, at) => at > 0 && row.followsGap);
  const [row, ...data] = rows.slice(index);
  if (index < 0 || row?.filled !== width || hasNumber(row) || !data[0] || data[0].followsGap) return undefined;
  if (data.some(hasNumber)) return { index, isDoubtful: index > 1 };
  return index === 1 ? { index, isDoubtful: true } : undefined;
}

const hasNumber = ({ cells }: SampleRow) => cells.some((cell) => NUMBER_OR_DATE.test(cell));

const ADDRESS = /^\S+(@|:\/\/)\S+$/;

/** Whether it has a number, an address or a value that its column has again, and no word above a column of numbers. */
export function readsAsData(header: SampleRow, rows: readonly SampleRow[]): boolean {
  // Files that were joined have their header several times.
  const data = rows.filter(({ cells }) => cells.some((cell, at) => cell !== header.cells[at]));
  const columns = header.cells.flatMap((cell, at) =>
    cell === '' ? [] : { cell, below: data.flatMap(({ cells }) => cells[at] || []) },
  );
  const namesNumbers = columns.some(
    ({ cell, below }) => !NUMBER_OR_DATE.test(cell) && below.length > 0 && below.every((it) => NUMBER_OR_DATE.test(it)),
  );
  const hasValue = columns.some(({ cell, below }) => ADDRESS.test(cell) || below.includes(cell));
  return (hasNumber(header) || hasValue) && !namesNumbers;
}

/** Merged cells leave gaps in a row of group names, and the full row under it lacks the numbers that the data has. */
function groupsNames(row: SampleRow, [next, ...data]: readonly SampleRow[]): boolean {
  if (!next || next.filled < row.filled + 2 || next.filled < row.cells.length) return false;
  return !hasNumber(next) && data.some(hasNumber);
}

function endAlike(rows: readonly SampleRow[], width: number): boolean {
  return rows.every((row) => row.cells.length !== width || row.endsWithDelimiter);
}

/** A line such as `Exported:,Monday,,` that a spreadsheet padded, above a gap and a full row of names. */
function isCaption(rows: readonly SampleRow[], at: number): boolean {
  const [row, next] = [rows[at], rows[at + 1]];
  if (!row?.endsWithDelimiter || !next?.followsGap || next.filled <= row.filled) return false;
  return !hasNumber(next);
}
