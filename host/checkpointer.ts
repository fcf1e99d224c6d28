import { Problem } from '../base/log.js';
import { explain } from '../base/notify-error.js';
import type { Journal } from '../notifier/journal/journal.js';
import type { HostContext } from './host-context.js';
import type { JournalLimits } from './journal-limits.js';
import type { HostParts } from './reconciler.js';

const ROUND_MS = 200;
const ROUND_WHILE_FULL_MS = 25;
/** Each wake-up costs a few hundred microseconds, which is most of what an idle host spends. */
const ROUND_WHILE_IDLE_MS = 2000;

/**
 * The work that is kept off the publishing path: storing cursors, trimming journals to the slowest, flushing to disk,
 * and only then telling each database what it may forget.
 */
export class Checkpointer {
  /** Called at the start of each round. */
  onRound = (): void => {};
  readonly problem: Problem;
  readonly #context: HostContext;
  readonly #parts: HostParts;
  readonly #limits: JournalLimits;
  #timer: NodeJS.Timeout | undefined;
  #isIdle = false;
  #isHurried = false;
  #syncing: Promise<void> | undefined;

  constructor(context: HostContext, parts: HostParts, limits: JournalLimits) {
    this.#context = context;
    this.#parts = parts;
    this.#limits = limits;
    this.problem = new Problem(context.log, 'state not saved');
    this.#schedule();
  }

  /** There may be work again. */
  wake(): void {
    if (this.#isIdle && this.#timer) this.#schedule();
  }

  /** Someone waits for the next round. */
  hurry(): void {
    if (this.#timer && !this.#isHurried) this.#schedule(false, true);
  }

  /** Resolves when the journal has room. Meanwhile the rounds come faster. */
  room(journal: Journal): Promise<void> {
    const room = this.#limits.room(journal);
    if (this.#limits.isWaiting && this.#timer) this.#schedule();
    return room;
  }

  /** Ends the rounds, after telling the databases of all that is stored. */
  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#attempt(() => this.#parts.readers.checkpoint());
    await this.#syncing;
    await this.#confirm();
  }

  #schedule(isIdle = false, isHurried = false): void {
    clearTimeout(this.#timer);
    this.#isIdle = isIdle;
    this.#isHurried = isHurried;
    const busyMs = isHurried ? 0 : this.#limits.isWaiting ? ROUND_WHILE_FULL_MS : ROUND_MS;
    this.#timer = setTimeout(() => this.#round(), isIdle ? ROUND_WHILE_IDLE_MS : busyMs);
  }

  #round(): void {
    this.#attempt(() => {
      this.onRound();
      this.#context.state.disk.prepareForFull();
      this.#trim();
      this.#parts.snapshots.review();
      this.#limits.review(this.#parts);
      this.problem.clear();
    });
    this.#parts.readers.wake();
    this.#syncing ??= this.#confirm().finally(() => {
      this.#syncing = undefined;
    });
    const isEmpty = this.#context.journals.all.every((journal) => journal.sizeBytes === 0);
    const { registry, readers } = this.#parts;
    const consumers = [...registry.routes, ...readers.all.filter(({ listener }) => listener)];
    this.#schedule(isEmpty && !consumers.some(({ record }) => record.existing));
  }

  #attempt(save: () => void): void {
    try {
      save();
    } catch (error) {
      this.#report(error);
    }
  }

  #trim(): void {
    const needs = this.#parts.brokers.backlogs.map((backlog) => backlog.checkpoint());
    const { readers } = this.#parts;
    readers.checkpoint();
    for (const journal of this.#context.journals.all) {
      const cursors = readers.of(journal).map(({ record }) => record.cursor);
      const hasSpare = this.#limits.hasRoom(journal) && journal.sizeBytes < this.#limits.config.maxBytes / 2;
      if (hasSpare) for (const { position } of journal.holds) cursors.push(position);
      journal.trim(Math.min(journal.head, ...cursors, ...needs.map((needed) => needed[journal.id] ?? journal.head)));
      this.#limits.expire(journal);
    }
  }

  async #confirm(): Promise<void> {
    const unconfirmed = this.#parts.databases.all.filter((capture) => capture.isUnconfirmed);
    if (unconfirmed.length === 0) return;
    const positions = unconfirmed.map(({ journal }) => journal.position);
    try {
      await this.#context.state.sync();
      for (const [index, capture] of unconfirmed.entries()) capture.confirm(positions[index]);
    } catch (error) {
      this.#report(error);
    }
  }

  #report(thrown: unknown): void {
    const remedy = 'Check the disk of the state folder. It is tried again.';
    this.problem.report(explain(thrown, { code: 'STATE_WRITE_FAILED', message: 'The state cannot be saved', remedy }));
  }
}
