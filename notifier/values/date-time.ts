import { type ByteWriter, isDigit, QUOTE, SPACE } from './byte-writer.js';
import { writeJsonString } from './json-string.js';

const DATE_BYTES = 'yyyy-mm-dd'.length;
const [HYPHEN, PLUS, ZERO, LETTER_T, LETTER_Z] = [0x2d, 0x2b, 0x30, 0x54, 0x5a];
const STORED_FORM = /^(\d{4,7})(-\d\d-\d\d)(?: ([\d:.]+)([+-][\d:]+)?)?( BC)?$/;

/** Writes a date or a timestamp in ISO 8601 by patching its stored text, so nothing is parsed or rounded. */
export const writeDateTime: ByteWriter = (source, start, end, target, at) => {
  if (source[start + 4] !== HYPHEN || !isDigit(source[end - 1])) return writeRareForm(source, start, end, target, at);
  const after = writeJsonString(source, start, end, target, at);
  if (end - start <= DATE_BYTES) return after;
  if (target[at + 1 + DATE_BYTES] === SPACE) target[at + 1 + DATE_BYTES] = LETTER_T;
  if (target[after - 4] !== PLUS || target[after - 3] !== ZERO || target[after - 2] !== ZERO) return after;
  target[after - 4] = LETTER_Z;
  target[after - 3] = QUOTE;
  return after - 2;
};

/** Infinities, and years outside 1 to 9999. ISO 8601 has a year 0, which is 1 BC, and gives longer years a sign. */
const writeRareForm: ByteWriter = (source, start, end, target, at) => {
  const parts = STORED_FORM.exec(source.toString('latin1', start, end));
  if (!parts) return writeJsonString(source, start, end, target, at);
  const [, digits, monthAndDay, time, zone = '', era] = parts;
  const year = era ? 1 - Number(digits) : Number(digits);
  const isoYear = year === 0 ? '0000' : `${year < 0 ? '-' : '+'}${String(Math.abs(year)).padStart(6, '0')}`;
  const isoTime = time ? `T${time}${zone === '+00' ? 'Z' : zone}` : '';
  return at + target.write(`"${isoYear}${monthAndDay}${isoTime}"`, at, 'latin1');
};
