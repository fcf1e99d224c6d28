// A file's position says how much of its text is loaded and what that text was. So a file that has changed is read from
// its start and compared, and only what follows the same beginning is loaded. Size and time alone could not tell a file
// that has grown from one that was replaced.

import { NotifyError } from '../../../base/notify-error.js';
import { pause } from '../../../base/waiting.js';
import type { Trial } from '../../../plugin/chunk.js';
import type { InputContext } from '../../../plugin/input.js';
import type { Block, TextPosition } from '../../formats/blocks/block.js';
import { readBlocks } from '../../formats/blocks/read-blocks.js';
import { surveyEnd } from '../../formats/survey/survey.js';
import { tryParseJson } from '../../records/datum-json.js';
import type { ChunkPacker, Step } from './chunk-packer.js';
import type { FileEntry } from './file-ledger.js';
import { type FilePosition, streamOf } from './file-position.js';
import { FILE_FAULTS, type FileGroup, type FileSource, type ListedFile, rangesOf } from './file-source.js';
import type { Chosen } from './selection/file-selector.js';
import { unpacked } from './unpack.js';

/** How long a file must have held still before it is read, and before an end that looks cut off is believed. */
const STILL_MS = 1000;
const CUT_OFF_STILL_MS = 3000;
/** With so many records, a first block that has only bad ones speaks for the rest of its file. */
const TELLING_RECORDS = 300;

export interface LoadContext {
  readonly context: InputContext;
  readonly source: Pick<FileSource, 'read' | 'showsUnfinished'>;
  readonly packer: ChunkPacker;
  readonly group: FileGroup;
  readonly listedAtMs: number;
  /** It may be called after `run`, and calls for `refuseRejected`. */
  onRejected(load: FileLoad): void;
}

/** `moving`: it is no longer the version that was listed. An error names the file. */
export type Outcome = 'done' | 'moving' | NotifyError;

export const shownName = ({ bucket, name }: ListedFile) => (bucket === undefined ? name : `${bucket}/${name}`);

function changed(how: string): NotifyError {
  return new NotifyError({
    code: 'FILE_CHANGED',
    message: `${how}, so it is not loaded again`,
    remedy: 'Put back what it held, or move it away. Under a new name it loads whole, beside the rows that it gave.',
  });
}

/** A gzip file's trailer vouches for its end, and so does the close of a JSON object or array. */
function mayBeCutOff({ isTerminated, bytes }: Block, { compression, format }: FileGroup): boolean {
  if (isTerminated || compression === 'gzip') return false;
  if (format.type !== 'json') return true;
  const text = bytes.subarray(surveyEnd(bytes, 0, bytes.length));
  return !isWholeJson(text.subarray(text.lastIndexOf('\n') + 1)) && !isWholeJson(text);
}

const isWholeJson = (bytes: Buffer) => typeof tryParseJson(bytes.toString()) === 'object';

/** One try at one version of a file. */
export class FileLoad {
  readonly stream: string;
  readonly #with: LoadContext;
  readonly #file: ListedFile;
  readonly #partition: number;
  readonly #entry: FileEntry;
  readonly #before: FilePosition | undefined;
  #mark: TextPosition | undefined;
  /** Of a load from the start, until its first block has had a good record. */
  #trial: FirstBlock | undefined;
  /** A log that is followed would leave a digest of each of its lengths. Its next job start stores the last. */
  #keepsDigest = true;
  #hasUnread = false;
  #readBytes = 0;
  readonly #counted = { files: 0, sizeBytes: 0 };
  /** Kept apart, since the source's `FILE_CHANGED` calls for another try and the reader's does not. */
  #sourceFailure: unknown;

  constructor({ file, partition }: Chosen, entry: FileEntry, context: LoadContext) {
    this.stream = streamOf(context.group.name, file);
    this.#with = context;
    this.#file = file;
    this.#partition = partition;
    this.#entry = entry;
    this.#before = entry.before;
    this.#mark = this.#before?.mark;
  }

  get isPartlyLoaded(): boolean {
    return this.#mark !== undefined && (this.#hasAdvanced || this.#before?.state === 'begun');
  }

