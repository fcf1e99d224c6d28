import type { Settings } from '../../plugin/connector.js';
import type { GroupSupport } from '../../plugin/group.js';
import { having, isFlag, isText, lackOfMethods, listOf, misfit, must, optional, positionsFault } from './answers.js';
import type { CallGuard } from './call-guard.js';
import { callNow, guardMethods } from './guard-methods.js';

const METHODS = ['tryLock', 'unlock', 'ping', 'read', 'plan', 'prepare', 'write', 'remove', 'close'];
const textOrNothing = must(optional(isText), 'a string');

/** A source's part in failover groups. Any breach ends the connection, and so the lead. */
export function guardGroups(inner: GroupSupport, guardFor: (settings: Settings) => CallGuard): GroupSupport {
  return {
    isFar: (...args) => callNow(guardFor({}), 'isFar', () => inner.isFar(...args), must(isFlag, 'a boolean')),
    rewind: (...args) => callNow(guardFor({}), 'rewind', () => inner.rewind(...args), textOrNothing),
    async open(settings, context) {
      const guard = guardFor(settings);
      const fail = (error: unknown) => context.fail(guard.explain(error));
      const open = () =>
        inner.open(structuredClone(settings), { ...context, signal: guard.signal(context.signal), fail });
      const faultOf = (session: unknown) => lackOfMethods(session, METHODS, ['owner', 'endReader']);
      const session = guardMethods(await guard.call('groups.open', open, { faultOf, closable: true }), guard, {
        ...{ unlock: {}, ping: {}, prepare: {}, write: {}, endReader: {} },
        tryLock: { faultOf: must(isFlag, 'a boolean') },
        read: { faultOf: positionsFault },
        remove: { faultOf: must(isText, 'a string') },
        owner: { faultOf: textOrNothing },
        plan: {
          faultOf: (plan) => misfit(plan, { sql: isText, findings: listOf(having({ error: Boolean })) }),
          kept: ({ sql, findings }) => ({
            sql,
            findings: findings.map(({ error }) => ({ error: guard.explain(error) })),
          }),
        },
      });
      context.signal.addEventListener('abort', () => guard.onUncaught(), { once: true });
      return session;
    },
  };
}
