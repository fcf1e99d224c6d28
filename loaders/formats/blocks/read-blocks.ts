// A cutter keeps nothing between records but what the file's head told it. So a resumed reading only checks the text
// that it passes over, and may begin at any record, wherever the earlier reading cut.

import { isAscii } from 'node:buffer';
import { crc32 } from 'node:zlib';
import { NotifyError } from '../../../base/notify-error.js';
import { CHUNK_BYTES } from '../../../plugin/chunk.js';
import { giveChunkBuffer, takeChunkBuffer } from '../../../plugin/chunk-buffers.js';
import { MAX_RECORD_BYTES } from '../../records/limits.js';
import type { FormatSpec, TextSpec } from '../format-spec.js';
import { COMMA } from '../json/json-scanner.js';
import { surveyBytes } from '../survey/survey.js';
import { infersColumns } from '../survey/surveyor.js';
import { ArrayCutter, beginsFlatArray, findGrowth, isOneArray, MAX_ENDING_BYTES } from './array-cutter.js';
import {
  type Block,
  type BlockOptions,
  type Cutter,
  changedFile,
  type OversizeRecord,
  type TextPosition,
  unsupportedFile,
} from './block.js';
import { CR, countLines, isBreak, LF, lastFilled, lastLineStart } from './record-ends.js';
import { RowCutter } from './row-cutter.js';
import { refuseInvalidText, surveyFile } from './survey-file.js';
import { gunzipChunks, textChunks } from './text-chunks.js';
import { TextWindow } from './text-window.js';
import { LineCutter, ValueCutter } from './value-cutter.js';

/** The largest record, a CRLF, and the byte that shows what follows. */
const MAX_WINDOW_BYTES = MAX_RECORD_BYTES + 3;

/** Cuts a file into messages. Its errors do not name the file. A chunk may be reused once the next is asked for. */
export async function* readBlocks(
  chunks: AsyncIterable<Buffer>,
  options: BlockOptions,
  surveys = true,
): AsyncGenerator<Block | OversizeRecord> {
  const { format, resume, maxRecords = () => Number.POSITIVE_INFINITY } = options;
  if (format.type === 'unreadable') throw new NotifyError(format.error);
  if (format.type === 'auto' ? !format.staysWhole : ['parquet', 'orc', 'avro-container'].includes(format.type)) {
    return yield* (await import('./read-binary.js')).readBinary(chunks, options, (other) => readWhole(other, resume));
  }
  if (!isCuttable(format)) return yield* readWhole(chunks, resume);
  const text = new TextWindow(textChunks(chunks, options));
  try {
    const head = await text.peek(CHUNK_BYTES);
    const isResumed = resume !== undefined && resume.endBytes > 0;
    const isWhole = head.length < CHUNK_BYTES && !text.damage;
    const lines = isWhole ? head : head.subarray(0, Math.max(0, lastLineStart(head, 0, head.length)));
    if (text.damage && lines.length === 0 && format.type === 'extract') throw text.damage;
    // Some proper UTF-8 shows that the encoding is right, and that only single records are damaged.
    const isStrict = format.encoding !== undefined || infersColumns(format);
    if (!isResumed && (isStrict || !hasUtf8(lines))) refuseInvalidText(lines, 1, format.encoding);
    const cutter = cutterFor(format, head, lines);
    const { reopen } = options;
    const surveyed = () => ({
      ...cutter.spacing,
      head: headBlocks(cutterFor(format, head, lines), head, isWhole),
      isWhole: head.length < CHUNK_BYTES,
      all: reopen && (() => readBlocks(reopen(), { format, compression: options.compression }, false)),
    });
    const survey = surveys ? await surveyFile(format, options, surveyed) : undefined;
    if (isResumed) await passLoaded(text, cutter, resume);
    else text.pass(cutter.headerBytes);
    const lead = survey && surveyBytes(survey);
    for await (const block of cutAll(text, cutter, maxRecords))
      yield lead && !block.oversize ? led(lead, block) : block;
    if (text.damage) throw text.damage;
    cutter.finish(text.line);
  } finally {
    await text.close();
  }
}

function isCuttable(format: FormatSpec): format is TextSpec {
  if (format.type === 'csv') return format.escape === format.quote && format.newline === undefined;
  if (format.type === 'lines') return format.pattern === undefined;
  return ['json', 'extract', 'fixed-width', 'regex'].includes(format.type);
}

function cutterFor(format: FormatSpec, head: Buffer, lines: Buffer): Cutter {
  if (format.type === 'extract') return new RowCutter(format, lines, lines.length === 0 && head.length > 0);
  if (format.type !== 'json') return new LineCutter(format.type === 'csv' ? format.quote : undefined);
  if (format.keepsFileArray) return new ValueCutter();
  const isOneRecord = format.splitsRootArray === false && beginsFlatArray(head);
  return !isOneRecord && isOneArray(head) ? new ArrayCutter(format.splitsRootArray ?? false) : new ValueCutter();
}

const hasUtf8 = (lines: Buffer) => !isAscii(lines) && /[\x80-\ufffc]/.test(lines.toString());

