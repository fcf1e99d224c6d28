// A transaction is some local files and a manifest that has not been made. Nothing reaches the store before `commit`,
// so a rollback has nothing to undo there.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Move, Reject, TableEvent } from '../../../plugin/chunk.js';
import { asBuffer, type RowSet, sameFields } from '../../../plugin/row-set.js';
import type { ExpectationStatus, Tallies, TargetSession, WriteResult } from '../../../plugin/target.js';
import { fenced } from '../../../plugin/target.js';
import type { Field } from '../../../plugin/values.js';
import { type GrowingSettings, RAW_FIELDS, RAW_TABLE } from '../../../plugin/write/grow.js';
import { ColumnLayout, TOO_WIDE } from '../grow/column-layout.js';
import { withCommitTime } from '../grow/with-commit-time.js';
import { explainingScratch, notForFiles } from './file-errors.js';
import { addTallies, type JobEntry, jobIn, type Manifest, NO_MANIFEST, nextManifest } from './manifest.js';
import type { ManifestLog } from './manifest-log.js';
import type { DataFormat } from './new-files.js';
import { NewFiles } from './new-files.js';
import type { ScratchFolder } from './scratch-folder.js';
import { StoredKeys } from './stored-keys.js';

const NEWLINE = 10;
const MAX_SET_ROWS = 2048;
const MAX_SET_BYTES = 2 ** 18;

export interface FileSessionParts {
  readonly job: string;
  readonly table: GrowingSettings;
  readonly log: ManifestLog;
  readonly format: DataFormat;
  readonly scratch: ScratchFolder;
}

export class FileSession implements TargetSession {
  readonly #parts: FileSessionParts;
  readonly #files: NewFiles;
  readonly #keys: StoredKeys | undefined;
  readonly #closed = new AbortController();
  #base = NO_MANIFEST;
  #layout = new ColumnLayout([]);
  #beganAtMs: number | undefined;

  constructor(parts: FileSessionParts) {
    const { format, scratch, log, table } = parts;
    this.#parts = parts;
    this.#files = new NewFiles(format, scratch);
    this.#keys = table.dedupWindowMs === undefined ? undefined : new StoredKeys(log, scratch, table.dedupWindowMs);
  }

