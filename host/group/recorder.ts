// A new leader has no journal, and reads again from the recorded position. So the source's side of the record is a mark:
// the journal's end and the source's memory at one moment, written only once every broker and job has got past it. The
// other side is as it is at the write, so that a file which is added while a broker is down is recorded at once.

import { OneAtATime } from '../../base/one-at-a-time.js';
import { WATCHED_KEY } from '../../notifier/capture/table-watches.js';
import type { Journal } from '../../notifier/journal/journal.js';
import type { StateStore } from '../../notifier/state/state-store.js';
import type { GroupSession, GroupSupport } from '../../plugin/group.js';
import type { HostParts } from '../reconciler.js';
import type { HeldBack } from '../status/types.js';
import { COPIED, type Items, itemsOf, LEAD, type LeadItem, leadItem, type Row } from './record.js';

const MAX_MARKS = 64;

interface Mark {
  readonly row: Row;
  readonly head: number;
  readonly position: string | undefined;
  /** Marks share it while it has not changed. */
  readonly memory: Map<string, string>;
  readonly atMs: number;
}

export interface RecorderContext {
  readonly state: StateStore;
  readonly journal: Journal;
  readonly session: GroupSession;
  readonly support: GroupSupport;
  readonly lead: Omit<LeadItem, 'format' | 'stateFormat'>;
  /** What the database has now. */
  readonly items: Items;
}

/** Keeps the record of one database in line with its leader's state folder. It writes only the items that differ. */
export class Recorder {
  /** The database may forget what comes before this. */
  position: string | undefined;
  /** Whether the record lacks changes that only this state folder has. */
  isSeeding: boolean;
  /** Absent until the host is built. */
  parts: HostParts | undefined;
  readonly #context: RecorderContext;
  readonly #turns = new OneAtATime();
  /** By the part of the state folder that they come from. */
  readonly #items = new Map<string, Items>();
  readonly #dirty = new Set(['source', ...Object.keys(COPIED)]);
  readonly #scope: string;
  /** Where the gap is that the term may owe. */
  readonly #firstChange: number;
  #written: Items;
  #memory = new Map<string, string>();
  #recorded: Mark;
  #marks: Mark[] = [];
  #holders: string[] = [];
  #next: Promise<void> | undefined;

