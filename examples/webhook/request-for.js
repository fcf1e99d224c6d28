const payloadOf = ({ bytes, start, end }) => bytes.subarray(start, end);

/** The URL, headers and body that carry `messages`. Payloads are copied, never parsed, so numbers keep every digit. */
export function requestFor(messages, settings) {
  const url = new URL(settings.url);
  const headers = { 'content-type': 'application/json', ...settings.headers };
  if (settings.batchSize > 1) {
    const parts = messages.flatMap((message, index) => [
      Buffer.from(`${index === 0 ? '[' : '},'}{"topic":${JSON.stringify(message.topic.toString())},"message":`),
      payloadOf(message),
    ]);
    return { url, headers, body: Buffer.concat([...parts, Buffer.from('}]')]) };
  }

  // A topic may hold row values. It stays out of the path, where ".." would climb even when percent-encoded.
  const topic = encodeURIComponent(messages[0].topic.toString());
  if (settings.topicParameter !== undefined) {
    url.search += `${url.search ? '&' : ''}${encodeURIComponent(settings.topicParameter)}=${topic}`;
  }
  return { url, headers: { ...headers, 'dbnotify-topic': topic }, body: Buffer.from(payloadOf(messages[0])) };
}
