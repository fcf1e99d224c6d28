// The database's lock alone decides who leads. To spread the databases, a host that waits also holds a lock that is named
// after the number that it leads, so the others can tell that there is such a host without any write.

import { errorFields, type Log, Problem } from '../../base/log.js';
import { explain, NotifyError } from '../../base/notify-error.js';
import { closeQuietly, keepTrying, LOCK_TIMEOUT_MS, pause, unlessAborted } from '../../base/waiting.js';
import type { GroupSession } from '../../plugin/group.js';
import { chooseStart, findSeed, leadFolder, leaveToGroup, otherPast, removeFolder } from './lead-folder.js';
import { Lease } from './lease.js';
import { LEAD, readLead } from './record.js';
import { type Constituency, Term, THIS_HOST } from './term.js';

const POLL_MS = 500;
const POLLS_PER_LOOK = 4;
const HEARTBEAT_MS = 1000;
const MAX_WAIT_MS = 2000;
const UNUSED_RETRY_MS = 30_000;
/** How long a free lock is left to a host that leads fewer. That one may be frozen. */
const DEFER_MS = 1500;
const HAND_OVER_EVERY_MS = 60_000;

export interface Candidacy extends Constituency {
  /** Whether a table file or a job of this host names the database. */
  isWanted(): boolean;
  /** How many databases this host leads. */
  load(): number;
}

const waitingWith = (load: number) => `waiting ${load}`;

/** Stands for the lead of one database, again and again, and runs each term that it wins. */
export class Candidate {
  readonly of: Candidacy;
  readonly problem: Problem;
  /** Resolves once it first waits, fails, or leads with a host that is ready. */
  readonly tried: Promise<void>;
  term: Term | undefined;
  /** From the election to the end of the term. */
  hasLock = false;
  isWaiting = false;
  /** As far as this host knows. */
  leader: string | undefined;
  readonly #log: Log;
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  #markTried = () => {};
  #hasRecord = false;
  #takeOver: boolean;
  #session: GroupSession | undefined;
  #resign = new AbortController();
  #handedOverAtMs = -Infinity;
  /** The recorded position at which it last let another host try the brokers. */
  #yieldedAt: string | undefined;
  #sitsOut = false;