  constructor(context: RecorderContext) {
    const { db } = context.state;
    this.#context = context;
    this.#written = context.items;
    this.#firstChange = context.journal.head;
    this.#scope = `source ${context.journal.id}`;
    this.isSeeding = context.lead.isSeeding === true;
    db.function('touch', (part) => void this.#dirty.add(String(part)));
    for (const table of Object.keys(COPIED)) {
      for (const [event, row] of Object.entries({ INSERT: 'new', UPDATE: 'new', DELETE: 'old' })) {
        // Of a broker only the name is copied, and its cursors are stored all the time.
        if (table === 'brokers' && event === 'UPDATE') continue;
        const part = table === 'memory' ? `iif(${row}.scope = '${this.#scope}', 'source', 'memory')` : `'${table}'`;
        db.exec(`CREATE TEMP TRIGGER ${table}_${event} AFTER ${event} ON ${table} BEGIN SELECT touch(${part}); END`);
      }
    }
    this.#recorded = this.#mark();
    this.#readMemory();
    this.#recorded = this.#mark();
  }

  get heldBack(): HeldBack {
    const { head } = this.#recorded;
    const oldest = this.#marks.find((mark) => mark.head > head);
    const seconds = oldest ? Math.round((performance.now() - oldest.atMs) / 1000) : 0;
    return { changes: this.#context.journal.head - head, seconds, by: this.#holders };
  }

  /** Resolves once the record is as good as the state folder was at the call. Calls that overlap share a write. */
  record(): Promise<void> {
    this.#next ??= this.#turns.run(async () => {
      await new Promise(setImmediate);
      this.#next = undefined;
      if (this.#context.state.db.open) await this.#write();
    });
    return this.#next;
  }

  async #write(): Promise<void> {
    const { state, journal, session, support, lead } = this.#context;
    const needed = this.#needed();
    this.#readMemory();
    const last = this.#marks.at(-1) ?? this.#recorded;
    if (last.head !== journal.head || last.position !== journal.position || last.memory !== this.#memory)
      this.#marks.push(this.#mark());
    const passed = this.#marks.findLastIndex(({ head }) => head <= needed);
    const [from, to] = [this.#recorded, this.#marks[passed]];
    this.#marks = this.#marks.slice(Math.max(0, passed));
    if (this.#marks.length > MAX_MARKS) this.#marks = this.#marks.filter((_, index) => index % 2 === 0);
    const isFar = to?.position !== undefined && (!from.position || support.isFar(from.position, to.position));
    const mark = to && (isFar || to.head !== from.head || to.memory !== from.memory) ? to : from;
    if (mark.memory !== from.memory) this.#dirty.add('source memory');
    this.#recorded = mark;
    const isSeeding = this.isSeeding && needed < mark.head;

    for (const [table, { key, select }] of Object.entries(COPIED)) {
      if (this.#dirty.delete(table))
        this.#items.set(table, itemsOf(table, key, state.db.prepare<[], Row>(select).all()));
    }
    if (this.#dirty.delete('source memory')) {
      const rows = [...mark.memory].map(([key, value]) => ({ scope: this.#scope, key, value }));
      this.#items.set('source memory', itemsOf('memory', COPIED.memory.key, rows));
    }
    this.#items.set('sources', itemsOf('sources', ['id'], [mark.row]));
    const items = new Map([...this.#items.values()].flatMap((each) => [...each]));
    const owesGap = mark.head > this.#firstChange ? undefined : lead.owesGap;
    items.set(LEAD, leadItem({ ...lead, isSeeding: isSeeding || undefined, owesGap }));
    const changes = new Map<string, string | undefined>(
      [...items].filter(([it, now]) => this.#written.get(it) !== now),
    );
    for (const item of this.#written.keys()) if (!items.has(item)) changes.set(item, undefined);
    if (!state.lead?.isHeld()) return;
    if (changes.size > 0) await session.write(changes);
    this.#written = items;
    this.position = mark.position;
    this.isSeeding = isSeeding;
  }

  /** The oldest change that anyone has yet to finish. It also brings their rows of the state folder up to date. */
  #needed(): number {
    const { journal } = this.#context;
    if (!this.parts) return -1;
    const { brokers, readers } = this.parts;
    readers.checkpoint();
    const needs = [
      ...brokers.backlogs.flatMap((backlog) => {
        const change = backlog.checkpoint()[journal.id];
        // An `error` message or a clearing belongs to no change, and could not be made again from a later one.
        const isOwing = backlog.window.unfinished().some((message) => message.change < 0);
        return change === undefined ? [] : { who: `broker ${backlog.broker}`, change: isOwing ? -1 : change };
      }),
      ...readers.all.map(({ name, record }) => ({ who: `job ${name}`, change: record.cursor })),
    ];
    const next = this.#marks.find(({ head }) => head > this.#recorded.head)?.head ?? -1;
    this.#holders = needs.filter(({ change }) => change < next).map(({ who }) => who);
    return Math.min(journal.head, ...needs.map(({ change }) => change));
  }

  /** Tells every mark of what has changed, as far as it holds at that mark too. */
  #readMemory(): void {
    if (!this.#dirty.delete('source')) return;
    const { state, support } = this.#context;
    const select = state.db.prepare<[string], [string, string]>('SELECT key, value FROM memory WHERE scope = ?');
    const [before, now] = [this.#memory, new Map(select.raw().all(this.#scope))];
    const changed = [...new Set([...before.keys(), ...now.keys()])].filter((key) => before.get(key) !== now.get(key));
    for (const memory of new Set([this.#recorded, ...this.#marks].map((mark) => mark.memory))) {
      for (const key of changed) {
        const [then, present] = [memory.get(key), now.get(key)];
        const value =
          key === WATCHED_KEY ? present : key.startsWith('host.') ? then : support.rewind(key, then, present);
        if (value === undefined) memory.delete(key);
        else memory.set(key, value);
      }
    }
    this.#memory = now;
    this.#dirty.add('source memory');
  }

  #mark(): Mark {
    const { state, journal } = this.#context;
    const row = state.db.prepare<[number], Row>('SELECT * FROM sources WHERE id = ?').get(journal.id);
    const { head, position, lastChangeId } = journal;
    const stored = { ...row, last_change: head > 0 ? lastChangeId : null };
    return { row: stored, head, position, memory: this.#memory, atMs: performance.now() };
  }
}