function headBlocks(cutter: Cutter, head: Buffer, isWhole: boolean): Pick<Block, 'bytes' | 'firstLine'>[] {
  const blocks = [];
  for (let at = cutter.headerBytes; at < head.length; ) {
    const length = cutter.cut(head.subarray(at), isWhole, Number.POSITIVE_INFINITY);
    if (length === 0) break;
    const firstLine = 1 + countLines(head.subarray(0, at)) - cutter.addedLines;
    blocks.push({ bytes: cutter.wrap(head.subarray(at, at + length)), firstLine });
    at += length;
  }
  return blocks;
}

function led(lead: Buffer, block: Block): Block {
  const bytes = takeChunkBuffer(lead.length + block.bytes.length);
  const length = lead.copy(bytes) + block.bytes.copy(bytes, lead.length);
  giveChunkBuffer(block.bytes);
  return { ...block, bytes: bytes.subarray(0, length) };
}

async function passLoaded(text: TextWindow, cutter: Cutter, resume: TextPosition): Promise<void> {
  let last = -1;
  async function passTo(endBytes: number): Promise<void> {
    while (text.endBytes < endBytes) {
      const piece = (await text.peek(CHUNK_BYTES)).subarray(0, endBytes - text.endBytes);
      if (piece.length === 0) throw text.damage ?? changedFile('it is shorter than the part that was loaded');
      const filled = lastFilled(piece, piece.length);
      if (filled >= 0) last = filled;
      text.pass(piece.length);
    }
  }
  if (cutter instanceof ArrayCutter) {
    await passTo(resume.endBytes - MAX_ENDING_BYTES);
    const length = findGrowth(await text.peek(CHUNK_BYTES), text, resume);
    text.pass(length);
    if (length > 0 && cutter.resumeAfter(COMMA)) return;
  }
  await passTo(resume.endBytes);
  if (text.checksum !== resume.checksum) throw changedFile('the part that was loaded is different now');
  const next = await text.peek(CHUNK_BYTES);
  if (cutter.resumeAfter(last) || isBreak(text.lastByte) || next.length === 0) return;
  if (!isBreak(next[0]))
    throw Object.assign(changedFile(`line ${text.line} was loaded before all of it had been written`), {
      beginsAlike: true,
    });
  text.pass(next[0] === CR && next[1] === LF ? 2 : 1);
}

async function* cutAll(
  text: TextWindow,
  cutter: Cutter,
  maxRecords: () => number,
): AsyncGenerator<Block | OversizeRecord> {
  for (let sizeBytes = CHUNK_BYTES; ; ) {
    const window = await text.peek(sizeBytes);
    if (text.lastByte === CR && window[0] === LF) {
      text.pass(1);
      continue;
    }
    const isLast = window.length < sizeBytes;
    const isEnd = isLast && !text.damage;
    const limit = maxRecords();
    const length = window.length && cutter.cut(window, isEnd || window.length === MAX_WINDOW_BYTES, limit);
    const firstLine = text.line;
    if (length > 0 && length < MAX_WINDOW_BYTES) {
      const bytes = cutter.wrap(window.subarray(0, length));
      const isFinal = isEnd && length === window.length;
      text.pass(length);
      const { endBytes, checksum, lastByte } = text;
      const isTerminated = !isFinal || isBreak(lastByte);
      const recordCount = Number.isFinite(limit) ? cutter.recordCount : undefined;
      yield { bytes, firstLine: firstLine - cutter.addedLines, endBytes, checksum, isTerminated, recordCount };
    } else if (isLast) return;
    else if (sizeBytes < MAX_WINDOW_BYTES) {
      sizeBytes = sizeBytes * 8 < MAX_RECORD_BYTES ? sizeBytes * 4 : MAX_WINDOW_BYTES;
      continue;
    } else {
      await passRecord(text, cutter);
      yield { oversize: true, firstLine, endBytes: text.endBytes, checksum: text.checksum };
    }
    sizeBytes = CHUNK_BYTES;
  }
}

async function passRecord(text: TextWindow, cutter: Cutter): Promise<void> {
  const endIn = cutter.skipper();
  for (let end = -1; end < 0; ) {
    const piece = await text.peek(CHUNK_BYTES);
    if (piece.length === 0 && text.damage) throw text.damage;
    end = piece.length && endIn(piece);
    text.pass(end < 0 ? piece.length : end);
  }
}

/** A file as one message, for a format that cannot be cut. */
async function* readWhole(chunks: AsyncIterable<Buffer>, resume?: TextPosition): AsyncGenerator<Block> {
  const stored = await gather(chunks);
  async function* again() {
    yield stored;
  }
  const bytes = stored[0] === 0x1f && stored[1] === 0x8b ? await gather(gunzipChunks(again())) : stored;
  const end = { endBytes: bytes.length, checksum: crc32(bytes) };
  if (resume?.endBytes) {
    if (resume.endBytes !== end.endBytes || resume.checksum !== end.checksum) throw changedFile('it was loaded whole');
  } else if (bytes.length > 0) yield { bytes, firstLine: 1, ...end, isTerminated: false };
}

async function gather(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const copies: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of chunks) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_RECORD_BYTES) {
      throw unsupportedFile('over 64 MiB, the maximum for a format or compression that is read whole', 'Split it.');
    }
    copies.push(Buffer.from(chunk));
  }
  return Buffer.concat(copies);
}
