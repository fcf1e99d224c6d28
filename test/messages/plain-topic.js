// The topic rules written the slow, direct way, with strings and regular expressions.
import { isUtf8 } from 'node:buffer';

const percentEncode = (bytes) => Buffer.from(bytes).toString('hex').toUpperCase().replace(/../g, '%$&');

function escapeBytes(bytes) {
  let text = '';
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((count) => isUtf8(bytes.subarray(at, at + count)));
    const part = bytes.subarray(at, at + (length ?? 1));
    text += length ? part.toString().replace(/[%/+#\p{Cc}\p{NChar}]/u, percentEncode) : percentEncode(part);
    at += part.length;
  }
  return text;
}

const escapeText = (text) => escapeBytes(Buffer.from(text)).replace(/^[$_]/, percentEncode) || '%empty';

function sqliteText(stored) {
  if (Buffer.isBuffer(stored)) return `%blob:${encodeURIComponent(stored.toString('base64')).replaceAll('%3D', '=')}`;
  if (typeof stored === 'bigint') return `${stored}`;
  if (typeof stored === 'number') return escapeText(`${stored}`.replace(/^-?\d+$/, '$&.0'));
  const text = escapeText(stored.bytes ?? stored);
  return /^-?(\d+(\.\d+)?(e(%2B|-)?\d+)?|Infinity)$/.test(text) ? text.replace(/./, percentEncode) : text;
}

function valueText({ kind }, { stored, json }) {
  if (stored === null) return '%null';
  if (kind === 'any') return sqliteText(stored);
  return escapeText(/^(boolean|date|timestamp|binary)/.test(kind) ? String(JSON.parse(json)) : stored);
}

export function plainTopic(template, { columns }, row) {
  return template.replace(/\{\{|\}\}|\{([^{}]+)\}/g, (token, name) => {
    const index = columns.findIndex((column) => column.name === name);
    return name === undefined ? token[0] : valueText(columns[index].type, row[index]);
  });
}