  /** Starts once `previous`, the candidate that it replaces, has stopped. */
  constructor(of: Candidacy, previous: Promise<unknown>) {
    this.of = of;
    this.#takeOver = of.context.takeOver;
    this.#log = of.context.log.child({ database: of.database.name });
    this.problem = new Problem(this.#log, 'database unavailable');
    this.tried = new Promise((resolve) => {
      this.#markTried = resolve;
    });
    this.#running = previous
      .then(() => keepTrying(this.#stopping.signal, MAX_WAIT_MS, (attempt) => this.#stand(attempt.signal)))
      .then(() => this.#markTried());
  }

  /** A database that was captured before is led even when no file wants it, or its log would pile up. */
  get isInUse(): boolean {
    return this.#hasRecord || this.of.isWanted() || this.#seed !== undefined;
  }

  /** Ends its term if a host that leads at least two fewer is waiting. */
  async considerHandOver(): Promise<void> {
    const [session, resign] = [this.#session, this.#resign];
    if (!session || !this.term?.isPrompt || performance.now() - this.#handedOverAtMs < HAND_OVER_EVERY_MS) return;
    if (!(await isAwaited(session, this.of.load() - 1).catch(() => false))) return;
    this.#handedOverAtMs = performance.now();
    resign.abort();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#resign.abort();
    await this.#running;
  }

  get #folder(): string {
    return leadFolder(this.of.context.state, this.of.database.name);
  }

  get #seed() {
    return findSeed(this.of.context.state, this.of.identity);
  }

  /** One connection, from the attempt to its end. Returns whether it lasted. */
  async #stand(stopping: AbortSignal): Promise<boolean> {
    const { group, database, support } = this.of;
    const [startedMs, over, lease] = [performance.now(), new AbortController(), new Lease()];
    const { signal } = over;
    const isHeld = () => {
      // Later, since whoever asks may be in the middle of a step.
      if (!lease.isValid && !signal.aborted) queueMicrotask(() => over.abort(silence()));
      return lease.isValid && !signal.aborted;
    };
    const timer = setInterval(isHeld, HEARTBEAT_MS);
    const giveUp = () => this.hasLock || over.abort();
    stopping.addEventListener('abort', giveUp);
    try {
      const fail = (error: unknown) => over.abort(error);
      const context = { group, name: database.name, timeoutMs: LOCK_TIMEOUT_MS, signal, fail };
      const session = await unlessAborted(signal, support.open(database.settings, context));
      this.#session = session;
      const ask = <T>(call: () => Promise<T>) => unlessAborted(signal, lease.renew(call));
      if (await this.#awaitLock(session, ask, signal)) await this.#lead(session, ask, over, isHeld);
    } catch (thrown) {
      if (!stopping.aborted && this.isInUse) this.problem.report(failed(thrown));
    }
    clearInterval(timer);
    stopping.removeEventListener('abort', giveUp);
    const session = this.#session;
    this.#session = this.leader = undefined;
    this.hasLock = this.isWaiting = false;
    if (!signal.aborted) await closeQuietly(() => session?.close());
    over.abort();
    this.#markTried();
    if (this.#sitsOut) await pause(DEFER_MS + 2 * POLL_MS, stopping);
    this.#sitsOut = false;
    const untilMs = performance.now() + UNUSED_RETRY_MS;
    while (!stopping.aborted && !this.isInUse && performance.now() < untilMs) await pause(POLL_MS, stopping);
    return performance.now() - startedMs > 2 * MAX_WAIT_MS;
  }

  /** False if there is nothing to lead. */
  async #awaitLock(session: GroupSession, ask: Ask, signal: AbortSignal): Promise<boolean> {
    let offered: number | undefined;
    let deferredAtMs = Infinity;
    let losesSeed = false;
    for (let polls = 0; ; polls++, await pause(POLL_MS, signal)) {
      if (polls % POLLS_PER_LOOK === 0) {
        const { lead, start } = await ask(() => this.#look(session));
        if (!this.isInUse) return false;
        losesSeed = start === 'gap';
        this.leader = lead?.host;
      }
      const load = this.of.load();
      if (offered !== undefined && offered !== load) await ask(() => session.unlock(waitingWith(offered as number)));
      if (offered !== load) offered = undefined;
      if (await ask(() => session.tryLock(LEAD))) {
        const isPatient = performance.now() < deferredAtMs + DEFER_MS;
        if (!isPatient || !(await ask(() => isAwaited(session, load)))) break;
        await ask(() => session.unlock(LEAD));
        deferredAtMs = Math.min(deferredAtMs, performance.now());
        continue;
      }
      // Only a leader can tell subscribers of the gap.
      if (losesSeed) throw otherPast();
      deferredAtMs = Infinity;
      if (offered === undefined && (await ask(() => session.tryLock(waitingWith(load))))) offered = load;
      if (!this.isWaiting) {
        removeFolder(this.#folder);
        this.#log.info({ leader: this.leader }, 'standing by');
      }
      this.isWaiting = true;
      this.problem.clear();
      this.#markTried();
    }
    this.hasLock = true;
    if (offered !== undefined) await ask(() => session.unlock(waitingWith(offered as number)));
    return true;
  }

  /** Reads the record, and throws if this host could not lead from it. */
  async #look(session: GroupSession) {
    const { context, group } = this.of;
    await session.ping();
    const lead = await readLead(session);
    this.#hasRecord = lead !== undefined;
    if (!this.isInUse) return { lead, seed: undefined };
    const owner = lead ? undefined : await session.owner?.();
    const seed = this.#seed;
    const start = chooseStart({ lead, owner, folderId: context.state.id, seed, takeOver: this.#takeOver });
    if (start === 'record' && !lead?.isSeeding) leaveToGroup(context.state, group, seed);
    return { lead, start, seed: start === 'seed' ? seed : undefined };
  }

  async #lead(session: GroupSession, ask: Ask, over: AbortController, isHeld: () => boolean): Promise<void> {
    const { context, group } = this.of;
    const { lead: before, start, seed } = await ask(() => this.#look(session));
    const resign = new AbortController();
    this.#resign = resign;
    if (this.#stopping.signal.aborted) return;
    let isYielding = false;
    const beat = async () => {
      for (; !over.signal.aborted; await pause(HEARTBEAT_MS, over.signal)) {
        await ask(() => session.ping());
        await this.term?.record();
        if (this.term?.recorder.isSeeding === false) leaveToGroup(context.state, group, this.#seed);
        isYielding ||= await this.#mayYield(session, ask);
        if (isYielding) resign.abort();
      }
    };
    const fail = (error: unknown) => over.abort(error);
    beat().catch(fail);
    const confirm = () => ask(() => session.ping()).catch(fail);
    const owesGap = start === 'gap' || before?.owesGap || (before?.isSeeding && !seed) || undefined;
    const election = { session, before, seed, owesGap, takeOver: this.#takeOver, over, isHeld, confirm };
    const term = await Term.begin(this.of, election);
    this.term = term;
    this.leader = THIS_HOST;
    this.isWaiting = this.#takeOver = false;
    this.#hasRecord = true;
    this.problem.clear();
    this.#log.info({ group, folder: this.#folder }, 'leading');
    void term.host.ready.then(this.#markTried);
    await new Promise((resolve) => {
      for (const { signal } of [over, resign]) signal.addEventListener('abort', resolve);
      if (over.signal.aborted || resign.signal.aborted) resolve(undefined);
    });
    const logLoss = () => this.#log.warn(errorFields(failed(over.signal.reason)), 'lead lost');
    const wasLost = over.signal.aborted;
    if (wasLost) logLoss();
    this.term = undefined;
    await term.stop();
    if (!wasLost && over.signal.aborted) logLoss();
    // After a stop the folder stays, as the way back to a single host.
    if (!this.#stopping.signal.aborted) removeFolder(this.#folder);
    over.signal.throwIfAborted();
    this.#log.info({ reason: isYielding ? 'no broker can be reached' : undefined }, 'lead handed over');
    this.#sitsOut = isYielding;
  }

  /** Each host yields once at a position, so a broker that is down for all does not keep the lead going round. */
  async #mayYield(session: GroupSession, ask: Ask): Promise<boolean> {
    const { journal, databases } = this.of.connections.config;
    const position = this.term?.recorder.position;
    // Changes that are kept for replays would go with the lead.
    if (!this.term?.isCutOff() || journal.keepHours || position === this.#yieldedAt) return false;
    if (!(await ask(() => isAwaited(session, databases.length)))) return false;
    this.#yieldedAt = position;
    return true;
  }
}

type Ask = <Answer>(call: () => Promise<Answer>) => Promise<Answer>;

/** Whether a host that leads fewer than `load` is waiting. */
async function isAwaited(session: GroupSession, load: number): Promise<boolean> {
  for (let fewer = 0; fewer < load; fewer++) {
    if (!(await session.tryLock(waitingWith(fewer)))) return true;
    await session.unlock(waitingWith(fewer));
  }
  return false;
}

function silence(): NotifyError {
  return new NotifyError({
    code: 'GROUP_LEASE_EXPIRED',
    message: 'This host has not heard from the database for so long that another may lead',
    remedy: 'None is needed: it connects again. If this repeats, check the network and the load of this machine.',
    transient: true,
  });
}

function failed(thrown: unknown): NotifyError {
  const remedy = 'It is tried again, and another host may lead meanwhile. Check the state folder and the record.';
  return explain(thrown, { code: 'GROUP_FAILED', message: 'This host could not lead', remedy, transient: true });
}
