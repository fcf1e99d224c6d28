-- For psql. Changes in transactions of 100: for every ten that insert, eight update and two delete.
-- :changes is their total, a multiple of 2,000, and :base is added to every id.
select format($$
  insert into orders
  select g, 'customer ' || g %% 9973, (array['CA','NY','TX','WA'])[1 + g %% 4], 'city ' || g %% 101,
         (g %% 100000) / 100.0, g %% 17, g %% 2 = 0, timestamptz '2026-01-01 00:00+00' + g * interval '1 s',
         md5(g::text), 'SKU-' || g %% 5000
  from generate_series(%s, %s) g$$, :base + i * 100 + 1, :base + i * 100 + 100)
from generate_series(0, :changes / 2000 * 10 - 1) i \gexec

select format($$
  update orders set qty = qty + 1, state = (array['CA','NY','TX','WA'])[1 + (id / 4) %% 4]
  where id between %s and %s$$, :base + i * 100 + 1, :base + i * 100 + 100)
from generate_series(0, :changes / 2000 * 8 - 1) i \gexec

select format('delete from orders where id between %s and %s', :base + i * 100 + 1, :base + i * 100 + 100)
from generate_series(0, :changes / 2000 * 2 - 1) i \gexec
