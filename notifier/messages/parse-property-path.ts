import { JSONPath } from 'jsonpath-plus';
import { NotifyError } from '../../base/notify-error.js';

/** A property name or an array index. */
export type PathStep = string | number;

const MAX_LENGTH = 1000;
const MAX_STEPS = 100;

/** Characters that jsonpath-plus reads as operators or as its own markers, even inside quotes. */
const OPERATOR_CHARACTERS = /[;~^#@%()]/g;

/**
 * Reads `device.sensors[0]['serial no.']`, with or without a leading `$`. jsonpath-plus splits the path, but accepts
 * any text and does not tell `[0]` from `['0']`, so each of its parts is then matched against what was written.
 */
export function parsePropertyPath(path: string): PathStep[] {
  if (path.length > MAX_LENGTH) throw invalid(`is longer than ${MAX_LENGTH} characters`);
  const rooted = /^\$($|[.[])/.test(path) ? path : `$${path.startsWith('[') ? '' : '.'}${path}`;
  const masked = rooted.replace(OPERATOR_CHARACTERS, '_');
  const steps: PathStep[] = [];
  let at = 1;
  for (const part of JSONPath.toPathArray(masked).slice(1)) {
    const written = spellingsOf(part).find((spelling) => masked.startsWith(spelling, at));
    if (written === undefined) break;
    const margin = written.startsWith('.') ? 1 : (written.length - part.length) / 2;
    steps.push(written === `[${part}]` ? Number(part) : rooted.slice(at + margin, at + margin + part.length));
    at += written.length;
  }
  if (at < rooted.length || typeof steps[0] !== 'string') {
    throw invalid(`${JSON.stringify(path)} does not name one property of the message`);
  }
  if (steps.length > MAX_STEPS) throw invalid(`has more than ${MAX_STEPS} levels`);
  return steps;
}

function spellingsOf(part: string): string[] {
  const spellings = [`['${part}']`, `["${part}"]`];
  if (/^\d+$/.test(part)) spellings.push(`[${part}]`);
  if (/^[^.[\]]+$/.test(part) && part !== '*') spellings.push(`.${part}`);
  return spellings;
}

function invalid(problem: string): NotifyError {
  return new NotifyError({
    code: 'PROPERTY_PATH_INVALID',
    message: `The propertyPath ${problem}`,
    remedy:
      "Write names with dots and positions in brackets, as in site.lines[0].name, or ['a.b'] for a name with a dot. " +
      'Wildcards, slices and filters are not allowed.',
  });
}
