import { type Node, parseTree } from 'jsonc-parser';
import type { Column } from '../../plugin/table.js';

/** A column that a message shows, with its place in the stored row. */
export interface Field extends Column {
  readonly index: number;
}

export type Image = 'before' | 'after';

/** A part of a message that differs from change to change. */
export type Slot =
  | { readonly slot: 'timestamp' | 'transactionId' | 'changeId' | 'ordinal' | 'isLast' | 'transactionNumber' }
  /** `suffix` is JSON text that goes on with the value. An `eventId` is a `changeId` without its closing quote. */
  | { readonly slot: 'millis' | 'eventId'; readonly suffix?: string }
  /** A `raw` one is not JSON, and is a whole message. */
  | { readonly slot: 'value' | 'raw'; readonly image: Image; readonly field: Field }
  | { readonly slot: 'changed'; readonly field: Field }
  | { readonly slot: 'record'; readonly image: Image; readonly fields: readonly Field[] };

/**
 * A message with holes. A string is a scalar's JSON text, so that numbers keep their digits. Objects are Maps, in
 * which `__proto__` is a key like any other and keys such as "1" stay in order.
 */
export type Template = string | Slot | Template[] | TemplateObject;
export type TemplateObject = Map<string, Template>;

export const NULL = 'null';

export function rowTemplate(image: Image, fields: readonly Field[]): TemplateObject {
  return new Map(fields.map((field) => [field.name, { slot: 'value', image, field }]));
}

export function templateFromJson(json: string): Template {
  const convert = (node: Node | undefined): Template => {
    if (!node) return NULL;
    const children = node.children ?? [];
    if (node.type === 'array') return children.map(convert);
    if (node.type !== 'object') return json.slice(node.offset, node.offset + node.length);
    return new Map(children.map(({ children: pair = [] }) => [String(pair[0]?.value), convert(pair[1])]));
  };
  return convert(parseTree(json));
}

/** The JSON text before each slot, and the text after the last. */
export function flattenTemplate(template: Template): { texts: string[]; slots: Slot[] } {
  const texts: string[] = [];
  const slots: Slot[] = [];
  let text = '';
  const visit = (node: Template): void => {
    if (typeof node === 'string') {
      text += node;
    } else if ('slot' in node) {
      texts.push(text);
      slots.push(node);
      text = ('suffix' in node && node.suffix) || '';
    } else {
      const isArray = Array.isArray(node);
      let separator = '';
      text += isArray ? '[' : '{';
      for (const [key, child] of node.entries()) {
        text += isArray ? separator : `${separator}${JSON.stringify(key)}:`;
        separator = ',';
        visit(child);
      }
      text += isArray ? ']' : '}';
    }
  };
  visit(template);
  return { texts: [...texts, text], slots };
}
