import { BadRecord } from '../../../plugin/bad-record.js';
import type { Member, RecordSink, TextShortcut } from '../../../plugin/format.js';
import type { Cell, Field } from '../../../plugin/values.js';
import type { JsonSpec } from '../format-spec.js';
import { describePlace, TextFormatDecoder } from '../text-decoder.js';
import { COMMA, codeAt, isCloser, isLineBreak, isOpener, JsonScanner, QUOTE, skipSpace } from './json-scanner.js';
import { MemberTranscoder } from './member-transcoder.js';
import { parseExactly } from './parse-exactly.js';

const EXCERPT_LENGTH = 40;
const INNER_START = /[\]},:]|"[^"\r\n]{0,1000}"[ \t]*:/y;

export class JsonDecoder extends TextFormatDecoder {
  readonly #fields: readonly Field[] | undefined;
  readonly #splitsRootArray: boolean;
  readonly #cells: Cell[] = [null];
  readonly #scanner = new JsonScanner();
  readonly #lookahead = new JsonScanner();
  #shortcut: TextShortcut | undefined;
  /** Up to here the line is known to hold only values. */
  #soundTo = 0;
  /** Up to here it is known to end in something else. */
  #unsoundTo = 0;

  constructor({ asText, splitsRootArray = false }: JsonSpec) {
    super();
    this.#fields = asText && [asText];
    this.#splitsRootArray = splitsRootArray;
  }