  get #hasAdvanced(): boolean {
    return this.#mark !== this.#before?.mark;
  }

  async run(): Promise<Outcome> {
    try {
      await this.#load();
      return 'done';
    } catch (thrown) {
      const error = this.#sourceFailure ?? thrown;
      if (!(error instanceof NotifyError) || error.transient || !FILE_FAULTS.has(error.code)) throw error;
      if (this.#sourceFailure && error.code === 'FILE_CHANGED') return 'moving';
      return (await this.#holdsStill(CUT_OFF_STILL_MS)) ? this.#refuse(error) : 'moving';
    }
  }

  /** Call it after the commit of a first block that had only bad records. */
  async refuseRejected(): Promise<NotifyError | undefined> {
    const failure = this.#trial?.failure;
    if (!failure) return undefined;
    this.#undo();
    const count = failure.records.toLocaleString('en-US');
    const rest = this.#hasUnread ? ', so the rest of the file was not read' : '';
    return this.#refuse(
      new NotifyError({
        code: 'FILE_ALL_REJECTED',
        message: `Every record that was read is rejected, ${count} in all${rest}. The first is at ${failure.example}`,
        remedy: 'Nothing of it is loaded or counts as loaded. Mend the file, the table or the job, and load it again.',
      }),
    );
  }

  async #load(): Promise<void> {
    const { context, group } = this.#with;
    const [before, entry] = [this.#before, this.#entry];
    if (before?.state === 'passed') {
      const isSame = before.sizeBytes === this.#file.sizeBytes;
      if (isSame) return this.#finish({ ...before, version: this.#file.version, fault: undefined });
      if (!group.reloadsChanged) throw changed('It has changed since a reset marked it as done');
    }
    const isReverted = group.isKeyed && entry.isReverted;
    if (entry.loaded && !isReverted) {
      this.#mark = entry.loaded.mark ?? this.#mark;
      return this.#finish(this.#position('done'));
    }
    await this.#waitForAge(STILL_MS);
    this.#sourceFailure = entry.failure;
    if (entry.failure) throw entry.failure;
    let refusal: unknown;
    for (const mark of isReverted ? [] : entry.marks) {
      try {
        return await this.#loadFrom(mark);
      } catch (error) {
        const isOther = error instanceof NotifyError && error.code === 'FILE_CHANGED' && !this.#sourceFailure;
        if (!isOther || this.#hasAdvanced) throw error;
        const isOwn = mark.checksum === before?.mark?.checksum;
        if (isOwn && (!group.reloadsChanged || ('beginsAlike' in error && !group.isKeyed))) refusal = error;
      }
    }
    if (refusal) throw refusal;
    if (before?.mark) {
      const fields = { job: context.job, file: shownName(this.#file) };
      context.log.warn(fields, 'file has other contents than before, and is loaded as a new one');
    }
    this.#trial = new FirstBlock(() => this.#with.onRejected(this));
    await this.#loadFrom(undefined);
  }

  async #loadFrom(resume: TextPosition | undefined): Promise<void> {
    const { context, group, packer } = this.#with;
    const before = this.#before;
    this.#readBytes = 0;
    const file = shownName(this.#file);
    const { format, compression, name: topic } = group;
    const ranges = rangesOf(this.#file, (file, startBytes) => this.#chunks(file, startBytes));
    const open = (isCounted: boolean) => {
      const chunks = this.#chunks(this.#file, 0, isCounted);
      return group.unpacks ? unpacked(chunks) : chunks;
    };
    const options = {
      format,
      compression,
      ranges,
      resume,
      maxRecords: () => packer.room,
      reopen: () => open(false),
      wanted: context.wantedTypes?.(topic),
      beforeSurvey: (block: Block) => this.#refuseUnfinished(block),
      onSurprise: (reason: string) => context.log.warn({ job: context.job, file, reason }, 'column loaded as text'),
    };
    for await (const block of readBlocks(open(true), options)) {
      context.signal.throwIfAborted();
      const { firstLine, endBytes, checksum } = block;
      if (!block.oversize) await this.#refuseUnfinished(block);
      if (this.#trial && this.#hasAdvanced) {
        await packer.flush();
        const { failure } = this.#trial;
        this.#hasUnread = failure !== undefined && failure.records >= TELLING_RECORDS;
        if (this.#hasUnread) break;
        this.#trial = undefined;
        if (failure) {
          this.#undo();
          return this.#loadFrom(undefined);
        }
      }
      if (!this.#hasAdvanced && resume && before?.state === 'done') {
        this.#keepsDigest = !context.follow;
        context.log.info({ job: context.job, file, fromLine: firstLine }, 'file has grown, loading its new records');
      }
      this.#mark = { endBytes, checksum };
      const origin = { topic, partition: this.#partition, file, firstLine, timestampMs: this.#file.modifiedAtMs };
      const content = block.oversize
        ? { reject: { position: `${file}:${firstLine}`, raw: undefined, reason: 'The record is over 64 MiB' } }
        : { message: { ...origin, bytes: block.bytes, recordCount: block.recordCount, trial: this.#trial } };
      await this.#step(this.#position('begun'), content, 0);
    }
    if (resume && !this.#hasAdvanced) this.#mark = resume;
    await this.#finish(this.#position('done'));
  }

  async #refuseUnfinished(block: Block): Promise<void> {
    if (!mayBeCutOff(block, this.#with.group) || (await this.#holdsStill(CUT_OFF_STILL_MS))) return;
    this.#sourceFailure = changed('It is being written');
    throw this.#sourceFailure;
  }

  async *#chunks(file = this.#file, startBytes = 0, isCounted = true): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of this.#with.source.read(file, startBytes)) {
        this.#with.context.signal.throwIfAborted();
        if (isCounted) this.#readBytes = Math.min(this.#readBytes + chunk.length, this.#file.sizeBytes);
        yield chunk;
      }
    } catch (error) {
      this.#sourceFailure = error;
      throw error;
    }
  }

  /** It counts from the listing at the latest, so a time in the future holds nothing up. */
  async #waitForAge(ageMs: number): Promise<void> {
    const { source, listedAtMs, packer, context } = this.#with;
    const leftMs = () => Math.min(ageMs, Math.min(this.#file.modifiedAtMs, listedAtMs) + ageMs - Date.now());
    if (!source.showsUnfinished || leftMs() <= 0) return;
    await packer.send();
    await pause(Math.max(0, leftMs()), context.signal);
    context.signal.throwIfAborted();
  }

  async #holdsStill(ageMs: number): Promise<boolean> {
    if (!this.#with.source.showsUnfinished) return true;
    await this.#waitForAge(ageMs);
    try {
      for await (const _ of this.#with.source.read({ ...this.#file, sizeBytes: 0 }));
      return true;
    } catch (error) {
      if (!(error instanceof NotifyError)) throw error;
      return error.code !== 'FILE_CHANGED';
    }
  }

  async #refuse(cause: NotifyError): Promise<NotifyError> {
    const before = this.#before;
    const file = shownName(this.#file);
    const message = cause.message.includes(this.#file.name) ? cause.message : `${file}: ${cause.message}`;
    const fault = cause.code;
    const position =
      before?.state === 'passed'
        ? { ...before, fault }
        : { ...this.#position(this.#hasAdvanced ? 'begun' : (before?.state ?? 'begun')), fault };
    const isKnown = before?.fault === fault && before.sizeBytes === position.sizeBytes && !this.#hasAdvanced;
    const reject = { position: file, raw: undefined, reason: `${cause.message} [${fault}]` };
    await this.#finish(position, isKnown ? {} : { reject });
    return cause.with({ message });
  }

  #position(state: FilePosition['state']): FilePosition {
    return { state, version: this.#file.version, sizeBytes: this.#file.sizeBytes, mark: this.#mark };
  }

  #finish(position: FilePosition, content: Pick<Step, 'reject'> = {}): Promise<void> {
    this.#readBytes = this.#file.sizeBytes;
    return this.#step(position, content, 1);
  }

  #step(position: FilePosition, content: Pick<Step, 'message' | 'reject'>, files: number): Promise<void> {
    const counted = this.#counted;
    const amount = {
      files: Math.max(0, files - counted.files),
      sizeBytes: Math.max(0, this.#readBytes - counted.sizeBytes),
    };
    counted.files += amount.files;
    counted.sizeBytes += amount.sizeBytes;
    const moves = this.#entry.moveTo(position, this.#keepsDigest).map((move) => ({ ...move, trial: this.#trial }));
    return this.#with.packer.add({ ...content, moves, amount });
  }

  /** The engine has stored nothing of a trial that failed. */
  #undo(): void {
    this.#entry.rewind();
    this.#mark = this.#before?.mark;
    this.#trial = undefined;
  }
}

class FirstBlock implements Trial {
  failure: { readonly records: number; readonly example: string } | undefined;
  readonly #onFailure: () => void;

  constructor(onFailure: () => void) {
    this.#onFailure = onFailure;
  }

  get hasFailed(): boolean {
    return this.failure !== undefined;
  }

  fail(records: number, example: string): void {
    this.failure = { records, example };
    this.#onFailure();
  }
}
