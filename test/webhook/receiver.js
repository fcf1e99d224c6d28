import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';

export const SECRET = `whsec_${Buffer.from('a key of thirty-two bytes, or so').toString('base64')}`;

/** `answer(request)` gives or resolves to a status, `[status, headers]`, `'drop'` or `'hang'`. A reply quotes the request. */
export async function startReceiver(tls) {
  const receiver = { requests: [], taken: [], connections: 0, answer: () => 200 };
  const server = (tls ? https : http).createServer(tls ?? {}, async (incoming, response) => {
    const body = await buffer(incoming).then(String, () => undefined);
    if (body === undefined) return;
    const request = { url: incoming.url, headers: incoming.headers, body, atMs: performance.now() };
    receiver.requests.push(request);
    const [status, headers] = [await receiver.answer(request)].flat();
    if (status === 200) receiver.taken.push(request);
    if (status === 'drop') incoming.socket.destroy();
    else if (status !== 'hang') response.writeHead(status, headers).end(JSON.stringify(request));
  });
  server.on('connection', () => receiver.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(receiver, {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}/changes`,
    close: () => server.close().closeAllConnections(),
  });
}
