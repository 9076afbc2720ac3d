package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const checkedJobs = 1000

// checkCase times etl check on a project in which no two jobs have the same SQL.
func checkCase() benchCase {
	return benchCase{name: "check-1000", verb: "check", job: "many", flags: []string{"--strict"}, output: manyJobs{}, limit: 2 * time.Second}
}

// manyJobs is that project. Its folder is named as the harness names a job file.
type manyJobs struct{}

func (manyJobs) reset(_ context.Context, d *dataset) error {
	return writeManyJobs(filepath.Join(d.dir, "many.sql"))
}

func (manyJobs) check(_ context.Context, d *dataset) error {
	if want := fmt.Sprintf("checked %d jobs: 0 errors, 0 warnings", checkedJobs); !strings.Contains(d.printed, want) {
		return fmt.Errorf("wrong output: %.300q, want %q", d.printed, want)
	}
	return nil
}

func writeManyJobs(dir string) error {
	const settings = "shop.postgres.url=postgres://etl:${env:SHOP_PASSWORD}@shop.invalid/shop\nmart.postgres.url=${vault:etl/mart#url}\n" +
		"crm.mysql.url=mysql://etl@crm.invalid/crm\napi.http.url=https://api.invalid\n"
	err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "application.properties"), []byte(settings), 0o644))
	for i := range checkedJobs {
		header := fmt.Sprintf("-- job=job_%d\n--  period=%s\n--  defaultStart=2024-01-01\n", i, []string{"1d", "1h", "1w"}[i%3])
		if i%4 == 3 {
			header += fmt.Sprintf("--  dependsOn=job_%d\n", i-3)
		}
		folder := filepath.Join(dir, fmt.Sprint("team", i%20))
		text := header + strings.ReplaceAll(jobBodies[i%len(jobBodies)], "@", fmt.Sprint(i))
		err = errors.Join(err, os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, fmt.Sprintf("job_%d.sql", i)), []byte(text), 0o644))
	}
	return err
}

const ordersOfWindow = `
-- step=orders
-- source=postgres
--  connectionName=shop
-- target=temp
--  tableName=orders
select id, customer_id, region, status, total_@ as total, paid_at, tags from orders_@
where paid_at >= '${DATA_RANGE_START}' and paid_at < '${DATA_RANGE_END}';

-- step=customers
-- source=mysql
--  connectionName=crm
-- target=temp
--  tableName=customers
select id, name, segment, country_@ as country from customers;
`

// jobBodies have @ where each job has its number.
var jobBodies = []string{ordersOfWindow + `
-- step=joined
-- target=temp
--  tableName=joined
select o.*, c.segment, upper(c.country) as country, row_number() over (partition by o.customer_id order by o.paid_at) as nth
from orders o left join customers c on c.id = o.customer_id where o.status <> 'void_@';

-- step=revenue
-- target=postgres
--  connectionName=mart
--  tableName=revenue_@
--  windowColumn=day
-- writeMode=replace
-- check
--  notNull=day,region
select paid_at::date as day, region, segment, sum(total) as total, count(*) filter (where nth = 1) as firsts_@
from joined group by all;
`, "--  dialect=spark\n" + ordersOfWindow + `
-- step=ranked
-- target=temp
--  tableName=ranked
select o.id, o.region, nvl(c.segment, 'none_@') as segment, cast(o.total as decimal(12,2)) as total,
  date_format(o.paid_at, 'yyyy-MM-dd') as day, rank() over (partition by o.region order by o.total desc) as place
from orders o join customers c on c.id = o.customer_id;

-- step=top
-- target=parquet
--  filePath=out/top_@
--  partitionBy=day
select day, region, concat_ws('/', region, segment) as label, sum(total) as total_@, collect_list(id) as ids
from ranked where place <= 10 group by day, region, segment;
`, `
-- step=load
-- source=csv
--  filePath=in/feed_@/${YEAR}${MONTH}${DAY}.csv
--  header=false
--  columns=id bigint, sku text, quantity_@ integer, price decimal(12,2), sold_at timestamp
-- target=postgres
--  connectionName=mart
--  tableName=sales_@
--  primaryKeys=id
-- writeMode=upsert
-- check
--  condition=amount >= 0
select id, trim(sku) as sku, quantity_@ * price as amount, date_trunc('day', sold_at) as day from input where sku is not null;
`, `
-- step=copy
-- source=postgres
--  connectionName=shop
-- target=parquet
--  filePath=lake/table_@/${DATA_RANGE_START}.parquet
select * from table_@ where updated_at >= '${DATA_RANGE_START}' and updated_at < '${DATA_RANGE_END}';
`, `
-- step=rate
-- source=postgres
--  connectionName=mart
-- target=variables
select max(rate) as rate, max(cursor_@) as since from rates;

-- step=tickets
-- source=http
--  connectionName=api
--  url=/tickets/@?since=${since}&until=${DATA_RANGE_END_ISO}
--  jsonPath=$.data
-- target=mysql
--  connectionName=crm
--  tableName=tickets_@
-- writeMode=append
with open as (select id, lower(state) as state, cost, opened_at from input where cost > ${rate})
select id, state, round(cost, 2) as cost_@, strftime(opened_at::timestamp, '%Y-%m') as month from open;
`, "--  dialect=spark\n" + `
-- step=events
-- source=json
--  filePath=in/events_@/${YEAR}-${MONTH}-${DAY}/*.jsonl
-- target=temp
--  tableName=events
select user_id, kind, get_json_object(payload, '$.page_@') as page, to_timestamp(at) as at from input;

-- step=sessions
-- target=hive
--  dbName=web
--  tableName=sessions_@
-- writeMode=append
select user_id, count(distinct page) as pages_@, max(if(kind = 'buy', 1, 0)) as bought,
  unix_timestamp(max(at)) - unix_timestamp(min(at)) as seconds
from events group by user_id;
`}
