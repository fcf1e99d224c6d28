/** A message, as the tokens of the rows that it shows. */
const describeMessage = (before, after) => `${before?.token ?? ''}>${after?.token ?? ''}`;

export const LAST_TOKEN = -1;
export const LAST_MESSAGE = describeMessage(undefined, { token: LAST_TOKEN });

/** What the checker needs of a message. */
export const noteOf = ({ error, before, after, changeId }) => ({
  what: error ? `error ${error.code}` : describeMessage(before, after),
  changeId,
});

/** The messages that a view should give for a database's history. */
export function expectedMessages(history, inView) {
  return history.flatMap(({ before, after }) => {
    const [was, is] = [before, after].map((row) => (row && inView(row) ? row : undefined));
    return was || is ? describeMessage(was, is) : [];
  });
}

/**
 * Compares what arrived on one topic, as `{what, changeId}`, with what should have. Returns the findings, and how many
 * repeats there were; those are findings only when `exactlyOnce`.
 */
export function check(expected, arrived, { exactlyOnce }) {
  const findings = [];
  const found = (kind, examples) => {
    if (examples.length > 0) findings.push(`${kind}: ${examples.length}, such as ${examples.slice(0, 3).join(', ')}`);
  };
  const ids = new Map();
  const [repeated, renamed, firsts] = [[], [], []];
  for (const message of arrived) {
    const id = ids.get(message.what);
    if (id === undefined) {
      ids.set(message.what, message.changeId);
      firsts.push(message);
    } else {
      (id === message.changeId ? repeated : renamed).push(message.what);
    }
  }
  const places = new Map(expected.map((what, index) => [what, index]));
  const known = firsts.filter(({ what }) => places.has(what));
  const descending = (key) =>
    known.filter((message, i) => i > 0 && key(message) <= key(known[i - 1])).map(({ what }) => what);

  found(
    'lost',
    expected.filter((what) => !ids.has(what)),
  );
  found(
    'never happened',
    [...ids.keys()].filter((what) => !places.has(what)),
  );
  found(
    'out of order',
    descending(({ what }) => places.get(what)),
  );
  found(
    'changeId out of order',
    descending(({ changeId }) => changeId),
  );
  const owners = new Map(arrived.map(({ what, changeId }) => [changeId, what]));
  found(
    "has another change's changeId",
    arrived.filter(({ what, changeId }) => owners.get(changeId) !== what).map(({ what }) => what),
  );
  found('repeated under another changeId', renamed);
  if (exactlyOnce) found('repeated', repeated);
  return { findings, repeats: repeated.length };
}
