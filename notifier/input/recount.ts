// Chunks that are read at different moments cannot say how many identical rows there are while such rows come and go.
// So those are counted at one moment, and the count is taken back to the job's place by the changes in between.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { NotifyError } from '../../base/notify-error.js';
import { within } from '../../base/waiting.js';
import type { ReadMoment } from '../../plugin/source.js';
import { tableKey } from '../../plugin/table.js';
import { JournalCursor } from '../journal/journal-cursor.js';
import type { RowImage } from '../journal/row-image.js';
import { notCapturing } from '../readers/reader-errors.js';
import type { TableReader } from '../readers/table-reader.js';
import { forEachRow } from '../snapshots/correct-rows.js';
import { identifier } from '../snapshots/row-ledger.js';

/** The read waits for capture, which may be waiting for this job to make room in the journal. */
const DEADLINE_MS = 60_000;
const CHANGES_PER_TURN = 20_000;

export interface Recount<Row> {
  readonly reader: TableReader;
  readonly shapeId: number;
  /** The job's place in the journal. */
  readonly next: number;
  /** How many rows of each identity the job has. */
  readonly held: Pick<ReadonlyMap<string, number>, 'get'>;
  keep(row: RowImage): Row;
}

type Lacking<Row> = Map<string, { readonly row: Row; count: number }>;

/** The rows of `held` of which the table had more, with how many more. Nothing if that cannot be told. */
export async function recount<Row>(request: Recount<Row>): Promise<Lacking<Row> | undefined> {
  const { reader, shapeId, next, held, keep } = request;
  const { journal, record, context } = reader;
  const identify = identifier(journal.shapes.get(shapeId));
  const lacking: Lacking<Row> = new Map();
  const count = (image: RowImage, step: number) => {
    const identity = identify(image);
    const had = held.get(identity);
    if (had === undefined) return;
    const entry = lacking.get(identity) ?? { row: keep(image), count: -had };
    entry.count += step;
    lacking.set(identity, entry);
  };

  const capture = context.captureOf(journal);
  if (!capture) throw notCapturing(reader);
  let isSameShape = true;
  const reading = capture.readAtOnce(record.table, ({ shape, rows }) => {
    isSameShape &&= journal.shapes.idOf(shape) === shapeId;
    if (isSameShape) forEachRow(rows, (_start, _end, image) => count(image, 1));
  });
  const moment: ReadMoment | undefined = await within(DEADLINE_MS, reading, () => undefined).catch((error: unknown) => {
    throw error instanceof NotifyError ? error.with({ transient: true }) : error;
  });
  if (!moment || !isSameShape) return undefined;

  const table = tableKey(record.table);
  const { head } = journal;
  for (const cursor = new JournalCursor(journal, next); cursor.position < head; ) {
    if (cursor.position % CHANGES_PER_TURN === 0) await nextTurn();
    if (cursor.position < journal.tail) return undefined;
    const change = cursor.next();
    const { kind, transaction } = change;
    if (kind === 'gap' && tableKey(change.readGap().table ?? record.table) === table) return undefined;
    if (kind !== 'insert' && kind !== 'update' && kind !== 'delete' && kind !== 'truncate') continue;
    if (change.shapeId !== shapeId) {
      if (tableKey(journal.shapes.get(change.shapeId)) === table) return undefined;
      continue;
    }
    if (kind === 'truncate') return new Map();
    if (!moment.reflects({ position: BigInt(`0x${transaction.changeIdPrefix.slice(-16)}`), id: transaction.id }))
      continue;
    if (kind !== 'insert') count(change.before, 1);
    if (kind !== 'delete') count(change.after, -1);
  }
  return new Map([...lacking].filter(([, entry]) => entry.count > 0));
}