  shortcutFor(_bytes: Buffer, _start: number, _end: number, members?: readonly Member[]): TextShortcut | undefined {
    if (!members) return undefined;
    if (this.#shortcut?.fields !== members)
      this.#shortcut = { fields: members, transcoder: new MemberTranscoder(members) };
    return this.#shortcut;
  }

  protected override split(text: string, sink: RecordSink): void {
    const scanner = this.#scanner;
    let broken: BrokenExtent | undefined;
    this.#soundTo = 0;
    this.#unsoundTo = 0;
    for (let start = skipGap(text, 0); start < text.length; ) {
      let end = scanner.scan(text, start);
      const splits = this.#splitsRootArray && text[start] === '[';
      if (end === text.length || (end >= 0 && this.#standsAlone(text, start, end))) {
        if (splits) this.#acceptItems(text.slice(start, end), sink);
        else this.#accept(text.slice(start, end), sink);
      } else {
        const problem = end < 0 ? scanner.problem : 'more text follows the value';
        const problemAt = end < 0 ? scanner.problemAt : skipSpace(text, end);
        const isCut = end < 0;
        broken ??= new BrokenExtent(text);
        end = broken.endOf(start, problemAt);
        const record = text.slice(start, end);
        const rest = splits && isCut ? record.slice(this.#acceptItems(record, sink, problemAt - start)) : record;
        if (!this.refuses(rest, sink)) sink.bad(syntaxFault(record, problem, problemAt - start), rest || record);
      }
      start = skipGap(text, end);
    }
  }

  /** Takes an array's items up to a fault, and gives the offset of the first that it left. */
  #acceptItems(array: string, sink: RecordSink, faultAt = Number.POSITIVE_INFINITY): number {
    let taken = 0;
    for (let start = skipSpace(array, 1); ; start = taken) {
      const end = this.#scanner.scan(array, start);
      if (end < 0 || end > faultAt) return taken;
      const next = skipSpace(array, end);
      // A number that the fault touches may have lost digits.
      if (next >= Math.min(faultAt, array.length) && !isOpener(array.charCodeAt(start))) return taken;
      this.#accept(array.slice(start, end), sink);
      if (codeAt(array, next) !== COMMA) return next;
      taken = skipSpace(array, next + 1);
    }
  }

  #accept(record: string, sink: RecordSink): void {
    if (this.refuses(record, sink)) return;
    if (this.#fields) {
      this.#cells[0] = record;
      sink.row(this.#fields, this.#cells, record);
    } else sink.document(this.#scanner.mayLoseDigits ? parseExactly(record) : JSON.parse(record), record);
  }

  /** False for what only begins like a value: `12 monkeys`, or an object that a stray bracket closes early. */
  #standsAlone(text: string, start: number, end: number): boolean {
    const next = skipBlanks(text, end);
    const code = codeAt(text, next);
    if (code < 0) return true;
    if (isLineBreak(code)) {
      const following = skipSpace(text, next);
      if (following === text.length || isOpener(text.charCodeAt(following))) return true;
      return !isInner(text, following) || lineEnd(text, start) >= end;
    }
    if (isOpener(code) && isOpener(text.charCodeAt(start))) return true;
    return end <= this.#soundTo || (end > this.#unsoundTo && this.#onlyValuesFollow(text, end));
  }

  #onlyValuesFollow(text: string, from: number): boolean {
    for (let end = from; end >= 0; ) {
      const next = skipBlanks(text, end);
      const code = codeAt(text, next);
      if (code < 0 || isLineBreak(code)) {
        this.#soundTo = next;
        return true;
      }
      const touches = next === end && !/["[\]{}]/.test(text.slice(end - 1, end + 1));
      end = touches ? -1 : this.#lookahead.scan(text, next);
      if (end < 0) this.#unsoundTo = next;
    }
    return false;
  }
}

// Files that were joined together have byte-order marks between their records.
function skipGap(text: string, from: number): number {
  let at = skipSpace(text, from);
  while (codeAt(text, at) === 0xfeff) at = skipSpace(text, at + 1);
  return at;
}

function syntaxFault(record: string, problem: string, offset: number): BadRecord {
  if (offset >= record.length) {
    return new BadRecord(`The JSON ends at ${describePlace(record, record.length)}, before its value is complete`);
  }
  const excerpt = JSON.stringify(record.slice(offset, offset + EXCERPT_LENGTH));
  return new BadRecord(`The JSON is not valid at ${describePlace(record, offset)}: ${problem}`, `Found ${excerpt}`);
}

// Where a malformed record ends. Stopping at the end of its line would load the inner lines of a pretty-printed object
// as records, and following its brackets alone would let a cut-off line swallow every line after it. So brackets count
// only when the first line or the last is laid out as part of a block, and otherwise the layout decides.

/** Whether the text at `at` can only be the inside of an object or an array. */
function isInner(text: string, at: number): boolean {
  INNER_START.lastIndex = at;
  return INNER_START.test(text);
}

function lineEnd(text: string, from: number): number {
  let at = from;
  while (at < text.length && !isLineBreak(text.charCodeAt(at))) at++;
  return at;
}

/** For the broken records of one message, in order. */
class BrokenExtent {
  readonly #text: string;
  /** How many more characters may be read twice. It keeps a message of nothing but broken lines linear. */
  #spare: number;
  #depth = 0;

  constructor(text: string) {
    this.#text = text;
    this.#spare = 8 * text.length + 100_000;
  }

  /** The end of the record that begins at `start`, which the scanner read up to `readTo`. */
  endOf(start: number, readTo: number): number {
    const text = this.#text;
    this.#depth = 0;
    let end = this.#follow(start, true);
    if (isOpener(codeAt(text, skipBlanks(text, end)))) return end;
    const isOpen = this.#depth > 0;
    const isBlock = isOpener(lastCode(text, end));
    const indent = this.#indentAt(start);
    if (isOpen) end = this.#closingLineEnd(end, isBlock) ?? end;
    this.#spare -= Math.max(0, readTo - end);
    if (this.#spare < -8 * text.length) end = Math.max(end, lineEnd(text, readTo));
    return this.#lastInnerLineEnd(end, indent, isOpen, isBlock);
  }

  #closingLineEnd(from: number, isBlock: boolean): number | undefined {
    const text = this.#text;
    for (let end = from; end < text.length && this.#spare > 0; ) {
      const first = skipSpace(text, end);
      const next = this.#follow(first, true);
      this.#spare -= next - end;
      if (this.#depth <= 0) return isBlock || isInner(text, first) ? next : undefined;
      end = next;
    }
    return undefined;
  }

  #lastInnerLineEnd(from: number, indent: number, wasOpen: boolean, isBlock: boolean): number {
    const text = this.#text;
    let isOpen = wasOpen;
    for (let end = from; ; ) {
      const first = skipSpace(text, end);
      if (first === text.length || isOpener(codeAt(text, skipBlanks(text, end)))) return end;
      this.#depth = 0;
      const next = this.#follow(first, false);
      const isListed = isBlock && (lastCode(text, end) === 44 || lastCode(text, next) === 44);
      if (!isInner(text, first) && !isListed && !(isOpen && this.#indentAt(first) > indent)) return end;
      isOpen ||= this.#depth > 0;
      end = next;
    }
  }

  /** Counts brackets up to the end of the line, or with `stopsAtNext` up to where another record follows on it. */
  #follow(from: number, stopsAtNext: boolean): number {
    const text = this.#text;
    let isQuoted = false;
    let at = from;
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (isLineBreak(code)) break;
      if (code === QUOTE) isQuoted = !isQuoted;
      else if (isQuoted) at += code === 92 && at + 1 < text.length && !isLineBreak(text.charCodeAt(at + 1)) ? 1 : 0;
      else if (isOpener(code)) this.#depth++;
      else if (isCloser(code) && --this.#depth === 0 && stopsAtNext && opensRecord(text, at, code)) return at + 1;
    }
    return at;
  }

  #indentAt(first: number): number {
    let at = first;
    while (at > 0 && isBlank(this.#text.charCodeAt(at - 1))) at--;
    return first - at;
  }
}

const isBlank = (code: number): boolean => code === 32 || code === 9;

function skipBlanks(text: string, from: number): number {
  let at = from;
  while (isBlank(codeAt(text, at))) at++;
  return at;
}

// The same kind of bracket must follow, or the log line `[warn] {"a":1}` would load its tail.
function opensRecord(text: string, closerAt: number, closer: number): boolean {
  return codeAt(text, skipBlanks(text, closerAt + 1)) === closer - 2;
}

function lastCode(text: string, end: number): number {
  let at = end - 1;
  while (at > 0 && isBlank(text.charCodeAt(at))) at--;
  return text.charCodeAt(at);
}
