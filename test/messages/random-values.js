// Values that are made together with the JSON that they should become, so the expected side parses nothing.
import { rawText } from './fixtures.js';

const CHARACTERS = [...'ab Z09"\\\'{},;[]=/\n\r\t\u0001\u001f\u007f\u00e9\u2028\ufeff\ufffd\u4e2d\u{1f4e6}', 'NULL'];
const BYTES = [0, 0x22, 0x41, 0x7f, 0x80, 0x8f, 0x90, 0xa0, 0xbf, 0xc0, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5, 0xff];

export const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));
const lengthOf = (random) => (random.chance(0.02) ? random.integer(100, 6000) : random.integer(0, 9));
export const randomText = (random) => listOf(lengthOf(random), () => random.pick(CHARACTERS)).join('');
export const randomBytes = (random) => Buffer.from(listOf(lengthOf(random), () => random.pick(BYTES)));
export const randomDigits = (random, most) =>
  `${random.integer(1, 9)}${listOf(random.integer(0, most - 1), () => random.integer(0, 9)).join('')}`;

const pad = (value, digits = 2) => String(value).padStart(digits, '0');
const sign = (random) => random.pick(['', '-']);

/** `stored` is what the database sends, `json` what a message has, and `plain` what a record buffer has. */
const bare = (stored, json = stored) => ({ stored, json, plain: json });
const quoted = (stored, text = stored) => ({ stored, json: JSON.stringify(text), plain: text });
const binary = (stored, bytes) => ({ stored, json: `"${bytes.toString('base64')}"`, plain: bytes });
const wide = (digits, numberFormat) => (numberFormat === 'string' ? quoted(digits) : bare(digits));
const nonFinite = (random) => quoted(random.pick(['NaN', 'Infinity', '-Infinity']));

function timeOfDay(random) {
  const fraction = random.pick(['', '.5', '.000001', '.123456']);
  return `${pad(random.integer(0, 23))}:${pad(random.integer(0, 59))}:${pad(random.integer(0, 59))}${fraction}`;
}

function dated(random, storedTime = '', isoTime = '') {
  if (random.chance(0.1)) return quoted(random.pick(['infinity', '-infinity']));
  const usual = pad(random.integer(1, 9999), 4);
  const [year, era, isoYear] = random.chance(0.8)
    ? [usual, '', usual]
    : random.pick([
        ['0001', ' BC', '0000'],
        ['0044', ' BC', '-000043'],
        ['10000', '', '+010000'],
        ['294275', '', '+294275'],
      ]);
  const day = `-${pad(random.integer(1, 12))}-${pad(random.integer(1, 28))}`;
  return quoted(`${year}${day}${storedTime}${era}`, `${isoYear}${day}${isoTime}`);
}

const SCALARS = {
  smallint: (random) => bare(sign(random) + randomDigits(random, 9)),
  bigint: (random, format) => wide(sign(random) + randomDigits(random, 18), format),
  decimal: (random, format) =>
    random.chance(0.1)
      ? nonFinite(random)
      : wide(`${sign(random)}${randomDigits(random, 120)}.${randomDigits(random, 20)}0`, format),
  float: (random) =>
    random.chance(0.2)
      ? nonFinite(random)
      : bare(random.pick(['-0', '0.1', '1e-05', '1.7976931348623157e+308', '5e-324', '0.30000000000000004'])),
  boolean: (random) => (random.chance(0.5) ? bare('t', 'true') : bare('f', 'false')),
  text: (random) => quoted(randomText(random)),
  char: (random) => quoted(`${random.pick(['a', 'é', '"'])}  `),
  time: (random) => quoted(timeOfDay(random)),
  date: (random) => dated(random),
  timestamp: (random, _, time = timeOfDay(random)) => dated(random, ` ${time}`, `T${time}`),
  timestamptz: (random, _, time = timeOfDay(random)) => dated(random, ` ${time}+00`, `T${time}Z`),
  binary: (random, _, bytes = randomBytes(random)) => binary(`\\x${bytes.toString('hex')}`, bytes),
  json(random) {
    const parts = ['{"n":', `${randomDigits(random, 30)}.10,"s":`, `[${JSON.stringify(randomText(random))}]}`];
    return bare(parts.join(random.pick(['\n', '\r', '\t', ' '])), parts.join(' '));
  },
};

export const SCALAR_KINDS = Object.keys(SCALARS);

function sqliteValue(random, numberFormat) {
  const bytes = randomBytes(random);
  const digits = sign(random) + randomDigits(random, 18);
  const real = (random.next() - 0.5) * 10 ** random.integer(-300, 300);
  return random.pick([
    quoted(randomText(random)),
    quoted(rawText(bytes), bytes.toString()),
    binary(bytes, bytes),
    { ...wide(digits, numberFormat), stored: BigInt(digits) },
    bare(real, String(real)),
    quoted(-Infinity, '-Infinity'),
  ]);
}

function arrayValue(random, { element, delimiter }, numberFormat) {
  const sizes = random.chance(0.1) ? [0] : listOf(random.integer(1, 3), () => random.integer(1, 3));
  const build = (depth) => {
    if (depth < sizes.length) {
      const items = listOf(sizes[depth], () => build(depth + 1));
      return bare(`{${items.map((item) => item.stored).join(delimiter)}}`, `[${items.map((item) => item.json)}]`);
    }
    const { stored, json } = randomValue(random, element, numberFormat);
    if (stored === null) return bare('NULL', json);
    const needsQuotes = /^$|^null$|["\\{}\s]/i.test(stored) || stored.includes(delimiter);
    return bare(needsQuotes ? `"${stored.replace(/["\\]/g, '\\$&')}"` : stored, json);
  };
  const { stored, json } = build(0);
  const bounds = sizes[0] > 0 && random.chance(0.2) ? `${sizes.map((size) => `[-1:${size - 2}]`).join('')}=` : '';
  return bare(bounds + stored, json);
}

export function randomValue(random, type, numberFormat = 'number') {
  if (random.chance(0.1)) return { stored: null, json: 'null', plain: null };
  if (type.kind === 'array') return arrayValue(random, type, numberFormat);
  return type.kind === 'any' ? sqliteValue(random, numberFormat) : SCALARS[type.kind](random, numberFormat);
}
