import { NotifyError } from '../../base/notify-error.js';
import { MAX_TOPIC_BYTES, TWO_FIELDS, type Variable, variableNamed } from '../config/parse-topic.js';
import type { EntryConfig, TopicField, TopicTemplate } from '../config/types.js';
import { hasOwnEnvelope, type Origin } from '../messages/message-template.js';
import { topicText } from '../values/topic-text.js';
import { type Meaning, meantBy } from './meaning.js';

type Names = Omit<Origin, 'serverName'>;

/** The variable that a name in braces stands for. A column of that name comes first. */
export function variableOf(name: string, meaning: Meaning | undefined): Variable | undefined {
  return meaning && meantBy(name, meaning) ? undefined : variableNamed(name);
}

/** The value of a variable that is the same in all of a table's messages. */
export function constantOf(variable: Variable | undefined, names: Names): string | undefined {
  if (variable === '$schema') return names.ownerName || names.databaseName;
  return variable === '$table' ? names.tableName : undefined;
}

/** An entry's topic for one table: `{$table}` and `{$schema}` have become text. */
export function topicOf(entry: EntryConfig, names: Names, meaning: Meaning | undefined): TopicTemplate {
  return fill(entry, (name) => {
    const value = constantOf(variableOf(name, meaning), names);
    // Kafka takes no "%", and tools make tables such as `_prisma_migrations`.
    const keepsUnderscore = entry.keyed && /^_(?!e|$)/.test(value ?? '');
    return value === undefined ? value : keepsUnderscore ? topicText(`-${value}`).slice(1) : topicText(value);
  });
}

/** Templates whose `filtersOf` cover an entry's topics, whatever its tables and their columns are. */
export function topicsOfAnyTable(entry: EntryConfig): TopicTemplate[] {
  const isConstant = (name: string) => (variableNamed(name) ?? '$operation') !== '$operation';
  return [entry.topicTemplate, fill(entry, (name) => (isConstant(name) ? '+' : undefined))];
}

/** The text before each column of a table's topic, and after the last, in the messages of one operation. */
export function textsFor({ texts, fields }: TopicTemplate, operation: string, meaning: Meaning): string[] {
  const joined = texts.slice(0, 1);
  for (const [position, { name }] of fields.entries()) {
    const after = texts[position + 1] ?? '';
    joined.push(variableOf(name, meaning) ? joined.pop() + operation + after : after);
  }
  return joined;
}

/** Throws for what `parseTopic` could not tell without the table. */
export function checkTopic({ texts, fields, eventsTopic }: TopicTemplate, entry: EntryConfig, meaning: Meaning): void {
  let isLevelTaken = false;
  for (const [position, { name, offset }] of fields.entries()) {
    if (texts[position]?.includes('/')) isLevelTaken = false;
    if (variableOf(name, meaning)) continue;
    if (isLevelTaken) throw new NotifyError({ ...TWO_FIELDS, place: entry.locate(['topic'], offset) });
    isLevelTaken = true;
  }
  if ([eventsTopic, ...texts].every((text) => Buffer.byteLength(text) <= MAX_TOPIC_BYTES)) return;
  const message = 'The topic leaves no room for the names and the "_events" that go into it';
  throw new NotifyError({ ...TWO_FIELDS, message, remedy: 'Shorten it.', place: entry.locate(['topic']) });
}

function fill(entry: EntryConfig, textOf: (name: string) => string | undefined): TopicTemplate {
  const texts: string[] = [];
  const fields: TopicField[] = [];
  let text = entry.topicTemplate.texts[0] ?? '';
  // No value starts with "_events" or holds a "/", so `_events` is out of reach where a level's first value would start.
  let beforeLevel: string | undefined;
  for (const [position, field] of entry.topicTemplate.fields.entries()) {
    const [value, after = ''] = [textOf(field.name), entry.topicTemplate.texts[position + 1]];
    if (fields.length === 0)
      beforeLevel = value !== undefined && after.includes('/') ? undefined : (beforeLevel ?? text);
    if (value === undefined) {
      texts.push(text);
      fields.push(field);
    }
    text = value === undefined ? after : text + value + after;
  }
  texts.push(text);
  if (fields.length > 0) return { texts, fields, eventsTopic: `${beforeLevel}_events` };
  if (hasOwnEnvelope(entry)) return { texts, fields, eventsTopic: text };
  // Kafka takes no "/".
  const hasLevels = !entry.keyed || text.includes('/');
  return { texts, fields, eventsTopic: hasLevels ? `${text}/_events` : `${beforeLevel ?? `${text}.`}_events` };
}
