import { daysFromDate } from './calendar.js';
import { Instant, MICROS_PER_DAY } from './instant.js';

const DATE = /^([+-]?\d{4,7})-(\d\d?)-(\d\d?)(?:[T ](\d.{3,60}?))?( BC)?$/i;
const TIME = /^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?(?:Z|UTC|([+-])(\d\d)(?::?(\d\d)(?::?(\d\d))?)?))?$/i;
const INFINITY = /^[+-]?infinity$/i;
const WRITTEN_DATE = /^(\d+)([-/])(\d\d?|[a-z]{3})\2(\d+)(.*)$/i;
const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

/** Reads a date or timestamp in ISO 8601 or as PostgreSQL prints it. One without a zone is UTC. */
export function parseInstant(text: string): Instant | null {
  const parts = DATE.exec(text);
  if (!parts) return INFINITY.test(text) ? new Instant('timestamp', text[0] === '-' ? -Infinity : Infinity, 0) : null;
  const year = Number(parts[1]);
  const beforeChrist = parts[5] !== undefined;
  if (beforeChrist && year < 1) return null;
  const days = daysFromDate(beforeChrist ? 1 - year : year, Number(parts[2]), Number(parts[3]));
  if (days === null) return null;
  if (parts[4] === undefined) return new Instant('date', days, 0);
  const micros = parseMicros(parts[4]);
  return micros === null ? null : new Instant('timestamp', days, micros);
}

/** Reads `hh:mm[:ss[.ffffff]]` with an optional zone. */
export function parseTimeOfDay(text: string): Instant | null {
  const micros = parseMicros(text);
  return micros === null ? null : new Instant('time', 0, micros);
}

/** Reads a date that a person wrote in a filter: ISO 8601, `yyyy-m-d`, `m-d-yyyy` or `d-mmm-yyyy`, with `-` or `/`. */
export function parseWrittenDate(text: string): Instant | null {
  const [matched, first = '', , middle = '', last = '', time = ''] = WRITTEN_DATE.exec(text) ?? [];
  if (matched === undefined) return parseInstant(text);
  const namedMonth = MONTHS.indexOf(middle.toLowerCase()) + 1;
  if (namedMonth > 0) return parseInstant(`${last}-${namedMonth}-${first}${time}`);
  return parseInstant(first.length > 2 ? `${first}-${middle}-${last}${time}` : `${last}-${first}-${middle}${time}`);
}

function parseMicros(text: string): number | null {
  const parts = TIME.exec(text);
  if (!parts) return null;
  const clock = toSeconds(parts[1], parts[2], parts[3]);
  const zone = parts[5] === undefined ? 0 : toSeconds(parts[6], parts[7], parts[8]);
  if (clock === null || zone === null || zone >= 86_400) return null;
  const micros = clock * 1e6 + (parts[4] === undefined ? 0 : Number(parts[4].slice(0, 6).padEnd(6, '0')));
  return micros > MICROS_PER_DAY ? null : micros + (parts[5] === '-' ? zone : -zone) * 1e6;
}

/** Second 60 is a leap second, and runs into the next minute. */
function toSeconds(hours = '0', minutes = '0', seconds = '0'): number | null {
  const minute = Number(minutes);
  const second = Number(seconds);
  return minute > 59 || second > 60 ? null : Number(hours) * 3600 + minute * 60 + second;
}
