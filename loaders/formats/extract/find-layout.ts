// Reads the start of the text once for each delimiter that it might have, and keeps the reading that most rows agree
// with. Where two are as good as each other it does not choose.

import { MAX_COLUMNS } from '../../records/limits.js';
import { CsvScanner } from '../csv/csv-scanner.js';
import type { ExtractSpec } from '../format-spec.js';
import { distinctNames, numberedName, placeOf } from '../text-decoder.js';
import { findHeader, fits, readsAsData, type SampleRow, sampleRows, shareThatFits, usualWidth } from './find-header.js';
import { Doubt, dialectOf, type Layout } from './layout.js';

export const USUAL_DELIMITERS = [',', ';', '\t', '|'];
const SEPARATOR_HINT = /^"?sep=([^\r\n"])"?[,;\t|]*(?:\r\n?|\n|$)/i;
const SET_DELIMITER =
  'Set delimiter (--delimiter; in a pipeline, field_delimiter) to the one that separates the fields.';
const SET_HEADER =
  'Set header_lines (--header-lines; in a pipeline, num_header_lines) to the number of lines before the data.';
const SET_NAMES =
  'If it is data, name the fields with header (--header a,b). If not, set header_lines (--header-lines).';

/** The text as one delimiter splits it. */
interface Reading {
  readonly delimiter: string;
  readonly header?: SampleRow | undefined;
  readonly isDoubtful?: boolean;
  readonly rows: readonly SampleRow[];
  readonly width: number;
  /** The share of rows that have that width. */
  readonly agreement: number;
  readonly start: number;
}

/** The layout, and the offset at which the data begins. `goesOn` says that more text may follow. */
export function findLayout(text: string, spec: ExtractSpec, goesOn = false): { layout: Layout; start: number } | Doubt {
  if (spec.rules) return literalLayout(text, spec, goesOn);
  const [hint = '', hinted] = SEPARATOR_HINT.exec(text) ?? [];
  const given = spec.delimiter ?? hinted;
  if (hinted && hinted !== given) {
    const cause = `its first line gives the separator ${show(hinted)}, and field_delimiter is ${show(given)}`;
    return new Doubt(cause, SET_DELIMITER);
  }
  const lines = spec.headerLines ? Math.max(1, spec.headerLines - (hint ? 1 : 0)) : 0;
  const headerEnd = skipLines(text, hint.length, lines);
  const read = (delimiter: string): Reading => {
    const sample = (from: number) => sampleRows(new CsvScanner(text, dialectOf(spec, delimiter), from));
    const above = lines > 0 ? sample(hint.length).filter((row, at) => at === 0 || row.start < headerEnd) : [];
    const start = Math.max(headerEnd, above.at(-1)?.nextStart ?? 0);
    if (spec.headers) return withNames(delimiter, sample(start), start, spec.headers);
    return lines > 0 ? withHeaderIn(above, delimiter, sample(start), start) : withHeader(delimiter, sample(start));
  };
  const others = () => USUAL_DELIMITERS.filter((other) => other !== spec.quote && text.includes(other)).map(read);
  const reading = given === undefined ? (choose(others()) ?? read(',')) : confirm(read(given), others);
  if (reading instanceof Doubt) return reading;
  if (goesOn && (reading.start >= text.length || !(spec.headers ?? reading.header))) {
    return new Doubt('no row of data is near its start', SET_HEADER);
  }
  const layout = layoutOf(reading, spec, text);
  return layout instanceof Doubt ? layout : { layout, start: Math.min(reading.start, text.length) };
}

function literalLayout(text: string, spec: ExtractSpec, goesOn: boolean) {
  const { headers = [], headerLines = 0, delimiter = ',' } = spec;
  const header = new CsvScanner(text, dialectOf(spec, delimiter));
  for (let rows = 0; rows < headerLines && header.next(); ) rows++;
  const start = header.nextStart;
  if (goesOn && start >= text.length) return new Doubt('no row of data is near its start', 'Give it a shorter header.');
  return { layout: { delimiter, names: headers, hasTrailer: false }, start };
}

const show = (delimiter: string | undefined): string => JSON.stringify(delimiter);

function skipLines(text: string, from: number, count: number): number {
  const lineBreak = /\r\n?|\n/g;
  lineBreak.lastIndex = from;
  for (let line = 0; line < count; line++) if (!lineBreak.test(text)) return text.length;
  return lineBreak.lastIndex;
}

