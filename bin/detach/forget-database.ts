import { JournalSink } from '../../notifier/capture/journal-sink.js';
import type { Gap } from '../../notifier/contract/source.js';
import type { Journal } from '../../notifier/journal/journal.js';
import type { StateStore } from '../../notifier/state/state-store.js';

const DETACHED: Gap = {
  code: 'DATABASE_DETACHED',
  message: 'The database was detached, so changes made until it was set up again were missed',
  remedy: 'Subscribers that keep a copy of the rows should read them again.',
};

/**
 * Ends the journal with a gap, and forgets the position, so that only a table file can make a host set the database up
 * again. Stored changes stay. The gap starts an epoch, so later ids sort after theirs whatever the source then counts.
 */
export function forgetPosition(state: StateStore, journal: Journal): void {
  const { position } = journal;
  if (position === undefined) return;
  const sink = new JournalSink(journal, { stored: () => true, async room() {}, gap() {} }, new AbortController());
  state.writeDurably(() => {
    sink.gap(DETACHED, position);
    state.db.prepare('UPDATE sources SET position = NULL WHERE id = ?').run(journal.id);
  });
  journal.position = undefined;
}

export const memoryScope = (journal: Journal): string => `source ${journal.id}`;

/** Also forgets its tables, and all that its source remembered. */
export function forgetDatabase(state: StateStore, journal: Journal): void {
  forgetPosition(state, journal);
  state.writeDurably(() => state.db.prepare('DELETE FROM memory WHERE scope = ?').run(memoryScope(journal)));
}
