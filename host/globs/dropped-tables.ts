import type { Capture } from '../../notifier/capture/capture.js';
import type { Route } from '../../notifier/delivery/route.js';
import type { Snapshots } from '../../notifier/snapshots/snapshots.js';
import type { Brokers } from '../brokers.js';
import type { RouteRegistry } from '../route-registry.js';
import type { TableFile } from '../table-file.js';

/** Time for a source to report the gap, and for a table that is being rebuilt to come back. */
const GRACE_MS = 4000;

/** Tells when a glob may forget a table that its database no longer lists. Capture may be far behind that list. */
export class DroppedTables {
  readonly #parts: { readonly registry: RouteRegistry; readonly brokers: Brokers; readonly snapshots: Snapshots };
  /** For a member, a head of the journal that follows its table's last change. */
  readonly #ends = new WeakMap<TableFile, { readonly goneAtMs: number; readonly head: number }>();
  readonly #waiting = new WeakMap<Capture, Map<TableFile, number>>();
  #tries = 0;

  constructor(parts: { registry: RouteRegistry; brokers: Brokers; snapshots: Snapshots }) {
    this.#parts = parts;
  }

  isDelivered(member: TableFile, capture: Capture): boolean {
    const { goneAtMs = Infinity } = member;
    if (performance.now() < goneAtMs + GRACE_MS) return false;
    const end = this.#ends.get(member);
    if (end?.goneAtMs !== goneAtMs) {
      if (!this.#waiting.has(capture)) void this.#findEnd(capture);
      this.#waiting.get(capture)?.set(member, goneAtMs);
      return false;
    }
    const { registry, brokers } = this.#parts;
    const isThrough = (route: Route) =>
      !route.owesNotices &&
      route.pending === 0 &&
      brokers.backlogOf(route.record.broker).oldestUnanswered([route]) >= end.head;
    return registry.routes.every((route) => route.record.file !== member.name || isThrough(route));
  }

  /** Reading any table's rows finds the end of the log. One that cannot be read is not the next to be tried. */
  async #findEnd(capture: Capture): Promise<void> {
    const waiting = new Map<TableFile, number>();
    this.#waiting.set(capture, waiting);
    // The rest of this pass adds its members, and those that come during the read must wait for the next.
    await Promise.resolve();
    const members = [...waiting];
    const gone = new Set(members.map(([{ table }]) => table));
    const watched = capture.tables.all.filter(({ watching, table }) => watching && !gone.has(table.name));
    const other = watched[this.#tries++ % watched.length]?.table;
    try {
      if (!other) return;
      await this.#parts.snapshots.inTurn(capture.journal, () => capture.readRows(other, undefined));
      for (const [member, goneAtMs] of members) this.#ends.set(member, { goneAtMs, head: capture.journal.head });
      // A snapshot that could not be read has stored its start, and woken no one.
      this.#parts.brokers.wake();
    } catch {
      // The members stay, which harms nothing, and the next pass asks again.
    } finally {
      this.#waiting.delete(capture);
    }
  }
}
