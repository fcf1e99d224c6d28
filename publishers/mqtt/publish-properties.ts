import { encodedOnce, escapeHeader } from '../headers.js';

const CONTENT_TYPE = 0x03;
const USER_PROPERTY = 0x26;
const MAX_STRING_BYTES = 65_535;
/** A broker may hang up on a string with one of these, and Mosquitto does. */
const FORBIDDEN = /[%\p{Cc}\p{Noncharacter_Code_Point}]/gu;

/** The properties of an MQTT 5 PUBLISH, with their length in front. Undefined if a string is too long for MQTT. */
export const publishProperties = encodedOnce((headers, contentType) => {
  const properties = headers.map((header): [number, readonly string[]] => [USER_PROPERTY, header]);
  if (contentType !== undefined) properties.push([CONTENT_TYPE, [contentType]]);
  const chunks: Buffer[] = [];
  for (const [id, strings] of properties) {
    chunks.push(Buffer.of(id));
    for (const text of strings) {
      const bytes = text.length > MAX_STRING_BYTES ? undefined : Buffer.from(escapeHeader(text, FORBIDDEN));
      if (!bytes || bytes.length > MAX_STRING_BYTES) return undefined;
      chunks.push(Buffer.of(bytes.length >> 8, bytes.length), bytes);
    }
  }
  const length: number[] = [];
  let rest = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  for (; rest >= 0x80; rest >>>= 7) length.push(rest | 0x80);
  return Buffer.concat([Buffer.of(...length, rest), ...chunks]);
});
