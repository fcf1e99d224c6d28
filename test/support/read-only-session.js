/** Calls `use` with a session that is not started, as `check` and `init` do. */
export async function withSession(source, settings, use, ownerId = '') {
  const log = { debug() {}, info() {}, warn() {}, error() {} };
  const { signal } = new AbortController();
  const session = await source.open(settings, {
    name: 'shop',
    ownerId,
    takeOver: false,
    memory: new Map(),
    log,
    signal,
  });
  try {
    return await use(session);
  } finally {
    await session.close();
  }
}

/** Each finding's code, with its table's name if it has one. */
export const codesOf = ({ findings }) => findings.map(({ error, table }) => [error.code, table?.name].join(' ').trim());