/** A row that spells out the given names is a header, whether or not the options say so. */
function withNames(delimiter: string, all: SampleRow[], from: number, names: readonly (string | null)[]): Reading {
  const width = names.length;
  const firstFull = all.findIndex((row) => row.filled >= Math.min(2, width));
  const header = all[firstFull];
  const spells = (name: string | null, at: number) => !name || name.toLowerCase() === header?.cells[at]?.toLowerCase();
  const isHeader = header !== undefined && fits(header, width) && names.every(spells);
  const rows = isHeader ? all.slice(firstFull + 1) : all;
  return { delimiter, rows, width, agreement: shareThatFits(all, width), start: isHeader ? header.nextStart : from };
}

function withHeaderIn(above: SampleRow[], delimiter: string, rows: SampleRow[], start: number): Reading {
  const usual = usualWidth(rows);
  const rank = (row: SampleRow) => row.filled + (fits(row, usual) ? MAX_COLUMNS : 0);
  return readingOf(delimiter, above.toSorted((a, b) => rank(b) - rank(a))[0], rows, start);
}

function withHeader(delimiter: string, all: SampleRow[]): Reading {
  const { index, isDoubtful } = findHeader(all);
  const header = all[index];
  const start = header?.nextStart ?? Number.POSITIVE_INFINITY;
  return { ...readingOf(delimiter, header, all.slice(index + 1), start), isDoubtful };
}

function readingOf(delimiter: string, header: SampleRow | undefined, rows: SampleRow[], start: number): Reading {
  const written = header?.cells.length ?? 0;
  const width = header?.endsWithDelimiter && usualWidth(rows) === written - 1 ? written - 1 : written;
  return { delimiter, header, rows, width, agreement: header ? shareThatFits([header, ...rows], width) : 0, start };
}

function choose(all: readonly Reading[]): Reading | Doubt | undefined {
  const split = all.filter(({ width, agreement }) => width > 1 && agreement > 0);
  // Decimal commas make a header with semicolons look like a title.
  const isData = ({ header }: Reading, other: Reading) =>
    other.rows.some((row) => row.start === header?.start && fits(row, other.width));
  const [best, second] = split
    .filter((reading) => !split.some((other) => isData(reading, other)))
    .sort((a, b) => b.agreement - a.agreement);
  if (!best || best.agreement !== second?.agreement) return best;
  return new Doubt(`both ${show(best.delimiter)} and ${show(second.delimiter)} could be its separator`, SET_DELIMITER);
}

function confirm(reading: Reading, others: () => Reading[]): Reading | Doubt {
  const { delimiter, header, rows, width } = reading;
  if ((header ?? rows[0]) === undefined || (header ? width > 1 : rows.some((row) => row.cells.length > 1))) {
    return reading;
  }
  const other = others().find((each) => each.delimiter !== delimiter && each.width > 1 && each.agreement > 0.5);
  if (!other) return reading;
  const cause = `field_delimiter is ${show(delimiter)}, but its fields seem to be separated by ${show(other.delimiter)}`;
  return new Doubt(cause, `${SET_DELIMITER} If there is only one field, name it in headers.`);
}

function layoutOf({ delimiter, header, isDoubtful, rows, width }: Reading, spec: ExtractSpec, text: string) {
  const line = () => placeOf(text, header?.start ?? 0).line;
  if (isDoubtful) return new Doubt(`its header could be line ${line()} or a line above it`, SET_HEADER);
  // Where the header alone names the columns, nothing else would notice that a row went missing.
  if (spec.infersTypes && !spec.headerLines && header && readsAsData(header, rows)) {
    return new Doubt(`line ${line()} reads like data, so it could be its header or its first record`, SET_NAMES);
  }
  if (header && width === 0) {
    return new Doubt(`a quote in its header, on line ${line()}, is not closed`, 'Check field_optionally_enclosed_by.');
  }
  if (width > MAX_COLUMNS) return new Doubt(`its header has more than ${MAX_COLUMNS} fields`, SET_DELIMITER);
  const written = header?.cells.slice(0, width).map((cell, index) => cell || numberedName(index)) ?? [];
  const longer = rows.filter((row) => row.cells.length === width + 1 && row.endsWithDelimiter).length;
  const hasTrailer = longer > rows.length / 2 || (header?.cells.length ?? 0) > width;
  return { delimiter, names: spec.headers ?? distinctNames(written, (name) => name), hasTrailer };
}
