import { errorFields } from '../base/log.js';
import { NotifyError } from '../base/notify-error.js';
import type { ConnectionsConfig } from '../notifier/config/types.js';
import type { Journal } from '../notifier/journal/journal.js';
import type { HostContext } from './host-context.js';
import type { HostParts } from './reconciler.js';

/** Under `skip`, how long a connected broker or a running job gets to make room itself before it loses anything. */
const SKIP_GRACE_MS = 500;
/** A journal this small has room on any disk: while its readers keep up, a pause would only grow the database's log. */
const SMALL_JOURNAL_BYTES = 2 ** 19;
/** A skip frees a good part of the journal, so that one outage gives few gaps. */
const SKIP_DOWN_TO = 0.75;
/** Kept changes fill a journal only this far, so that a job which is reset to the oldest does not find it full. */
const KEEP_UP_TO = 0.75;
const HOUR_MS = 3_600_000;

/** Says when a journal is full, holds its capture back, and makes room in it if the config allows. */
export class JournalLimits {
  config: ConnectionsConfig['journal'];
  readonly #context: HostContext;
  readonly #full = new Map<Journal, { readonly sinceMs: number; readonly waiters: (() => void)[] }>();
  /** Journals that have been paused, and have not been down to half of their size then. */
  readonly #paused = new Map<Journal, { readonly code: string; readonly sizeBytes: number }>();
  /** The brokers whose gap has been logged in this outage. */
  readonly #skipping = new Set<string>();

  constructor(context: HostContext, config: ConnectionsConfig['journal']) {
    this.#context = context;
    this.config = config;
  }

  /** Whether any capture waits for room. */
  get isWaiting(): boolean {
    return this.#full.size > 0;
  }

  hasRoom(journal: Journal): boolean {
    const { sizeBytes } = journal;
    // A pause would never end, since the route that holds the journal's tail waits for more.
    const isBelowLimit = sizeBytes < this.config.maxBytes || journal.awaitedHead === journal.head;
    return isBelowLimit && (sizeBytes < SMALL_JOURNAL_BYTES || this.#context.state.disk.hasRoom);
  }

  /** Why capture is paused, if that has lasted. */
  pauseOf(journal: Journal): NotifyError | undefined {
    return this.#paused.has(journal) ? this.whyFull(journal) : undefined;
  }

  whyFull(journal: Journal): NotifyError | undefined {
    if (this.hasRoom(journal)) return undefined;
    const { maxBytes } = this.config;
    const { folder, disk } = this.#context.state;
    return journal.sizeBytes < maxBytes ? diskLow(folder, disk.reserveBytes) : journalFull(maxBytes);
  }

  room(journal: Journal): Promise<void> {
    if (this.hasRoom(journal)) return Promise.resolve();
    const full = this.#full.get(journal) ?? { sinceMs: performance.now(), waiters: [] };
    this.#full.set(journal, full);
    return new Promise((resolve) => full.waiters.push(resolve));
  }

  /** Drops the delivered changes that are not to be kept, or for which there is no room. */
  expire(journal: Journal): void {
    const { keptBytes, sizeBytes, replays } = journal;
    const { keepHours, maxBytes } = this.config;
    if (keptBytes === 0) return;
    const onDiskBytes = keepHours > 0 || replays.size > 0 ? keptBytes + this.#context.state.disk.roomToKeepBytes : 0;
    const beforeMs = keepHours > 0 ? Date.now() - keepHours * HOUR_MS : Infinity;
    journal.expire(beforeMs, Math.min(maxBytes * KEEP_UP_TO - sizeBytes, onDiskBytes));
  }

  /** Call it after each pass over the config. */
  noteTables({ registry, readers }: HostParts): void {
    for (const journal of this.#context.journals.all) {
      const published = registry.routes.flatMap(({ record }) => (record.source === journal.id ? record.table : []));
      journal.horizon.setTables([...published, ...readers.tablesOf(journal)], journal.head > 0);
    }
  }

  /** Call it after each trim. */
  review(parts: HostParts): void {
    for (const [journal, { sizeBytes }] of this.#paused)
      if (journal.sizeBytes < sizeBytes / 2) this.#paused.delete(journal);
    for (const broker of this.#skipping) if (parts.brokers.linkOf(broker)?.connected) this.#skipping.delete(broker);
    for (const [journal, full] of this.#full) {
      const overdue = performance.now() - full.sinceMs > SKIP_GRACE_MS;
      const { maxBytes, whenFull } = this.config;
      if (journal.sizeBytes >= maxBytes && whenFull === 'skip' && !this.hasRoom(journal))
        this.#skip(journal, overdue, parts);
      const error = this.whyFull(journal);
      if (error && overdue && journal.awaitedHead === journal.head) {
        journal.starvedHead = journal.head;
        parts.brokers.wake();
      }
      if (!error) {
        this.#full.delete(journal);
        for (const resolve of full.waiters) resolve();
      } else if (overdue && this.#paused.get(journal)?.code !== error.code) {
        this.#paused.set(journal, { code: error.code, sizeBytes: journal.sizeBytes });
        this.#context.log.error({ database: journal.name, ...errorFields(error) }, 'journal full');
      }
    }
  }

  /** Makes room under `"whenFull": "skip"`. Until it is `overdue`, a connected broker or a running job loses nothing. */
  #skip(journal: Journal, overdue: boolean, { brokers, readers }: HostParts): void {
    const target = journal.tailForSize(this.config.maxBytes * SKIP_DOWN_TO);
    const error = new NotifyError({
      code: 'JOURNAL_OVERFLOW',
      message: 'The journal was full, so changes that were waiting for this broker were dropped.',
      remedy: 'Subscribers should read the table again. To keep more, raise journal.maxBytes.',
    });
    let spared = false;
    for (const backlog of brokers.backlogs) {
      const { broker } = backlog;
      const feed = backlog.feedOf(journal.id);
      if (!feed) continue;
      if (!overdue && (feed.position < target || feed.isScouting) && brokers.linkOf(broker)?.connected) {
        spared = true;
        continue;
      }
      const told = { code: error.code, message: error.message, data: {} };
      const losers = feed.skip(feed.routes, target, told);
      backlog.undelivered.beforeTrim(journal, target, told);
      backlog.saveAll();
      if (losers.length === 0 || this.#skipping.has(broker)) continue;
      this.#skipping.add(broker);
      this.#context.gaps.report(error, { database: journal.name, broker });
    }
    for (const reader of readers.of(journal)) {
      if (!overdue && reader.listener && reader.record.cursor < target) spared = true;
      else reader.overflow(target);
      reader.checkpoint();
    }
    if (!spared) journal.trim(target);
    brokers.wake();
  }
}

function journalFull(maxBytes: number): NotifyError {
  return new NotifyError({
    code: 'JOURNAL_FULL',
    message: `The journal has reached ${maxBytes} bytes, so capture is paused and the database's own log grows.`,
    remedy: 'Bring back the broker, the entry or the job that is behind, or raise journal.maxBytes. Nothing is lost.',
  });
}

function diskLow(folder: string, reserveBytes: number): NotifyError {
  return new NotifyError({
    code: 'STATE_DISK_LOW',
    message: `The disk of the state folder has less than ${Math.ceil(reserveBytes / 2 ** 20)} MiB free, so capture is paused and the database's own log grows.`,
    remedy: 'Bring back the broker, the entry or the job that is behind, or free some space there. Nothing is lost.',
    place: { file: folder },
  });
}
