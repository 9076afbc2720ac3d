-- Literals
select 1, -1, 2147483648, -2147483648, 9223372036854775807, -9223372036854775808, 9223372036854775808, 1Y, -128Y, 2S, 3L, 007
select 1.5, -0.05, 0.0, 100.00, .5, 5., 007.10, 1e3, 1.5E-2, 2D, 2.5F, 3BD, 1.50BD, 1e2BD, 1.5e-3BD, 12345678901234567890.123456789012345678
select 128Y
select 123456789012345678901234567890123456789
select 1e400
select date'2023-04-05', date'2023-4', timestamp'2023-04-05 10:11:12.5', timestamp'2023-04-05T10:11:12+02:00', timestamp'2023', date'epoch', timestamp'epoch', X'0aFF', X'', X'123'
select date'2023-02-30'
select timestamp'noon'
select X'zz'
select date'today' = current_date, date'tomorrow' > date'yesterday', cast('epoch' as date)
select interval 1 day, interval '2' hour, interval -3 months, interval 1 year 2 months, interval 1 week 1 day, interval '1 day 2 hours', interval 1.25 seconds, interval 3 milliseconds 4 microseconds, interval '-5' minute
select interval '1-2' year to month, interval '-1-2' year to month, interval '1 2' day to hour, interval '1 2:3' day to minute, interval '1 2:3:4.5' day to second, interval '25:30' hour to minute, interval '2:3:4' hour to second, interval '70:05.25' minute to second, interval -'1 2' day to hour
select interval 1 month 1 day
select interval '1-12' year to month
select interval 1.5 days
select interval '1 25' day to hour
select typeof(interval 1 day 2 hours), typeof(interval '3 weeks'), typeof(interval 1 millisecond), typeof(interval 1 year 2 months), typeof(interval 2 minutes 1 day), typeof(interval '1 month')
-- Arithmetic
select a + b, a - b, a * b, a / b, a % b, a div b, -a, +a from values (7, 2), (-7, 2), (7, -2), (0, 5), (5, 0), (null, 1), (1, null) t(a, b)
select a + b, a - b, a * b, a / b, a % b, a div b from values (7Y, 2Y), (-7Y, 3Y) t(a, b)
select a + b, a - b, a * b, a / b, a % b, a div b from values (7S, 2L), (-7S, 9000000000L) t(a, b)
select a + b, a - b, a * b, a / b, a % b, -a from values (7.5D, 2D), (-7.5D, 2D), (1D, 0D), (0D, -0.0D), (double('nan'), 1D), (double('inf'), double('inf')), (1e308, 1e308), (5D, double('inf')), (null, 1D) t(a, b)
select a + b, a - b, a * b, a / b, a % b from values (1.1F, 2), (16777216F, 1), (1F, 0) t(a, b)
select a + b, a - b, a * b, a / b, a % b from values (1.1F, 2.5), (3F, 0.0) t(a, b)
select a + b, a - b, a * b, a / b, a % b, -a from values ('7', 2), (' 1.5 ', 2), ('x', 1), ('', 1), (null, 1) t(a, b)
select a + b, a - b, a * b, a / b, a % b from values ('7', '2'), ('1e2', '0') t(a, b)
select a + b, a - b, a * b, a / b, a % b from values ('7', 2.50) t(a, b)
select 1 + null, null + null, null * 1.5, null / 2, -null, null % 2L, null div 2, '3' + null
select 2147483647 + 1
select 1 + true
select 1.5D div 2
select array(1) + 1
select '7' div 2
select 7 / 2, 1 / 3, 7 div 2, -7 % 3, 2 + 3 * 4, 1 - -1, - -2, 1 / 0, 1 % 0, 1 div 0, 1Y + 1, 1Y + 1Y, 127Y + 1, 100000 * 100000L
select a & b, a | b, a ^ b, ~a from values (12, 10), (-1, 5), (0, 0), (null, 1) t(a, b)
select 1Y & 3L, 5S | 2Y, 2 ^ 3, ~0L, null & 1
select 1.5 & 1
-- Decimals
select a + b, a - b, a * b, a / b, a % b, a div b, -a from (select cast(x as decimal(10,2)) a, cast(y as decimal(5,3)) b from values ('12.34', '5.678'), ('-99999999.99', '0.001'), ('1', '0'), ('0.01', '-99.999'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(18,2)) a, cast(y as decimal(18,4)) b from values ('1234.56', '7.8912'), ('9999999999999999.99', '99999999999999.9999'), ('-0.01', '0.0003'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(18,0)) a, cast(y as decimal(18,0)) b from values ('999999999999999999', '999999999999999999'), ('-999999999999999999', '7'), (null, '1') t(x, y))
select a * (1 - b), a * (1 - b) * (1 + b), a * b, 100.00 * a / b from (select cast(x as decimal(15,2)) a, cast(y as decimal(15,2)) b from values ('104949.50', '0.10'), ('9999999999999.99', '9999999999999.99'), ('-5.55', '0.07'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(38,18)) a, cast(y as decimal(38,18)) b from values ('1.5', '2.25'), ('12345678.123456789012345678', '98765.000000000000000001'), ('-2', '3'), ('99999999999999999999', '99999999999999999999'), ('0.0000005', '1'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(38,10)) a, cast(y as decimal(38,2)) b from values ('1.0000005', '3'), ('-1234567890123456789012345678.0123456789', '0.07'), ('2', '999999999999999999999999999999999999'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(38,0)) a, cast(y as decimal(38,0)) b from values ('99999999999999999999999999999999999999', '1'), ('-99999999999999999999999999999999999999', '99999999999999999999999999999999999999'), ('10', '4'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(20,4)) a, cast(y as decimal(12,6)) b from values ('1000000.1234', '3.141593'), ('-0.0001', '999999.999999'), ('5', '0'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(3,3)) a, cast(y as decimal(38,37)) b from values ('0.125', '2.5'), ('-0.999', '0.0000000000000000000000000000000000001'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from (select cast(x as decimal(28,6)) a, cast(y as decimal(28,6)) b from values ('19.99', '3'), ('1234567890123456789012.345678', '1234567890123.456789'), ('-0.000001', '0.5'), (null, '1') t(x, y))
select a + b, a - b, a * b, a / b, a % b from values (12.34, 5), (-0.05, 3), (1.00, 0) t(a, b)
select a + b, a - b, a * b, a / b, a % b from values (12.34, 5L) t(a, b)
select a + b, a - b, a * b, a / b, a % b from values (5Y, 12.34) t(a, b)
select a + b, a - b, a * b, a / b, a % b from values (12.34, 5D) t(a, b)
select v + 1, v * 100, v / 3, 1 - v, 1000L * v, v % 2, v * 2Y, v * 2S, v * -10, v / 0, v + cast(1 as int), v * (1 + 1), v * 0 from values (12.34), (-0.07), (null) t(v)
select 1.0 / 3, 2 / 3.0, 0.1 + 0.2, 1.10 * 1.10, 10.0 / 4, -1.0 / 8, 5.5 % 2, 5.5 div 2, 1 / 7.000000, 0.06 - 0.01
select sum(v) / count(v), sum(v) * 1.1, sum(v) / sum(v * v), sum(v) - 0.001, 100.00 * sum(v) / sum(v + 1) from values (12.34), (56.78), (null) t(v)
-- Comparisons
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (1, 1L), (1, 2L), (null, 1L), (null, null) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('a', 'B'), ('é', 'z'), ('', ' '), ('10', '9'), ('a ', 'a') t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('1', 1), ('1.7', 1), (' 2 ', 10), ('x', 1), ('3000000000', 1), (null, null) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('1.50', 1.5), ('1.501', 1.5), ('x', 1.5) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('1.1', 1.1F), ('2', 1F) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('2023-4-5', date'2023-04-05'), ('2023-04-05 10:00:00', date'2023-04-05'), ('x', date'2023-04-05'), ('2023', date'2023-04-05') t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('2023-04-05', timestamp'2023-04-05 00:00:00'), ('2023-04-05 10:00', timestamp'2023-04-05 09:00:00'), ('x', timestamp'2023-04-05 00:00:00') t(a, b)
set time zone 'Europe/Berlin'; select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (date'2023-04-05', timestamp'2023-04-05 00:00:00'), (date'2023-04-05', timestamp'2023-04-05 00:00:01') t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values ('true', true), ('no', true), ('x', false) t(a, b)
select a = b, a <> b, a <=> b, b = a, a = 1, a = 0, a = 2, true = b from values (true, 1), (true, 2), (false, 0), (null, 1), (null, null) t(a, b)
select true < 1
select date'2023-04-05' = 20230405
select timestamp'2023-04-05' > 1
select map(1, 1) = map(1, 1)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (double('nan'), double('nan')), (double('nan'), double('inf')), (0D, -0.0D), (1D, double('nan')) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b, a = 0.1, a = 0.1D from values (0.1F, 0.1D), (0.5F, 0.5D) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (16777217, 16777216F) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (9007199254740993L, 9007199254740992D) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b, b > 1.5, b = 2.0, b <= -0.5, a >= 2 from values (1.50, 1), (2.00, 2), (-0.01, 0) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from (select cast(x as decimal(38,0)) a, cast(y as decimal(38,20)) b from values ('1', '1.00000000000000000001'), ('99999999999999999999999999999999999999', '1'), ('2', '1.5'), (null, '1') t(x, y))
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b, a > 1, a = 1.004, b > 0.001 from (select cast(x as decimal(38,18)) a, cast(y as decimal(38,2)) b from values ('1.004', '1'), ('1.005', '1.01'), ('5', '999999999999999999999999999999'), (null, '1') t(x, y))
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (array(1, 2), array(1, 2)), (array(1), array(1, 0)), (array(1, null), array(1, null)), (array(null, 1), array(0, 1)), (array(2), array(1, 9)), (array(), array(null)), (null, array(1)) t(a, b)
select a = b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b from values (named_struct('x', 1, 'y', 'a'), named_struct('x', 1, 'y', 'b')), (named_struct('x', 1, 'y', null), named_struct('x', 1, 'y', null)), (named_struct('x', null, 'y', 'z'), named_struct('x', 0, 'y', 'a')), (null, named_struct('x', 0, 'y', 'a')) t(a, b)
select (1, 'a') = (1, 'a'), (1, 2) < (1, 3), array(1) = array(1L), named_struct('a', 1, 'b', 2) = named_struct('b', 1, 'a', 2), X'01' < X'FF', 'a' = X'61', false < true, null = null, null <=> null
select interval 1 day = interval 24 hours, interval 1 year > interval 11 months, interval 1 hour < interval 61 minutes
select interval 1 day < interval 1 month
select a and b, a or b, not a from values (true, true), (true, false), (true, null), (false, null), (null, null) t(a, b)
select null and false, null or true, not null
select 1 and true
select not 'true'
-- IN, BETWEEN and CASE
select v in (1, 2), v not in (1, 2), v in (1, null), v not in (1, null), v in ('1', '03'), v in (1.0, 2.5), v in (3L, 1e0) from values (1), (3), (null) t(v)
select v in (1, 2), v in ('1', 'a'), v in (1.0), v between 1 and 2 from values ('1'), ('01'), ('1.0'), ('a'), (null) t(v)
select v in ('2023-04-05', '2023-4-6'), v between '2023-04-01' and '2023-4-5', v in (timestamp'2023-04-05 00:00:00') from values (date'2023-04-05'), (date'2023-04-06'), (null) t(v)
select (1, 'a') in ((1, 'a'), (2, 'b')), array(1) in (array(2), array(1)), null in (1), null in (null)
select true in (1)
select case when v > 1 then 'big' else v end, case when v = 1 then 1.5 when v = 2 then 100 end, case v when 1 then 1L when '2' then 2.5D else 0 end, case when v = 1 then null end from values (1), (2), (null) t(v)
select case when true then date'2023-04-05' else timestamp'2023-01-01 10:00:00' end, case when true then date'2023-04-05' else 'x' end, case when true then 1.10 else 'x' end, case when false then array(1) else array(2.5) end, case when true then 1F else 2.5 end, case when true then 1F else 2L end
select case when true then 1 else true end
select case when 1 then 2 end
select case when true then 'a' else false end
select case when true then 1 else date'2023-04-05' end
-- Dates and intervals
select v + 1, 1 + v, v - 31, v + 1Y, v - date'2023-01-01', v + interval 1 month, v - interval 1 year, v + interval 2 days, v + interval 24 hours, v - interval 1 day 1 second, interval 1 day + v, v + '3' from values (date'2024-01-31'), (date'2024-02-29'), (null) t(v)
select date'2023-04-05' + 1L
select date'2023-04-05' + 1.5
select date'2023-04-05' + date'2023-04-05'
select timestamp'2023-04-05' + 1
select date'2023-04-05' + null, date'2023-04-05' - null, null - date'2023-04-05', timestamp'2023-04-05' - null, interval 1 day + null, interval 1 day * null
select v + interval 1 month, v - interval 90 minutes, v + interval 1 day, v - timestamp'2023-01-01 00:00:00.5', v - date'2024-01-01', date'2024-01-01' - v from values (timestamp'2024-01-31 10:11:12'), (null) t(v)
set time zone 'Europe/Berlin'; select v + interval 1 day, v + interval 24 hours, v + interval 23 hours, v + interval 1 day 1 hour, v + interval 1 month, v - timestamp'2023-03-20 12:00:00', v - interval 1 day, v + interval 30 minutes from values (timestamp'2023-03-25 12:00:00'), (timestamp'2023-03-25 02:30:00'), (timestamp'2023-03-27 02:30:00'), (timestamp'2023-10-28 02:30:00'), (timestamp'2023-10-30 02:30:00'), (timestamp'2023-10-29 02:45:00+01:00'), (timestamp'2023-09-29 02:30:00') t(v)
set time zone 'Europe/Berlin'; select v + interval 1 day, v + interval 36 hours, v - date'2023-03-01' from values (date'2023-03-26'), (date'2023-10-28') t(v)
select v + interval 1 day, v - interval 2 hours, interval 1 hour + v from values ('2023-04-05'), ('2023-04-05 10:11:12.5'), ('x'), (null) t(v)
select '2023-04-05' - date'2023-04-01'
select date'2023-04-05' - '2023-04-01'
select timestamp'2023-04-05 10:00:00' - '2023-04-01'
select '2023-01-31' + interval 1 month
select '2023-04-05' + 1
select interval 1 day + interval 2 hours, interval 1 year - interval 1 month, -interval 3 days, typeof(interval 1 day - interval 1 minute), typeof(interval 1 year + interval 1 year), typeof(date'2023-04-05' - date'2023-04-01')
select interval 1 day * v, v * interval 1 month, interval 1 hour / v, interval 1 year / v, date'2023-04-05' + v * interval 1 day from values (2), (-7), (null) t(v)
select interval 1 day * 1.5, interval 1 month * 2.5, interval 1 second / 3, interval 1 month * -0.5D, interval 1 hour * '2', interval 3 months / 2, interval 1 day div interval 5 hours
select interval 1 day / 0
select interval 1 day + interval 1 month
select date'2023-01-31' + make_interval(0, 1, 0, 1), timestamp'2023-01-31 10:00:00' - make_interval(1, 0, 1, 0, 2), make_interval(0, 1) + make_interval(0, 0, 0, 2), -make_interval(1)
select count(*) from values (date'1998-09-02'), (date'1998-09-03') t(d) where d <= date'1998-12-01' - interval '90' day and d <= '1998-09-02'
-- The valid parts of cases above that Spark fails as a whole
select v + 1, 1 + v, v - 31, v + 1Y, v - date'2023-01-01', v + interval 1 month, v - interval 1 year, v + interval 2 days, v + interval 24 hours, v - interval 1 day 1 second, interval 1 day + v from values (date'2024-01-31'), (date'2024-02-29'), (null) t(v)
select (1, 'a') = (1, 'a'), (1, 2) < (1, 3), array(1) = array(1L), X'01' < X'FF', 'a' = X'61', false < true, null = null, null <=> null
select v in ('1', '3'), v in ('2'), d in ('2023-04-05', '2023-04-07'), (v, d) in ((1, date'2023-04-05')) from values (1, date'2023-04-05'), (2, date'2023-04-06'), (null, null) t(v, d)
select v * 2L, v * bigint(2), v * -(2), v * +2, v * coalesce(2), v * if(true, 2, 3) from values (1.25) t(v)
-- Random decimals
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(38,18)) a, cast(y as decimal(38,18)) b from values ('-60530.5040', '-0.59650502514555615'), ('500.26435427625', '-72914714.067583655489460'), ('-23604110712.380458882', '-911224.52043596566'), ('-0.33441941615596', '-1.233189'), ('-3177465.293697260859325', '67712481.4797416387'), ('22126.98467069774', '-09.7470190546654'), ('51096594882222.52419345949', '50410714.7535'), ('80100408.039612585258998', '433.64231796321470'), ('98145313705403.650979120721498', '5543.271820026221'), ('-0.9215211023', '2513.0207514918448356') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(38,10)) a, cast(y as decimal(18,4)) b from values ('876.43010', '-10886222414.29'), ('08213026.27081', '-032557678.'), ('-176088.67815', '85866201.3185'), ('4077556072.', '7.27'), ('-0920615.3666144', '6254418199.'), ('-0.0599', '007236.6'), ('-2840.0', '-3133807.819'), ('-20380978206.', '9437740748.5'), ('946.1', '-0914327926353.11'), ('-543.74521533', '874453302915.6822') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(18,2)) a, cast(y as decimal(18,6)) b from values ('-643.8', '0.4'), ('-039889211569.7', '-0701507965.470391'), ('0349.', '4229730464.269203'), ('-177529.3', '-272.9'), ('8490590.05', '147310.'), ('19.7', '-0.89'), ('0239192.', '-84043.913804'), ('-000927832962.73', '7589.08'), ('-9.3', '-1409.361'), ('-475.5', '200539.892004') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(10,8)) a, cast(y as decimal(30,25)) b from values ('24.6678618', '-37.12218533'), ('0.61400824', '-20.6'), ('38.427', '-0.231'), ('0.5620', '-13.2750135601642'), ('3.534893', '-2.094848410569'), ('0.12591', '380.936607686866145091319818'), ('-15.', '-6323.35109446888403385601'), ('05.39189', '19499.1790371828159225301196'), ('-1.56', '25.87333130269253'), ('72.26430', '003.1325526') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(38,37)) a, cast(y as decimal(5,0)) b from values ('0.8740162890', '-6541.'), ('0.54', '9.'), ('0.', '5.'), ('-0.69745349061', '0.'), ('-0.8992066', '-69280.'), ('9.738329666948684', '-73551.'), ('0.1', '7.'), ('0.66', '05388.'), ('0.220997076417623239079764', '-05.'), ('-0.7528081027904471438292', '-1.') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(22,2)) a, cast(y as decimal(20,0)) b from values ('-7676343808.', '0.'), ('-9538.2', '3318671.'), ('-5148213.78', '76.'), ('31971.', '3977416123.'), ('-0.', '5641647945742.'), ('66436047762.44', '830891227.'), ('-155.75', '-4926371930.'), ('-0096.6', '279528321.'), ('452936884251.', '-7276964873634.'), ('639808971.86', '0.') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(9,2)) a, cast(y as decimal(9,9)) b from values ('-2.11', '-0.31'), ('669095.62', '0.748'), ('-2.1', '0.49721571'), ('-68349.0', '0.'), ('-0.80', '0.0763834'), ('-320.2', '-0.3983241'), ('-190.9', '-0.50301966'), ('665626.47', '0.41'), ('0.7', '0.4346'), ('0.8', '-0.403599441') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(32,4)) a, cast(y as decimal(16,2)) b from values ('8640698214.254', '37617254689.'), ('0.', '0.'), ('-718403.54', '9191847427.'), ('-09783.69', '-5923372463219.'), ('-888528869305.', '779303795035.5'), ('35283.', '11173545.10'), ('3403026.02', '-5292045618393.00'), ('-99053.192', '963419920.'), ('9980.77', '1301754643.3'), ('-12160.710', '98814098643846.') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(38,30)) a, cast(y as decimal(38,4)) b from values ('71.4841420528', '3919.086'), ('-817.94222341891645547', '30421852.16'), ('-7.1166130658953269047162590758', '-90328.9785'), ('0.945550921', '-5.90'), ('864.24301245', '141581571893.48'), ('-90348785.9', '31638.601'), ('-45.01', '888062.625'), ('0.2549236159524511124', '7724.62'), ('-456432.253503', '-5429271084034.7'), ('9.6946126280899266', '-80754954786.3') t(x, y))
select a + b, a - b, a * b, a / b, a % b, a div b, a < b, cast(a as decimal(12,3)), cast(b as string), cast(a as double), cast(b as int), cast(cast(b as double) as decimal(38,20)) from (select cast(x as decimal(4,4)) a, cast(y as decimal(19,19)) b from values ('-0.723', '0.7844131550'), ('0.92', '0.'), ('-0.25', '-0.55633539650345589'), ('-0.785', '-0.39851'), ('-0.65', '0.4051567600759300'), ('0.4', '0.54117111586800737'), ('0.06', '0.43085946209'), ('0.88', '-0.9492372384721'), ('0.083', '-0.534'), ('-0.', '0.34342082115754723') t(x, y))
