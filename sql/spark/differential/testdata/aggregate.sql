-- Counts
select g, count(*), count(1), count(x), count(distinct x), count(null) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select count(g, x), count(distinct g, x), count(*) filter (where x > 3), count(distinct g) filter (where x < 5) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select count(*), count(x), sum(x), avg(x), min(x), max(x), first(x), collect_list(x), collect_set(x), count_if(x > 0), stddev(x), percentile(x, 0.5) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) where x > 99
select g, count_if(x > 0), count_if(x is null), count_if(distinct x > 0) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select count_if(x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select count(r), count(distinct r), min(r), max(r) from values (named_struct('n', 1, 's', 'b')), (named_struct('n', 1, 's', null)), (named_struct('n', null, 's', 'z')), (null) t(r)
select g, approx_count_distinct(x), approx_count_distinct(x, 0.01) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select approx_count_distinct(id), approx_count_distinct(cast(id as int) % 700), approx_count_distinct(concat('k', id)) from range(5000)
-- Sums and means
select g, sum(x), sum(distinct x), avg(x), mean(x), avg(distinct x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select sum(cast(x as tinyint)), sum(cast(x as bigint)), sum(cast(x as float)), sum(cast(x as double)), avg(cast(x as float)), avg(cast(x as smallint)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select g, sum(x), avg(x), sum(distinct x), avg(distinct x), avg(-x) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x) group by g
select sum(cast(x as decimal(38,10))), avg(cast(x as decimal(38,10))), sum(cast(x as decimal(30,2))), avg(cast(x as decimal(20,0))), avg(cast(x as decimal(36,18))) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x)
select avg(x), sum(x) from values (12345678901234567890.12), (0.01), (0.01) t(x)
select sum(x * (1 - x)), avg(x * x), sum(x) / count(x), 0.2 * avg(x) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x)
select g, sum(x), avg(x), min(x), max(x) from values ('a', '1.5'), ('a', ' 2 '), ('a', 'x'), ('a', ''), ('b', 'é'), ('c', null), ('d', '1e2') t(g, x) group by g
select sum(null), avg(null), min(null), max(null)
select sum(b) from values ('a', true), ('a', false), ('b', true), ('b', null), ('c', null), ('d', false) t(g, b)
select sum(x), avg(x) from values (2147483647), (2147483647), (1) t(x)
select avg(x) from values (9223372036854775807), (9223372036854775807) t(x)
select sum(x), avg(x), min(x), max(x) from values (1.5d), (double('NaN')), (-2d), (null), (double('Infinity')) t(x)
select sum(x) filter (where g = 'a'), avg(x) filter (where g = 'b'), avg(x) filter (where false), max(x) filter (where x < 1) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x)
select sum(x), avg(x), min(x) from values (interval 1 day), (interval 2 days), (null) t(x)
select sum(x), avg(x) from values (interval 1 month), (interval 4 months) t(x)
select avg(x) from values (date'2024-01-01') t(x)
select g, try_sum(x), try_avg(x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select try_sum(x) from values (9223372036854775807), (1) t(x)
select g, try_sum(x), try_avg(x) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x) group by g
-- Extremes and picks
select g, min(x), max(x), min(distinct x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select min(s), max(s), min(d), max(ts), min(b), max(b), max(a) from values ('Zoo', date'2024-01-01', timestamp'2024-01-01 10:00:00', true, array(1, 2)), ('éa', date'1999-12-31', null, false, array(1, null)), ('', null, timestamp'2023-01-01 00:00:00', null, array(1)) t(s, d, ts, b, a)
select max(map(1, x)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select g, min_by(s, x), max_by(s, x) from values ('a', 'low', 1), ('a', 'high', 9), ('a', 'none', null), ('b', null, 5), ('b', 'two', 2), ('c', 'only', null) t(g, s, x) group by g
select max_by(x, struct(g, x)), min_by(array(x), concat(g, x)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select g, first(x), last(x), first_value(x), last_value(x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select first(x), first(x, true), first(x, false), last(x), last(x, true), first_value(x, true), last_value(x, true), first(x) ignore nulls, last(x) ignore nulls, first(x) respect nulls from values (null), (2), (3), (null) t(x)
select first(x, x > 1) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
-- Collections
select g, sort_array(collect_list(x)), sort_array(array_agg(x)), sort_array(collect_set(x)), sort_array(collect_list(distinct x)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select collect_list(x), collect_list(g) filter (where x > 3), size(collect_set(g)), concat_ws(',', sort_array(collect_set(g))) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select sort_array(collect_list(r)), sort_array(collect_set(r)) from values (named_struct('n', 1, 's', 'b')), (named_struct('n', 1, 's', null)), (named_struct('n', null, 's', 'z')), (null) t(r)
select g, map_from_entries(sort_array(collect_set(struct(x, g)))) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) where x is not null group by g
select collect_list(x) from (select x from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) order by x desc)
select collect_set(map(1, x)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
-- Booleans and bits
select g, bool_and(b), every(b), bool_or(b), any(b), some(b) from values ('a', true), ('a', false), ('b', true), ('b', null), ('c', null), ('d', false) t(g, b) group by g
select bool_and(x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select g, bit_and(x), bit_or(x), bit_xor(x), bit_xor(distinct x), bit_or(cast(x as bigint)), bit_and(cast(x as tinyint)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select bit_or(x) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x)
-- Statistics
select g, stddev(x), std(x), stddev_samp(x), stddev_pop(x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, variance(x), var_samp(x), var_pop(x), variance(distinct x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, stddev(x), var_pop(x) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x) group by g
select g, variance(x) from values ('a', '1.5'), ('a', ' 2 '), ('a', 'x'), ('a', ''), ('b', 'é'), ('c', null), ('d', '1e2') t(g, x) group by g
select stddev(x), var_pop(x) from values (1.5d), (double('NaN')), (-2d), (null), (double('Infinity')) t(x)
select g, covar_pop(x, y), covar_samp(x, y) from values ('a', 1, 2.5), ('a', 2, 4.0), ('a', 4, 4.5), ('a', null, 9.0), ('a', 7, null), ('b', 3, 1.0), ('c', null, null), ('d', 1, 5.0), ('d', 2, 5.0), ('e', 2, 1.0), ('e', 2, 3.0) t(g, x, y) group by g
select g, corr(x, y) from values ('a', 1, 2.5), ('a', 2, 4.0), ('a', 4, 4.5), ('a', null, 9.0), ('a', 7, null), ('b', 3, 1.0), ('c', null, null), ('d', 1, 5.0), ('d', 2, 5.0), ('e', 2, 1.0), ('e', 2, 3.0) t(g, x, y) where g < 'd' group by g
select g, corr(x, y) from values ('a', 1, 2.5), ('a', 2, 4.0), ('a', 4, 4.5), ('a', null, 9.0), ('a', 7, null), ('b', 3, 1.0), ('c', null, null), ('d', 1, 5.0), ('d', 2, 5.0), ('e', 2, 1.0), ('e', 2, 3.0) t(g, x, y) group by g
select g, round(skewness(x), 10), round(kurtosis(x), 10) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, round(skewness(y), 10), round(kurtosis(y), 10) from values ('a', 1, 2.5), ('a', 2, 4.0), ('a', 4, 4.5), ('a', null, 9.0), ('a', 7, null), ('b', 3, 1.0), ('c', null, null), ('d', 1, 5.0), ('d', 2, 5.0), ('e', 2, 1.0), ('e', 2, 3.0) t(g, x, y) group by g
select round(skewness(x + 1000000000), 5), round(kurtosis(x + 1000000000), 5) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select g, regr_count(y, x), regr_avgx(y, x), regr_avgy(y, x) from values ('a', 1, 2.5), ('a', 2, 4.0), ('a', 4, 4.5), ('a', null, 9.0), ('a', 7, null), ('b', 3, 1.0), ('c', null, null), ('d', 1, 5.0), ('d', 2, 5.0), ('e', 2, 1.0), ('e', 2, 3.0) t(g, x, y) group by g
select g, regr_r2(y, x) from values ('a', 1, 2.5), ('a', 2, 4.0), ('a', 4, 4.5), ('a', null, 9.0), ('a', 7, null), ('b', 3, 1.0), ('c', null, null), ('d', 1, 5.0), ('d', 2, 5.0), ('e', 2, 1.0), ('e', 2, 3.0) t(g, x, y) group by g
-- Percentiles
select g, percentile(x, 0.5), percentile(x, 0), percentile(x, 1), percentile(x, 0.33), percentile(x, array(0.25, 0.9)), percentile(distinct x, 0.5) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, percentile(x, 0.5), percentile(x, '0.75') from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x) group by g
select percentile(x, 0.5, n), percentile(x, array(0.1, 0.8), n) from values (1, 3), (5, 1), (9, 2), (20, 0), (30, null) t(x, n)
select percentile(x, 1.5) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select percentile(x, x / 10) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select g, percentile_cont(0.3) within group (order by x), percentile_cont(0.3) within group (order by x desc) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, percentile_disc(0.3) within group (order by x), percentile_disc(0.3) within group (order by x desc), percentile_disc(0.5) within group (order by x), percentile_disc(0.75) within group (order by x) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, percentile_approx(x, 0.5), approx_percentile(x, 0.25), percentile_approx(x, array(0, 0.75, 0.76, 1)), percentile_approx(x, 0.5, 1000) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x) group by g
select g, percentile_approx(x, 0.5), percentile_approx(cast(x as double), 0.9) from values ('a', 1.25), ('a', -0.10), ('a', 100.01), ('a', null), ('b', 0.01), ('b', 0.01), ('b', 0.00), ('c', null) t(g, x) group by g
select percentile_approx(id, array(0.01, 0.07, 0.1, 0.29, 0.5, 0.555, 0.99)), percentile(id, 0.555) from range(100)
select percentile_approx(d, 0.5), percentile_approx(cast(d as timestamp), 0.9) from values (date'2024-01-01'), (date'2024-03-01'), (date'2023-01-01') t(d)
select percentile_approx(x, 0.5, 0) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
-- Sketches
select histogram_numeric(x, 2) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select sum(max(x)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
-- Further edges
select avg(cast(x as decimal(11,2))), avg(cast(x as decimal(12,2))), avg(cast(x as decimal(27,20))), avg(cast(x as decimal(38,2))), avg(cast(x as decimal(38,0))), avg(cast(x as decimal(38,36))) from values (1.01), (2.00), (2.01) t(x)
select g, avg(x), avg(cast(x as decimal(15,2))), try_avg(x) from (select id div 160 as g, cast(if(id % 160 = 0, id div 160 * 2 + 1, 0) / 100 as decimal(9,2)) as x from range(6400)) group by g
select sum(x), try_sum(x), avg(x) from values (99999999999999999999999999999999999999), (1) t(x)
select sum(ts), avg(ts) from values (timestamp'2024-01-01 00:00:00'), (timestamp'2024-01-01 00:00:01') t(ts)
select percentile_disc(0.555) within group (order by id), percentile_disc(0.07) within group (order by id desc), percentile_disc(0.999) within group (order by id), percentile_cont(1) within group (order by id desc) from range(100)
select percentile_approx(id, array(0.00005, 0.0001, 0.01, 0.07, 0.14, 0.28, 0.5, 0.555, 0.9999)), percentile_approx('3', 0.5), percentile_approx(id, 1 / 3) from range(4000)
select percentile(x, 0.5), percentile(x, 0.9), percentile_approx(x, 0.9), percentile(x, 0.25) from values (1.5d), (double('NaN')), (-2d), (null), (double('Infinity')) t(x)
select count(x), min(x), collect_list(x), first(x), bool_or(x), bit_or(x), stddev(x), max_by(x, 1), percentile(x, 0.5), count_if(x) from values (null) t(x)
select max_by(x, s), min_by(m, x), max_by(x, d), min_by(d, b), first(m) from values (1, 'é', map(1, 2), 1.00000000000000000002, true), (2, 'z', map(3, 4), 1.00000000000000000001, false) t(x, s, m, d, b)
select max_by(x, k), min_by(x, k), max_by(k, x) from values (1.5, 9007199254740993.1), (2.5, 9007199254740993.2), (0.5, 9007199254740993.0) t(x, k)
select collect_list(x), array_contains(collect_set(x), 7), array_max(collect_list(x * 1.5)), array_distinct(collect_list(x)), exists(collect_list(x), v -> v = max(x)) from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
select sum(x) ignore nulls from values ('a', 4), ('a', -1), ('a', null), ('a', 4), ('a', 10), ('b', 7), ('c', null), (null, 0), (null, 3) t(g, x)
