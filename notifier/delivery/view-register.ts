/**
 * The live views that may have rows on one broker, and whether `RetainedTopics` has all of their topics. It does not after
 * another host has published in this one's place. Without such a host, rows that look like ours are a neighbour's.
 *
 * A view that was removed, or given another topic, stays here until its rows are cleared. So a failover group's record
 * tells the next leader where to look for them.
 */
import type { NotifyError } from '../../base/notify-error.js';
import type { Memory } from '../../plugin/connector.js';
import { meansLiveView } from '../routes/live-view.js';
import type { StateStore } from '../state/state-store.js';
import { IN_DOUBT, NOBODY, type RetainedTopics } from './retained-topics.js';
import type { Route } from './route.js';
import { type Signature, signatureOf } from './view-claim.js';

const KEY = 'host.views';
/** An edit changes what payloads look like, and older rows may stay. */
const SIGNATURES_KEPT = 4;

export interface RegisteredView {
  readonly route: number;
  /** Its spelt template. */
  readonly topic: string;
  signatures: Signature[];
  isFormer: boolean;
  /** False while the broker must be asked for its topics. */
  isListed: boolean;
  /** Whether another host may have left rows. A listing can miss some, so there is another after the next sweep. */
  hasOlderRows: boolean;
}

/** Why a view could not be listed. It is tried again at `retryAtMs`, or when its sweep is no longer `sweep`. */
export interface ListingFailure {
  readonly warning: NotifyError;
  readonly count: number;
  readonly retryAtMs: number;
  readonly sweep: number | undefined;
}

export class ViewRegister {
  views: RegisteredView[];
  readonly failures = new WeakMap<RegisteredView, ListingFailure>();
  /** The routes whose rows a former leader published. */
  readonly inherited: ReadonlySet<number>;
  readonly #retained: RetainedTopics;
  readonly #memory: Memory;
  readonly #takeOver: boolean;
  readonly #isInGroup: boolean;
  #stored: string;

  constructor(
    broker: string,
    retained: RetainedTopics,
    routes: readonly Route[],
    { state, takeOver }: { readonly state: StateStore; readonly takeOver: boolean },
  ) {
    this.#retained = retained;
    this.#memory = state.memory(`broker ${broker}`);
    this.#takeOver = takeOver;
    this.#isInGroup = state.lead !== undefined;
    this.#stored = this.#memory.get(KEY) ?? '[]';
    this.views = JSON.parse(this.#stored);
    this.inherited = new Set(state.lead ? this.views.map(({ route }) => route) : []);
    // A group's first leader may have a single host's whole folder, whose sweeps are right as they are.
    if (state.lead && retained.isEmpty) this.#inherit(routes);
    if ((takeOver || state.lead) && this.views.length > 0) {
      retained.forgetCleared();
      this.relearn();
    }
    retained.onSweep = (route) => {
      const view = this.views.find((it) => it.route === route && it.hasOlderRows && it.isListed);
      if (view) this.update(view, { isListed: false });
    };
    this.setRoutes(routes);
  }

  setRoutes(routes: readonly Route[]): void {
    const left = new Map(this.views.map((view) => [`${view.route} ${view.topic}`, view]));
    for (const { id, record, definition } of routes) {
      const topic = record.known?.retainsOn;
      let view = left.get(`${id} ${topic}`);
      left.delete(`${id} ${topic}`);
      if (view) view.isFormer = false;
      if (!topic || !definition?.meaning || !meansLiveView(definition.entry, definition.meaning)) continue;
      if (!view) {
        const isListed = !this.#takeOver && !this.#isInGroup;
        view = { route: id, topic, signatures: [], isFormer: false, isListed, hasOlderRows: this.#takeOver };
        this.views.push(view);
      }
      const signature = signatureOf(definition);
      const others = view.signatures.filter((other) => JSON.stringify(other) !== JSON.stringify(signature));
      view.signatures = [signature, ...others].slice(0, SIGNATURES_KEPT);
    }
    for (const view of left.values()) {
      if (!view.isFormer && view.hasOlderRows) view.isListed = false;
      view.isFormer = true;
    }
    this.#save();
  }

  /** Another host has published to these views. */
  relearn(): void {
    for (const view of this.views) Object.assign(view, { isListed: false, hasOlderRows: true });
    this.#save();
  }

  update(view: RegisteredView, changes: Partial<RegisteredView>): void {
    Object.assign(view, changes);
    this.#save();
  }

  /** Forgets the former views that have no rows left. */
  tidy(): void {
    const isGone = (view: RegisteredView) =>
      view.isFormer && view.isListed && ![view.route, ownerOf(view)].some((id) => this.#retained.isSweepingFor(id));
    if (!this.views.some(isGone)) return;
    this.views = this.views.filter((view) => !isGone(view));
    this.#save();
  }

  /** What a former leader had yet to clear cannot be told from what it had set since. */
  #inherit(routes: readonly Route[]): void {
    const retained = this.#retained;
    const hasStrays = retained.isSweepingFor(NOBODY);
    const unfinished = new Set(this.views.filter(({ isFormer }) => isFormer).map(({ topic }) => topic));
    retained.doubtSweeps();
    for (const route of routes) {
      const { retainsOn, includesExisting } = route.record.known ?? {};
      route.forgetSweeps();
      if (retainsOn && includesExisting && (hasStrays || unfinished.has(retainsOn))) retained.sweep(route.id, IN_DOUBT);
    }
  }

  #save(): void {
    this.#retained.setUnlisted(this.views.filter((view) => !view.isListed && !view.isFormer).map(({ route }) => route));
    const json = JSON.stringify(this.views);
    if (json !== this.#stored) this.#retained.alsoSave(() => this.#memory.set(KEY, json));
    this.#stored = json;
  }
}

/** The id under which its learned topics are stored. A former view's route may go on with another topic. */
export const ownerOf = ({ route, isFormer }: RegisteredView): number => (isFormer ? route + 2 ** 32 : route);
