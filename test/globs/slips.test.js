import assert from 'node:assert/strict';
import { test } from 'node:test';
import { holdsOf } from '../../dist/host/globs/roster.js';

function holdOf(item, name, proven) {
  const table = { schema: '', name };
  return holdsOf(
    { excludedTables: [item], database: { place: {} }, locate: () => ({ file: 'all.json' }) },
    { tables: [table], proven },
  )(table);
}

test('a typo in an excluding glob holds its tables back, until it is marked as meant', () => {
  for (const [item, name] of [
    ['sesion*', 'sessions'],
    ['tpm_*', 'tmp_1'],
    ['*_bakcup', 'users_backup'],
    ['audt_*', 'audit_log'],
    ['seccret*', 'Secrets'],
    ['privite_*', 'private_notes'],
    ['public.tmp_*', 'tmp_1'],
    ['tmp_%', 'tmp_1'],
    ['tmp_.*', 'tmp_1'],
    ['tokesn', 'tokens'],
  ]) {
    const hold = holdOf(item, name);
    assert.equal(hold?.code, 'GLOB_TABLE_HELD', item);
    assert.equal(holdOf(/write "(.*)"/.exec(hold.remedy)[1], name), undefined, item);
    assert.equal(holdOf(item, name, [item]), undefined, item);
  }
});

test('a glob for tables to come holds back no other', () => {
  for (const [item, name] of [
    ['log_2031*', 'log_2030'],
    ['orders_*', 'orders'],
    ['*_backup', 'backup'],
    ['tmp_*', 'emp_pay'],
    ['temp*', 'employees'],
    ['test*', 'texts'],
    ['_*', 'users'],
  ]) {
    assert.equal(holdOf(item, name), undefined, item);
  }
});
