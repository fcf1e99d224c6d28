import { errorFields } from '../../../base/log.js';
import { NotifyError } from '../../../base/notify-error.js';
import { sqlStateOf } from '../../../clients/postgres/explain-failure.js';
import { quoteName, quoteText } from '../../../clients/postgres/quote.js';
import type { ChangeSink } from '../../../plugin/source.js';
import { FAILOVER_SLOTS_VERSION, readSlot, type Slot } from '../catalog/slot.js';
import type { WalSender } from '../connection/replication-connection.js';
import type { SlotLink } from '../connection/slot-link.js';
import { type DatabaseGap, databaseGaps, notePendingGap, pendingGap } from '../gaps.js';
import { noteInherited } from '../migrations/inherited-log.js';
import { formatLsn, formatPosition, type Position, parseLsn } from '../position.js';
import { StreamCursor } from '../stream/stream-cursor.js';
import type { Database } from './database.js';
import { checkLead } from './statement-runner.js';

/** Not supported, not understood or not allowed. */
const REFUSED = /^(0A|42)/;

export interface SlotStart {
  readonly link: SlotLink;
  readonly sender: WalSender;
  readonly sink: ChangeSink;
  readonly slot: Slot | undefined;
  readonly stored: Position | undefined;
  /** A slot that is older than its publication fails at the first change that it meets from before. */
  readonly isPublicationNew: boolean;
}

/** Makes the slot if need be, reports any gap between it and the stored position, and says where to read from. */
export async function prepareSlot(database: Database, start: SlotStart): Promise<StreamCursor> {
  const { settings, context, catalog, server } = database;
  const { link, sender, sink, slot } = start;
  const stored = acrossPromotion(start) ?? start.stored;
  const noted = pendingGap(context.memory);
  const gap = noted ?? findGap({ ...start, stored });
  const run = async (sql: string) => {
    checkLead(context);
    await link.run(sql);
    context.log.info({ sql }, 'ran set-up statement');
  };

  const isUnreadable =
    slot?.isInvalid || start.isPublicationNew || gap === 'slotInvalid' || gap === 'publicationMissing';
  if (gap && !noted) notePendingGap(context.memory, gap);
  const [name, hasFailover] = [quoteText(settings.slotName), server.version >= FAILOVER_SLOTS_VERSION];
  if (slot && isUnreadable) await run(`SELECT pg_drop_replication_slot(${name})`);
  if (!slot || isUnreadable) {
    await run(
      `SELECT pg_create_logical_replication_slot(${name}, 'pgoutput'${hasFailover ? ', failover => true' : ''})`,
    );
  } else {
    if (hasFailover && !slot.isFailover) {
      await run(`ALTER_REPLICATION_SLOT ${quoteName(settings.slotName)} (FAILOVER true)`).catch((error: unknown) => {
        // A service that refuses this can still stream.
        if (!(error instanceof NotifyError) || !REFUSED.test(sqlStateOf(error) ?? '')) throw error;
        context.log.warn(errorFields(error), 'the slot is no failover slot, so a promotion will be a gap');
      });
    }
    if (!stored) noteInherited(context.memory, sender.walEndLsn);
    // A standby's copy trails the slot, and what lies between is stored already.
    const shared = gap === 'promoted' && stored && sharedLsn(stored, sender);
    if (shared && shared > parseLsn(slot.confirmedLsn ?? '0/0'))
      await run(`SELECT pg_replication_slot_advance(${name}, '${formatLsn(shared)}')`);
  }

  const confirmed = (await readSlot(catalog, settings.slotName))?.confirmedLsn;
  context.signal.throwIfAborted();
  if (!confirmed) throw slotChanged(settings.slotName);
  const slotLsn = parseLsn(confirmed);
  if (stored && !gap) {
    if (slotLsn > stored.lsn) throw slotChanged(settings.slotName);
    if (stored !== start.stored) {
      sink.flush(formatPosition(stored));
      context.log.info({ resumedAt: formatLsn(stored.lsn) }, 'followed a promotion without a gap');
    }
    return new StreamCursor(stored, slotLsn);
  }

  const position = { history: sender.history, lsn: slotLsn };
  if (gap) {
    const data = { slot: settings.slotName, resumedAt: confirmed, ...(stored && { stoppedAt: formatLsn(stored.lsn) }) };
    sink.gap({ ...databaseGaps[gap], data }, formatPosition(position));
    notePendingGap(context.memory, undefined);
  } else {
    sink.flush(formatPosition(position));
  }
  return new StreamCursor(position, slotLsn);
}

/** How much of what was read is also in the log of a standby that has been promoted since. */
function sharedLsn({ history, lsn }: Position, sender: WalSender): bigint | undefined {
  const switchLsn = sender.promotedFrom.get(history);
  return switchLsn !== undefined && lsn < switchLsn ? lsn : switchLsn;
}

/**
 * The stored position on a promoted server, if nothing is missed or undone: the server has every change that was read,
 * and its slot every one that was not. The log that it lacks may have been read, as long as that held no change.
 */
function acrossPromotion({ stored, sender, slot }: SlotStart): Position | undefined {
  const switchLsn = stored && sender.promotedFrom.get(stored.history);
  if (!stored || !switchLsn || !slot?.isFailover || slot.isInvalid || !slot.confirmedLsn) return undefined;
  const lsn = sharedLsn(stored, sender) ?? 0n;
  const hasAll = stored.last ? stored.last.commitLsn < switchLsn : stored.lsn <= switchLsn;
  return hasAll && parseLsn(slot.confirmedLsn) <= lsn ? { ...stored, history: sender.history, lsn } : undefined;
}

function findGap({ slot, stored, sender }: SlotStart): DatabaseGap | undefined {
  if (!stored) return undefined;
  if (sender.promotedFrom.has(stored.history)) return 'promoted';
  if (stored.history !== sender.history || stored.lsn > sender.walEndLsn) return 'restored';
  if (!slot) return 'slotMissing';
  if (slot.isInvalid || !slot.confirmedLsn) return 'slotInvalid';
  return parseLsn(slot.confirmedLsn) > stored.lsn ? 'slotAhead' : undefined;
}

function slotChanged(slotName: string): NotifyError {
  return new NotifyError({
    code: 'POSTGRES_SLOT_ACTIVE',
    message: `Another process changed slot ${slotName} while capture was starting`,
    remedy: 'Let nothing else use the slot.',
    transient: true,
  });
}
