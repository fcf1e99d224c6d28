import { DETACHED, DETACHED_KEY, DetachedTables } from '../../notifier/capture/detached-tables.js';
import { JournalSink } from '../../notifier/capture/journal-sink.js';
import type { Journal } from '../../notifier/journal/journal.js';
import type { StateStore } from '../../notifier/state/state-store.js';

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
    new DetachedTables(state.memory(memoryScope(journal))).addWatched();
    state.db.prepare('UPDATE sources SET position = NULL WHERE id = ?').run(journal.id);
  });
  journal.position = undefined;
}

export const memoryScope = (journal: Journal): string => `source ${journal.id}`;

/** Also forgets all that was remembered of it, except which tables are owed a gap. */
export function forgetDatabase(state: StateStore, journal: Journal): void {
  forgetPosition(state, journal);
  state.writeDurably(() =>
    state.db.prepare('DELETE FROM memory WHERE scope = ? AND key <> ?').run(memoryScope(journal), DETACHED_KEY),
  );
}
