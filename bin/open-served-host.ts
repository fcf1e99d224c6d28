import type { Host } from '../notifier/host/host.js';
import { type HostOptions, openHost } from '../notifier/host/open-host.js';
import type { HttpAddress } from '../notifier/http/http-address.js';

export interface ServedHost extends Pick<Host, 'ready' | 'status' | 'stop'> {
  readonly url: string | undefined;
}

/** Starts a host, with its status page if there is an address. The port is taken first, so its failure changes nothing. */
export async function openServedHost(options: HostOptions, address: HttpAddress | undefined): Promise<ServedHost> {
  const { StatusServer } = address ? await import('../notifier/http/status-server.js') : {};
  const server = address && (await StatusServer?.listen(address, process.env.DBNOTIFY_HTTP_TOKEN, options.log));
  try {
    const host = await openHost(options);
    server?.show(host);
    const stop = () => host.stop().finally(() => server?.close());
    return { ready: host.ready, url: server?.url, status: () => host.status(), stop };
  } catch (error) {
    await server?.close();
    throw error;
  }
}
