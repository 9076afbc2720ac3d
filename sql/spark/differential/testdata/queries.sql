-- Names
select ID, Dept, e.NAME from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select e.* from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where id > 2
select *, id + 1 as next from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select `id`, `e`.`dept` as `the dept` from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select 'success', 1, 2.5, null, true
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay), values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where nope = 1
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select x.id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id as a, a + 1 from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id as a from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where a > 1
select id, id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id from (select id, id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select a from (select id a, pay a from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select * from (select id a, pay a from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select count(*) c from (select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept)
select cast(id as string), cast(pay as bigint), (dept) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select `upper(name)`, `(id + 1)` from (select upper(name), id + 1 from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select `count(1)`, `sum(pay)` from (select count(*), sum(pay) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select a, b from (select id, name from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) t(a, b)
select * from (select id, name from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) t(a)
select s.a, s.B, s.c.d, t.s.a from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select s.* from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select t.s.c.* from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select items.k, items[0].v, items.v[1] from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select m.x, m['y'], s['a'] from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select s.nope from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select (select 1).a
select named_struct('a', 1, 'b', 'x').b
select struct(*) s from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select count(*), count(d.dept, d.city) from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select hash(*) h from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select e.id, e.e from (select 1 id, 2 e) e
select a.b from (select named_struct('b', 1) a, 2 b) a
select `a.b`, t.`a.b` from (select 1 as `a.b`) t
select 1 as `c1`, 2 as `t1`, 3 as `"q"`, 4 as `größe`
select * from values (1, 'a'), (2.5, null), (null, 'c')
select * from values 1, 2, 3 t(n)
values (1, 'a'), (2, 'b')
select * from values (1, 2), (3)
select * from values (1), ('a')
select * from values (array(1, 2)), (array(3L)), (null) t(a)
select * from range(4)
select id * 2 d from range(2, 11, 3)
select r.id from range(5, 0, -2) r
select count(*) c from range(0)
select * from range(1, 3, 1, 2) t(n)
select 1 where false
select *
from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) select id, name where pay > 100
-- Filters and ordering
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where pay
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where null
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where dept in ('a', null)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where dept not in ('a', null)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where pay between 100 and 200 and name not like 'B%'
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where pay not between 100 and 200
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where dept is distinct from 'a'
select id, (pay > 100) is true a, (pay > 100) is not false b, (pay > 100) is unknown c from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) in (('a', 100), ('b', 300))
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where name like any ('A%', '%y') or name like all ('D%', '%e')
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where name not like all ('A%', '%y')
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where sum(pay) > 1
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where row_number() over (order by id) = 1
select case dept when 'a' then 1 when 'b' then 2.5 end r, case when pay > 100 then 'big' else id end s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by pay, id
select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by pay desc, id
select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by pay nulls last, id desc
select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by 2 desc nulls first, 1
select name from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by pay * -1, id
select -id as id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id
select -id as id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by e.id
select -id as n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by n + id * 2
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by 3
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by 'x', id
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id desc limit 2
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id limit 1 + 1
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) limit 0
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) limit all
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) limit -1
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) limit id
select * from (select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id desc limit 3) order by id
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) distribute by dept
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) distribute by dept sort by id
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) cluster by id
select /*+ broadcast(d), repartition(3) */ id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select a from values (array(2)), (array(1, null)), (array(1, 0)), (null), (array()) t(a) order by a
select a from values (array(2)), (array(1, null)), (array(1, 0)), (null), (array()) t(a) order by a desc
select s from values (named_struct('a', 1, 'b', null)), (named_struct('a', null, 'b', 2)), (named_struct('a', 1, 'b', 0)) t(s) order by s
select x from values (double('nan')), (1d), (null), (double('-inf')) t(x) order by x
select x from values ('b'), ('B'), ('é'), (''), ('a') t(x) order by x
select m from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m) order by m
select distinct dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by dept
select distinct dept, pay > 100 big from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select distinct dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id
select distinct upper(dept) u from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by u desc
select distinct e.dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by e.dept
select distinct m from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
-- Grouping
select dept, count(*) n, sum(pay) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by 1 order by 2 desc, 1
select upper(dept) u, max(pay) m from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by u
select upper(dept) u, max(pay) m from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by upper(DEPT)
select id % 2 as id, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by id
select concat(upper(dept), '!') u from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by upper(dept)
select cast(name as int) n, count(*) c from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by cast(name as int)
select id, count(*) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select id, count(*) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by n
select count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by 1
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by 2
select 'x' k, 7 j, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by k, j
select 'x' k, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where false group by 'x'
select count(*) n, sum(pay) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where false
select dept, sum(pay) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having s > 250
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having count(*) > 1 and min(id) = 1
select dept, sum(pay) pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having pay > 250
select dept, sum(pay) pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having sum(pay) > 250
select dept, sum(pay) pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having max(pay) > 150
select max(pay) dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by e.dept having dept = 'a'
select sum(pay) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) having s > 1
select 1 one from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) having true
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) having id > 1
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept order by sum(pay) desc, dept
select dept, sum(pay) pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept order by sum(pay), dept
select dept, -sum(pay) pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept order by pay, dept
select count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept order by dept
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept order by id
select sum(count(*)) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select * from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) group by dept, city
select s.a, count(*) n from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m) group by s.a
select s.a from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m) group by s
select count(*) n from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m) group by m
select dept, count(*) filter (where pay > 100) a, sum(pay) filter (where id < 3) b, count(distinct pay) c from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select dept, pay, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (dept, pay)
select dept, pay, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept, pay with cube
select dept, sum(pay) s, grouping(dept) g, grouping_id() i from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept with rollup
select dept, pay, grouping_id(dept, pay) i, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by cube (dept, pay)
select dept, name, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by grouping sets ((dept), (name), ())
select dept, name, count(*) n, grouping__id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by name, dept grouping sets (dept, (dept, name))
select dept, pay, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept, rollup (pay)
select dept, pay, id, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup ((dept, pay), id)
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by grouping sets (dept, dept)
select dept, name, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept, name grouping sets (dept)
select upper(dept) u, count(dept) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (upper(dept))
select coalesce(dept, 'all') d, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (dept) having grouping(dept) = 1
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (1) order by grouping(dept), dept
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where false group by rollup (dept)
select 'x' k, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (k)
select grouping(dept) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select dept, pay, grouping_id(pay, dept) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by cube (dept, pay)
-- Joins
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept and city <> 'Oslo'
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) right outer join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) full join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept <=> d.dept
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) full join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept <=> d.dept
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) cross join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where id = 1
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay), values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where e.dept = d.dept
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where id = 2
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where id = 2
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept < d.dept or pay is null
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left semi join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left anti join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) anti join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) semi join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left semi join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (DEPT)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) right join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) full join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select dept, e.dept l, d.dept r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) full join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select d.* from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select e.* from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) full join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) natural join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) natural left join values (1) x(one)
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (id)
select * from values (1) a(k) full join values (2L) b(k) using (k) full join values (1), (2), (3) c(k) using (k)
select * from values (1), (2) a(k) join values ('1'), ('x') b(k) on a.k = b.k
select a.id, b.id boss from (select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) a join (select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) b on a.id = b.id + 1
select id, city, n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join (values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) join values ('a', 1) x(k, n) on d.dept = x.k) on e.dept = d.dept
select id, city, n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay), values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) right join values ('a', 1), ('z', 2) x(k, n) on d.dept = x.k
select id, n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay), values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) join values (1) x(n) on e.id = x.n
select id, twice from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay), lateral (select pay * 2 twice)
select id, city from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join lateral (select city from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where d.dept = e.dept) on true
select id, c from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join (select dept, 'yes' c from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)) x using (dept)
-- Subqueries
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where pay = (select max(pay) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select id, (select max(city) from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where d.dept = e.dept) c from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, (select count(*) from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where d.dept = e.dept) c from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select (select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) x
select (select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where false) x
select (select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) limit 1) x
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where exists (select 1 from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where d.dept = e.dept)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where not exists (select * from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where dept = e.dept and id < 3)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where dept in (select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city))
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where dept not in (select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city))
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where dept not in (select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where dept is not null)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where id in (select '1' union select '3')
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) in (select 'a', 100L)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select 'a', 100)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select 'b', cast(null as int))
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where id in (select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select id, dept in (select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where dept is not null) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select dept, sum(pay) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having sum(pay) > (select avg(pay) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay))
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having exists (select 1 from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where d.dept = e.dept)
with a as (select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)), b (k, n) as (select dept, count(*) from a group by dept) select id, n from a join b on dept = k
with a as (select 1 x) select * from (with a as (select 2 x) select * from a)
with a as (select 1 x) select (select max(x) from A) y, l.x, r.x z from a l, a r
with a as (select * from a) select * from a
with a as (select 1), a as (select 2) select * from a
with r as (select uuid() u) select l.u = m.u same from r l, r m
select * from nowhere
-- Set operations
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) union all select 2.5
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) union select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) order by dept
select 1 a, 'x' b union all select 'y', 2L
select null a union all select date'2024-02-29' union all select timestamp'2024-03-01 10:00:00'
select 1 a union all select 2.50 union all select 'x'
select 1 a union select true
select 1 union select 1, 2
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) intersect select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) intersect all select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where id <> 1
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) except select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) except all select dept from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city)
select dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) minus select 'a'
select 1 a union select 2 intersect select 3
select 1 a union all select 1 union select 2 union all select 2
(select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id limit 1) union all (select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by id desc limit 1) order by 1 desc limit 5
select array(1) a union all select array(2.5)
select named_struct('a', 1) s union all select named_struct('a', 2L)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) union all select 9 order by -id
-- Generators
select id, x from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view explode(xs) v as x
select id, x from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view outer explode(xs) v as x
select id, v.* from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view posexplode(xs) v
select id, p, x from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view outer posexplode(xs) v as p, x
select id, x, y from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view explode(xs) v as x lateral view explode(array(x, x * 10)) w as y where y > 1
select key, value from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m) lateral view explode(m) v
select k, v from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m) lateral view inline(items) i
select a, b from values ('{"a":1,"b":"x"}'), (null) t(j) lateral view json_tuple(j, 'a', 'b') v as a, b
select * from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view explode(xs) v as x, y
select x, count(*) n from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view explode(xs) v as x group by x
select id, explode(xs) from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select explode_outer(xs) as x, id from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select id, posexplode(xs) as (p, x) from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select explode(m) from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select inline(items) from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select stack(2, 1, 'a', 2, 'b')
select explode(xs), explode(xs) from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select explode(xs) + 1 from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select id, explode(xs) x from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) order by x desc, id limit 2
select distinct explode(xs) x from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select dept, explode(array(min(id), max(id))) x from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select explode(xs) x, count(*) over () n from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select * from explode(array(1, null))
select n from explode(array(3, 4)) t(n)
select explode(1)
select id from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) where explode(xs) = 1
-- Windows
select id, row_number() over (partition by dept order by pay desc, id) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, rank() over (order by pay) r, dense_rank() over (order by pay desc) d from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, sum(pay) over (order by dept) s, count(*) over () n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, sum(pay) over (order by id rows between 1 preceding and 1 following) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, sum(pay) over (order by id rows 2 preceding) s, max(pay) over (order by id rows between current row and unbounded following) m from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, count(*) over (order by pay range between 100 preceding and current row) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, count(*) over (order by pay desc range between current row and 100 following) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select d, count(*) over (order by d range between interval 1 day preceding and current row) n from values (date'2024-02-28'), (date'2024-02-29'), (date'2024-03-02') t(d)
select d, count(*) over (order by d range between 2 preceding and current row) n from values (date'2024-02-28'), (date'2024-02-29'), (date'2024-03-02') t(d)
select id, lag(pay) over w a, lead(pay, 1, 0) over w b from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) window w as (order by id)
select id, sum(pay) over v s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) window w as (partition by dept), v as w
select id, sum(pay) over nope from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select dept, sum(sum(pay)) over (order by dept) s, rank() over (order by count(*) desc) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select dept, count(*) over () n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having count(*) > 1
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by row_number() over (order by id desc)
select row_number() over () from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select row_number() from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select upper(name) over () from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select count(distinct pay) over () from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, row_number() over (partition by 1 order by 1, id) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, last(pay) ignore nulls over (order by id) l from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select * from (select id, row_number() over (partition by dept order by id desc) rn from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) where rn = 1
select sum(pay) over (order by id, pay range 1 preceding) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, rank() over (order by id rows between 1 preceding and current row) from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
-- Pivots
select * from (select dept, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (sum(pay) for dept in ('a', 'b' as bee, 'z'))
select * from (select id % 2 odd, dept, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (sum(pay) s, count(*) n for dept in ('a', 'b'))
select * from (select id % 2 odd, dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (count(*) for dept in ('a', 'b', null))
select * from (select dept, pay, id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (max(id) for (dept, pay) in (('a', 100) as x, ('b', 300) as y))
select * from (select name, id, dept from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (first(name) for id in (1, 2)) where dept = 'a'
select * from (select dept, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (pay for dept in ('a'))
-- Lambdas
select transform(xs, x -> x + id) r from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select transform(xs, id -> id * 2) r, transform(xs, (x, i) -> transform(xs, X -> x + i)) q from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select filter(items, i -> i.v > 1) r from values (named_struct('a', 1, 'b', 'x', 'c', named_struct('d', 2.5)), array(named_struct('k', 'p', 'v', 1), named_struct('k', 'q', 'v', 2)), map('x', 1, 'y', 2)), (null, null, null) t(s, items, m)
select dept, transform(array(1, 2), x -> x + sum(pay)) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept
select transform(xs, x -> x + 1) r, count(*) n from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) group by transform(xs, x -> x + 1)
select upper(x -> x)
-- Statements
create temporary view v as select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay); select count(*) n from V
create temp view v (a, b) as select id, name from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay); select v.a from v where b = 'Bo'
create temp view v as select 1 a; create or replace temp view v as select 2 b; select * from v
create temp view v as select 1 a; create temp view v as select 2 b; select * from v
create temp view v as select 1 a; create temp view w as select a + 1 b from v; create or replace temp view v as select 5 a; select * from w
create temp view v as select 1 a; create or replace temp view v as select a + 1 a from v; select * from v
create temp view v as select 1 a; create temp view w as select * from v; with v as (select 2 a) select * from w
create temp view v as select 1 a; drop view v; select * from v
drop view if exists v; select 1 a
create temp view v as select 1 a, 2 a; select 1
create temp view v as select 1 a; cache table v; refresh table v; uncache table v; table v
cache table v as select 3 a; select * from v
set spark.sql.shuffle.partitions = 4; set hive.exec.dynamic.partition.mode=nonstrict; select 1 a
set spark.sql.session.timeZone = Asia/Tokyo; select cast(timestamp'2024-01-01 00:00:00Z' as string) s
set time zone 'America/New_York'; select cast(timestamp'2024-07-01 00:00:00Z' as date) d
set time zone '+05:30'; select cast(timestamp'2024-07-01 00:00:00Z' as string) s
set spark.sql.parser.quotedRegexColumnNames = true; select `(pay|name)?+.+` from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
set spark.sql.parser.quotedRegexColumnNames = true; select e.`(ID)?+.+`, `city` from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) on e.dept = d.dept
use default; select current_database() d
-- More subqueries and set operations. Spark 3.3.2 needs these aliases to parse them (SPARK-42552).
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where id in (select '1' x union select '3' x)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) in (select 'a' x, 100L y)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select 'a' x, 100 y)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select 'b' x, cast(null as int) y)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select dept, 100 y from values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) where city <> 'Rome')
select 1 a union select 2 b intersect select 3 c
select 1 a union all select 1 b union select 2 c union all select 2 d
-- More names, groups and frames
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where pay > (select avg(pay) from (select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) i where i.dept = e.dept)
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (dept) having grouping(dept) = 0
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by rollup (dept) having grouping_id() = 1
select dept d, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having d = 'a' order by d
select dept d, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by d order by dept
select id + 1 x, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by x, x * 2
select upper(dept) dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by upper(dept) having dept = 'A'
select upper(dept) dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept having dept = 'a'
select upper(dept) u from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by upper(dept) having upper(dept) = 'A'
select upper(dept) u from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by upper(dept) order by upper(dept) desc
select dept, count(*) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept order by count(*) desc, max(id)
select distinct dept, count(*) over (partition by dept) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by 2, 1
select 1 k, round(avg(pay), 1) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by k
select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept) join values ('a', 7) x(dept, n) using (dept) where d.dept = x.dept
select * from (select * from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)) where dept = 'c'
select * from (select d.dept, e.dept k from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) left join values ('a', 'Oslo'), ('b', 'Rome'), ('z', null), (null, 'Lima') d(dept, city) using (dept)) t where t.dept is null
select id, x from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs) lateral view explode(xs) v as x where exists (select 1 from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where e.id = x)
select x from (select 1) lateral view outer explode(cast(null as array<int>)) v as x
select id, sum(pay) over (order by id rows between 2 following and 3 following) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, sum(pay) over (order by id rows between 1 preceding and 2 preceding) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, sum(pay) over (order by id rows between -1 preceding and 2 following) s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, count(*) over (order by id range between 1.9 preceding and current row) n from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, sum(pay) filter (where id > 1) over () s from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select id, rank() over (order by xs) r from values (1, array(1, 2)), (2, array()), (3, null), (4, array(2, null)) a(id, xs)
select id, sum(pay) over w s, s2 from (select *, max(pay) over () s2 from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) window w as (order by id)
select id, pay p, rank() over (order by p) r from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)
select t, count(*) over (order by t range between interval 1 day preceding and current row) n from values (timestamp'2024-03-30 12:00:00'), (timestamp'2024-03-31 12:00:00'), (timestamp'2024-04-01 12:00:01') v(t)
set time zone 'Europe/Berlin'; select t, count(*) over (order by t range between interval 1 day preceding and current row) n from values (timestamp'2024-10-26 12:00:00'), (timestamp'2024-10-27 12:00:00') v(t)
set time zone '+05:30'; select hour(t) h, cast(t as date) d, date_trunc('day', t) m from values (timestamp'2024-07-01 19:00:00Z') v(t)
set time zone 'GMT+8'; select hour(t) h, cast(t as date) d from values (timestamp'2024-07-01 19:00:00Z') v(t)
select * from (select id, dept, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (collect_list(pay) for dept in ('a', 'b'))
select * from (select dept, pay, id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay)) pivot (max(id) for (dept, pay) in (('a', 100), ('b', 300)))
select null a union all select null b
select a from (select null a) where a is null group by a order by a
select count(*) n from (select 1 a from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) group by dept)
select id from (select id, pay from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) order by pay desc, id) limit 2
-- The cases that Spark 3.3.2 cannot parse, with the aliases that get round its bug
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where id in (select '1' a union select '3' a)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) in (select 'a' d, 100L p)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select 'a' d, 100 p)
select id from values (1, 'Al', 'a', 100), (2, 'Bo', 'a', 200), (3, 'Cy', 'b', 300), (4, 'Dee', null, 100), (5, null, 'c', null) e(id, name, dept, pay) where (dept, pay) not in (select 'b' d, cast(null as int) p)
select 1 a union select 2 a intersect select 3 a
select 1 a union all select 1 a union select 2 a union all select 2 a
