// A client library puts its URL or token in an error without a thought, and a plugin's author may not have marked it
// secret. So every text setting is taken out of what a plugin says, and replaced by its key.

import type { FieldSchema } from '../../base/config/schema.js';
import { escapeRegExp } from '../../base/escape-reg-exp.js';
import type { Connector, Settings } from '../../plugin/connector.js';

/** Shorter values occur in ordinary words, and are taken out only if they are marked secret. */
const SHORTEST_LENGTH = 4;
const MAX_TEXT_LENGTH = 2000;

export function scrubber(connector: Connector, settings: Settings): (text: string) => string {
  const keys = new Map<string, string>();
  const add = (text: string, key: string, isSecret: boolean) => {
    if (text.length < (isSecret ? 1 : SHORTEST_LENGTH)) return;
    const quoted = JSON.stringify(text).slice(1, -1);
    for (const form of [text, quoted, attempt(encodeURIComponent, text), attempt(decodeURIComponent, text)]) {
      if (!keys.has(form)) keys.set(form, key);
    }
  };
  const visit = (value: unknown, key: string, field: FieldSchema | undefined, inSecret: boolean): void => {
    const isSecret = inSecret || field?.isSecret === true;
    if (typeof value === 'object' && value !== null) {
      const rest = typeof field?.additionalProperties === 'object' ? field.additionalProperties : field?.items;
      for (const [name, inner] of Object.entries(value)) {
        visit(inner, Array.isArray(value) ? key : name, field?.properties?.[name] ?? rest, isSecret);
      }
    } else if (isSecret || (typeof value === 'string' && !field?.enum && value !== field?.default)) {
      const text = String(value);
      add(text, key, isSecret);
      // The token of "Bearer token".
      add(/^\w+ (\S{8,})$/.exec(text)?.[1] ?? '', key, false);
      if (!URL.canParse(text)) return;
      const { href, username, password, pathname, searchParams } = new URL(text);
      add(password, key, true);
      for (const part of [href, username, pathname, ...searchParams.values()]) add(part, key, false);
    }
  };
  visit(settings, '', { properties: connector.settings.properties }, false);
  const longestFirst = [...keys.keys()].sort((a, b) => b.length - a.length);
  const pattern = new RegExp(longestFirst.map(escapeRegExp).join('|'), 'g');
  return (text) =>
    (keys.size > 0 ? text.replace(pattern, (found) => `<${keys.get(found)}>`) : text).slice(0, MAX_TEXT_LENGTH);
}

function attempt(convert: (text: string) => string, text: string): string {
  try {
    return convert(text);
  } catch {
    return text;
  }
}
