import { createScanner, type Node, parseTree } from 'jsonc-parser';
import { decodeText } from './decode-text.js';
import { findSyntaxMistakes, JSON_OPTIONS } from './json-syntax.js';
import { NotifyError, type Place } from './notify-error.js';

export type JsonNode = Node;
export type JsonPath = readonly (string | number)[];

export interface JsonMember {
  readonly key: string;
  readonly keyNode: JsonNode;
  readonly node: JsonNode;
}

/** The keys of an object in the file's order, with repeats. */
export function membersOf(object: JsonNode): JsonMember[] {
  const members: JsonMember[] = [];
  for (const { children } of object.type === 'object' ? (object.children ?? []) : []) {
    const [keyNode, node] = children ?? [];
    if (keyNode && node) members.push({ key: keyNode.value, keyNode, node });
  }
  return members;
}

/** A JSON file, with comments and trailing commas, that knows the line and column of each of its values. */
export class LocatedJson {
  readonly #file: string;
  readonly #text: string;
  // The tree is many times the size of the text, and a running config needs it only to place a late error.
  #root: WeakRef<JsonNode> | undefined;
  #lineStarts: number[] | undefined;

  private constructor(file: string, text: string) {
    this.#file = file;
    this.#text = text;
  }

  /** The document, or the mistakes in its encoding or syntax. */
  static parse(file: string, bytes: Buffer): LocatedJson | [NotifyError, ...NotifyError[]] {
    let text: string;
    try {
      text = withPlainSpaces(decodeText(file, bytes));
    } catch (error) {
      if (error instanceof NotifyError) return [error];
      throw error;
    }
    const json = new LocatedJson(file, text);
    const [first, ...rest] = findSyntaxMistakes(text).map(({ offset, error }) => error.at(json.#placeAt(offset)));
    return first ? [first, ...rest] : json;
  }

  get root(): JsonNode {
    const kept = this.#root?.deref();
    if (kept) return kept;
    const root = parseTree(this.#text, [], JSON_OPTIONS);
    if (!root) throw new Error('A checked JSON text has no value');
    this.#root = new WeakRef(root);
    return root;
  }

  /** The value at `path`, or else the nearest one above it. Keys match exactly, else without regard to case. */
  find(path: JsonPath): { readonly node: JsonNode; readonly found: boolean } {
    let node = this.root;
    for (const step of path) {
      const child = childOf(node, step);
      if (!child) return { node, found: false };
      node = child;
    }
    return { node, found: true };
  }

  /** Where a value starts. For a string, `index` picks a character of its value, however the file escapes it. */
  placeOf(node: JsonNode, index?: number): Place {
    if (index === undefined || node.type !== 'string') return this.#placeAt(node.offset);
    const closingQuote = node.offset + node.length - 1;
    let offset = node.offset + 1;
    for (let passed = 0; passed < index && offset < closingQuote; passed++) {
      if (this.#text[offset] !== '\\') offset += 1;
      else offset += this.#text[offset + 1] === 'u' ? 6 : 2;
    }
    return this.#placeAt(offset);
  }

  /** A value as strict JSON with no spaces. Numbers keep the digits that the file has. */
  compact(node: JsonNode): string {
    switch (node.type) {
      case 'object':
        return `{${membersOf(node).map((member) => `${JSON.stringify(member.key)}:${this.compact(member.node)}`)}}`;
      case 'array':
        return `[${(node.children ?? []).map((item) => this.compact(item))}]`;
      case 'number':
        return this.#text.slice(node.offset, node.offset + node.length);
      default:
        return JSON.stringify(node.value);
    }
  }

  #placeAt(offset: number): Place {
    this.#lineStarts ??= [0, ...Array.from(this.#text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length)];
    let low = 0;
    let high = this.#lineStarts.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if ((this.#lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { file: this.#file, line: low + 1, column: offset - (this.#lineStarts[low] ?? 0) + 1 };
  }
}

function childOf(node: JsonNode, step: string | number): JsonNode | undefined {
  if (node.type === 'array') return node.children?.[Number(step)];
  const members = membersOf(node);
  const key = String(step);
  const folded = key.toLowerCase();
  return (members.find((each) => each.key === key) ?? members.find((each) => each.key.toLowerCase() === folded))?.node;
}

/** Text copied from a web page is often indented with no-break spaces. Those inside strings are the user's own. */
function withPlainSpaces(text: string): string {
  if (!text.includes('\u00A0')) return text;
  const scanner = createScanner(text);
  let plain = '';
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const token = text.slice(scanner.getTokenOffset(), scanner.getPosition());
    plain += token.startsWith('"') ? token : token.replaceAll('\u00A0', ' ');
  }
  return plain;
}
