import type { Gap } from '../../plugin/source.js';

const remedy = 'Subscribers that keep a copy need the rows again: see "dbnotify resync".';

export const Gaps = {
  takenOver: {
    code: 'SQLITE_TAKEN_OVER',
    message:
      'The file was taken over from another state folder, so changes that it had read were missed or have been repeated',
    remedy,
  },
  changesLost: {
    code: 'SQLITE_CHANGES_LOST',
    message: 'The change table does not go on from the last change read: the file was replaced, restored or edited',
    remedy,
  },
  triggersLost: {
    code: 'SQLITE_TRIGGERS_LOST',
    message: 'The table was rebuilt or its triggers were dropped, so changes may have been missed',
    remedy,
  },
  triggersOutdated: {
    code: 'SQLITE_TRIGGERS_OUTDATED',
    message:
      'The table has a new unique index or trigger, and changes made before capture was renewed may be incomplete',
    remedy,
  },
  tableAltered: {
    code: 'SQLITE_TABLE_ALTERED',
    message: 'The columns of the table were altered, so its rows may differ from those that were sent',
    remedy,
  },
  tableGone: {
    code: 'SQLITE_TABLE_GONE',
    message: 'The table was dropped or renamed, or can no longer be captured',
    remedy: 'Capture goes on when a table of that name is back. If it has a new name, put that in the table file.',
  },
} as const satisfies Record<string, Gap>;

/** The gap that a code in the change table stands for. */
export function gapFor(code: unknown, table: unknown): Gap {
  const gap = Object.values(Gaps).find((known) => known.code === code) ?? Gaps.changesLost;
  return typeof table === 'string' ? { ...gap, table: { schema: '', name: table } } : gap;
}
