import { isUtf8 } from 'node:buffer';
import type { NotifyError } from '../base/notify-error.js';
import type { SampleRows } from '../host/check/sample-change.js';
import { type TriedEntry, tryChange } from '../host/check/try-change.js';
import { withPlugins } from './built-ins.js';
import type { FolderOptions } from './folder-options.js';
import { formatFinding } from './terminal/format-finding.js';
import { createStyle, printable, type Style, wantsColour } from './terminal/style.js';
import { WaitingLine } from './terminal/waiting-line.js';

export async function tryFile(file: string, { config, before, after }: FolderOptions & SampleRows): Promise<void> {
  const line = new WaitingLine();
  line.subject = 'the database';
  const guessing = (error: NotifyError) => {
    line.stop();
    const cause = formatFinding({ severity: 'warning', error }, createStyle(wantsColour(process.stderr)));
    console.error(`${cause}The table cannot be seen, so its columns are taken from the JSON, with no primary key.\n`);
  };
  const trying = withPlugins(config, (loader) => tryChange(loader, { file, before, after, guessing }));
  const entries = await trying.finally(() => line.stop());
  const blocks = entries.flatMap((entry) => formatEntry(entry, createStyle()));
  console.log(blocks.length > 0 ? blocks.join('\n\n') : 'The file has no entries.');
}

function formatEntry({ entry, messages, reason }: TriedEntry, style: Style): string[] {
  if (reason) return [`${style('cyan', printable(entry.topic))}  ${style('yellow', `no message: ${reason}`)}`];
  return messages.map(({ topic, qos, retain, payload, key, nullKey, headers = [], tombstone }) => {
    const facts = printable(`to ${entry.broker}, QoS ${qos}, ${retain ? 'retained' : 'not retained'}`);
    const notes = [
      ...(key === undefined || nullKey || entry.batchSize
        ? []
        : [`key ${key}${tombstone === 'after' ? ', which on Kafka then gets a tombstone' : ''}`]),
      ...headers.map(([name, value]) => `${name}: ${value}`),
    ];
    const empty = `(an empty payload${retain ? ', which clears the topic' : tombstone ? ', which on Kafka is a tombstone' : ''})`;
    const text = isUtf8(payload) ? printable(payload.toString()) : `(in base64) ${payload.toString('base64')}`;
    const lines = [
      ...notes.map((note) => style('dim', printable(note))),
      entry.batchSize ? `[${text}]` : text || empty,
    ];
    return `${style('cyan', printable(topic))}  ${style('dim', facts)}\n${lines.join('\n')}`;
  });
}