  async start(): Promise<void> {
    const { log } = this.#parts;
    this.#adopt(await log.newest());
    await log.settle(this.#base);
    await this.#keys?.load(this.#base, this.#entry);
  }

  write(rows: RowSet, maxFaults: number): Promise<WriteResult> {
    return explainingScratch(async () => {
      const faults: WriteResult['faults'][number][] = [];
      let filtered = 0;
      for (const set of smallSets(rows)) {
        await nextTurn();
        this.#closed.signal.throwIfAborted();
        const result = await (set.table === RAW_TABLE ? this.#writeRaw(set) : this.#writeData(set));
        filtered += result.filtered;
        faults.push(...result.faults);
        if (faults.length >= maxFaults && new Set(faults.map(({ record }) => record)).size >= maxFaults) break;
      }
      return { filtered, faults };
    });
  }

  async apply({ kind }: TableEvent): Promise<void> {
    throw notForFiles(kind === 'truncate' ? 'be emptied' : 'be copied anew');
  }

  reject(rejects: readonly Reject[]): Promise<void> {
    return explainingScratch(() => this.#files.reject(this.#parts.job, rejects));
  }

  get maxPositionBytes(): number {
    return 32 * 2 ** 20;
  }

  commit(moves: readonly Move[], tallies?: Tallies): Promise<void> {
    return this.#commit(moves, tallies);
  }

  /** A manifest does not say when a position last moved, so only a time in the future forgets any. */
  async forgetPositions(prefixes: readonly string[], beforeMs: number): Promise<void> {
    const old = this.#entry.positions.filter(([stream]) => prefixes.some((prefix) => stream.startsWith(prefix)));
    if (beforeMs > Date.now()) await this.#commit(old.map(([stream, from]) => ({ stream, from })));
  }

  #commit(moves: readonly (Omit<Move, 'to'> & { readonly to?: string })[], tallies?: Tallies): Promise<void> {
    return explainingScratch(async () => {
      const { log, table, job } = this.#parts;
      const entry = this.#entry;
      const positions = new Map(entry.positions);
      if (moves.some(({ stream, from }) => positions.get(stream) !== from)) throw fenced();
      if (moves.length === 0 && this.#beganAtMs === undefined && this.#files.isEmpty && !tallies?.size) return;
      for (const { stream, to } of moves) {
        if (to === undefined) positions.delete(stream);
        else positions.set(stream, to);
      }
      await this.#files.finish();
      let base = await this.#catchUp(this.#base);
      const files = await this.#files.stage(log, job, base.number + 1);
      const keys = (await this.#keys?.stage(job, base.number + 1)) ?? { keyFiles: [], purge: undefined };
      const expectations = addTallies(entry.expectations, table.expectations, tallies);
      const changed = { ...entry, positions: [...positions], expectations, ...keys };
      for (;;) {
        const manifest = nextManifest(base, changed, this.#columnsAfter(base), files);
        this.#closed.signal.throwIfAborted();
        if (await log.commit(manifest)) return this.#adopt(manifest);
        base = await this.#catchUp(base);
        if (base.number < manifest.number) throw fenced();
      }
    });
  }

  expectations(): readonly ExpectationStatus[] {
    const names = this.#parts.table.expectations;
    return addTallies(this.#entry.expectations, names)
      .filter(({ name }) => names.includes(name))
      .map(({ name, onDay, total }) => ({ name, triggeredToday: onDay, triggeredTotal: total }));
  }

  async runStatement(_sql: string, key: string): Promise<void> {
    throw notForFiles(`run the SQL of "${key}"`);
  }

  async positions(streams: readonly string[]): Promise<ReadonlyMap<string, string>> {
    const { positions } = jobIn(await this.#parts.log.newestFrom(this.#base), this.#parts.job);
    const wanted = new Set(streams);
    return new Map(positions.filter(([stream]) => wanted.has(stream)));
  }

  async jobsAt(stream: string, position: string): Promise<readonly string[]> {
    const { jobs } = await this.#parts.log.newestFrom(this.#base);
    return jobs.filter((job) => new Map(job.positions).get(stream) === position).map(({ name }) => name);
  }

  async close(): Promise<void> {
    this.#closed.abort();
    this.#keys?.close();
    await Promise.all([this.#parts.log.store.close(), this.#parts.scratch.remove()]);
  }

  get #entry(): JobEntry {
    return jobIn(this.#base, this.#parts.job);
  }

  #adopt(manifest: Manifest): void {
    this.#base = manifest;
    this.#layout = new ColumnLayout(manifest.columns);
    this.#beganAtMs = undefined;
  }

  /** Another job's commits are built on, if its columns agree. Otherwise two jobs would fence each other for ever. */
  async #catchUp(known: Manifest): Promise<Manifest> {
    const { log, job } = this.#parts;
    const base = await log.newestFrom(known);
    if (base === known) return base;
    const shared = Math.min(base.columns.length, this.#layout.columns.length);
    const agrees = sameFields(base.columns.slice(0, shared), this.#layout.columns.slice(0, shared));
    if (!agrees || jobIn(base, job).changedIn !== this.#entry.changedIn) throw fenced();
    await log.settle(base);
    return base;
  }

  #columnsAfter({ columns }: Manifest): readonly Field[] {
    return this.#layout.columns.length < columns.length ? columns : this.#layout.columns;
  }

  async #writeRaw(rows: RowSet): Promise<WriteResult> {
    const prepared = this.#files.prepare(rows, RAW_FIELDS);
    await this.#files.append('raw', prepared);
    return { filtered: 0, faults: prepared.faults };
  }

  async #writeData(set: RowSet): Promise<WriteResult> {
    this.#beganAtMs ??= Date.now();
    const rows = this.#parts.table.hasCommitTime ? withCommitTime(set, this.#beganAtMs) : set;
    const repeats = this.#keys?.repeatsIn(rows);
    const layout = new ColumnLayout(this.#layout.columns, { columnFor: this.#parts.format.columnFor });
    const { parts, tooWide, repeatCount } = layout.place(rows, repeats);
    const prepared = parts.map((part) => this.#files.prepare(part, layout.columns));
    const refused = prepared.flatMap(({ faults }) => faults);
    if (repeats && refused.length > 0) {
      return set.records.length > 1 ? this.#writeHalves(set) : { filtered: 0, faults: refused };
    }
    this.#layout = layout;
    await this.#keys?.add(repeats?.claims ?? []);
    for (const part of prepared) await this.#files.append('data', part);
    const faults = tooWide.map((row) => ({ record: rows.records[row] ?? 0, fault: TOO_WIDE }));
    return { filtered: repeatCount, faults: [...faults, ...refused] };
  }

  /** A row that the format refuses must claim no key, so the rows after it are judged again without it. */
  async #writeHalves(set: RowSet): Promise<WriteResult> {
    const results: WriteResult[] = [];
    for (const half of smallSets(set, Math.ceil(set.records.length / 2))) {
      await nextTurn();
      this.#closed.signal.throwIfAborted();
      results.push(await this.#writeData(half));
    }
    const filtered = results.reduce((sum, result) => sum + result.filtered, 0);
    return { filtered, faults: results.flatMap(({ faults }) => faults) };
  }
}

/** The set in pieces that take a few milliseconds each. They share its memory. */
function* smallSets(set: RowSet, maxRows = MAX_SET_ROWS): Iterable<RowSet> {
  const bytes = asBuffer(set.bytes);
  let [firstRow, start, end] = [0, 0, 0];
  for (let rows = 1; rows <= set.records.length; rows++) {
    end = bytes.indexOf(NEWLINE, end) + 1;
    if (rows < set.records.length && rows - firstRow < maxRows && end - start < MAX_SET_BYTES) continue;
    yield { ...set, bytes: bytes.subarray(start, end), records: set.records.subarray(firstRow, rows) };
    [firstRow, start] = [rows, end];
  }
}
