import assert from 'node:assert/strict';
import { it } from 'node:test';
import { mqttPublisher } from '../../dist/publishers/mqtt/index.js';
import { startMosquitto } from '../support/mosquitto.js';
import { needs } from '../support/programs.js';
import { subscribe } from '../support/subscriber.js';

it('a probe tries the login, and leaves the client with the configured id connected', needs('mosquitto'), async (t) => {
  const broker = await startMosquitto({ users: { cdc: 'right' } });
  const login = { username: 'cdc', password: 'right' };
  const host = await subscribe(broker.url, 'alive', { clientId: 'ours', reconnectPeriod: 0, ...login });
  t.after(() => host.close().then(() => broker.close()));
  const settings = { url: broker.url, clientId: 'ours', brokerUserName: 'cdc' };
  const probe = (brokerUserPassword) => mqttPublisher.probe({ ...settings, brokerUserPassword }, t.signal);

  await probe('right');
  await assert.rejects(probe('wrong'), { code: 'MQTT_LOGIN' });
  host.client.publish('alive', 'yes');
  assert.equal((await host.waitFor(1))[0].payload, 'yes');
});
