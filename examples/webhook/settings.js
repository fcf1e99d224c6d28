import { validateHeaderName, validateHeaderValue } from 'node:http';

const OWN_HEADERS = ['content-length', 'transfer-encoding', 'dbnotify-topic'];

export const settings = {
  properties: {
    url: { type: 'string', isUrl: true, isSecret: true, description: 'The http or https URL to POST to.' },
    headers: {
      type: 'object',
      additionalProperties: { type: 'string', isSecret: true },
      description: 'Headers for every request.',
    },
    // The host gives up on a connection that answers nothing for 15 seconds.
    timeoutMs: { type: 'integer', minimum: 1, maximum: 14_000, default: 10_000, description: 'The longest request.' },
    batchSize: { type: 'integer', minimum: 1, maximum: 1000, default: 1, description: 'The most messages a request.' },
    topicParameter: { type: 'string', minLength: 1, description: 'A query parameter to carry the topic.' },
    maxMessageBytes: { type: 'integer', minimum: 1024, description: 'The largest message that the receiver takes.' },
  },
  required: ['url'],
};

function canSend([name, value]) {
  try {
    validateHeaderName(name);
    validateHeaderValue(name, value);
    return !OWN_HEADERS.includes(name.toLowerCase());
  } catch {
    return false;
  }
}

export function checkSettings({ url, headers = {}, batchSize, topicParameter }) {
  const problems = [];
  const report = (key, message, remedy) => problems.push({ key, error: { code: 'WEBHOOK_SETTING', message, remedy } });
  if (!URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol)) {
    report('url', 'This is not an http or https URL', 'Write the whole URL, with its scheme.');
  }
  for (const [index, header] of Object.entries(headers).entries()) {
    if (canSend(header)) continue;
    const remedy = `Remove line breaks and other characters that HTTP forbids, and do not set ${OWN_HEADERS.join(', ')}.`;
    report('headers', `Header number ${index + 1} cannot be sent`, remedy);
  }
  if (topicParameter !== undefined && batchSize > 1) {
    report('topicParameter', 'A batch has no single topic', 'Remove either "topicParameter" or "batchSize".');
  }
  return problems;
}
