package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// mergeCases write half of -rows into a table of ten times as many. psql does
// the same in the fastest SQL found, and checks nothing.
func mergeCases() []benchCase {
	staged := func(statements ...string) tool {
		return psql(pgTarget, slices.Concat([]string{
			"begin", "set local work_mem = '64MB'", "set local jit = off",
			"create temporary table s (id bigint, tier text, balance bigint) on commit drop",
			`\copy s from 'changes.csv' (format csv, header)`, "analyze s (id)",
		}, statements, []string{"commit"})...).wants(within(1.3))
	}
	return []benchCase{
		{name: "upsert", output: customers{}, peers: []tool{staged(`merge into customers t using s on t.id = s.id
			when matched then update set tier = s.tier, balance = s.balance when not matched then insert values (s.id, s.tier, s.balance)`)}},
		{name: "scd2", flags: []string{"--from", "2024-03-02", "--to", "2024-03-03"}, output: customers{history: true}, peers: []tool{staged(
			`with changed as (select s.*, t.ctid as old from s left join customers t on t.id = s.id and t.is_current
				where t.id is null or (t.tier, t.balance) is distinct from (s.tier, s.balance)),
			ended as (update customers set valid_to = '2024-03-02Z', is_current = false where ctid = any (array(select old from changed)))
			insert into customers select id, tier, balance, '2024-03-02Z', null, true from changed`)}},
	}
}

// customers is a table of narrow rows, and changes.csv with changes to it.
type customers struct{ history bool }

func (customers) sizes(d *dataset) (stored, changed int) {
	changed = max(int(d.want.lineitem.rows)/2, 1)
	return 10 * changed, changed
}

// changedID scatters the changes over the table, in no order. Every tenth is a new key.
func changedID(i, stored, changed int) int {
	const prime = 1_000_000_007
	if i%10 == 9 {
		return stored + i
	}
	return i * prime % changed * 10
}

func (c customers) reset(ctx context.Context, d *dataset) error {
	if err := d.connect(ctx, pgTarget); err != nil {
		return err
	}
	stored, changed := c.sizes(d)
	file, err := os.Create(filepath.Join(d.dir, "changes.csv"))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	fmt.Fprintln(out, "id,tier,balance")
	for i := range changed {
		fmt.Fprintf(out, "%d,gold,%[1]d\n", changedID(i, stored, changed))
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		return err
	}
	columns, key := "", "id"
	if c.history {
		columns, key = ", timestamptz '2024-03-01Z' as valid_from, null::timestamptz as valid_to, true as is_current", "id, valid_from"
	}
	_, _, err = d.run(ctx, d.client(pgTarget,
		fmt.Sprintf("create table customers with (autovacuum_enabled = false) as select id, 'tin' as tier, id %% 1000 as balance %s from generate_series(0::bigint, %d) as id", columns, stored-1),
		"alter table customers add primary key ("+key+")", "vacuum (freeze, analyze) customers", "checkpoint"))
	return err
}

func (c customers) check(ctx context.Context, d *dataset) error {
	values, kept, ended, added := "id, tier, balance", "", "", ""
	if c.history {
		values += ", extract(day from valid_from at time zone 'UTC'), extract(day from valid_to at time zone 'UTC'), is_current"
		kept, ended, added = ",1,t", ",1,2,f", ",2,t"
	}
	var want checksum
	stored, changed := c.sizes(d)
	superseded := make([]bool, stored+changed)
	for i := range changed {
		id := changedID(i, stored, changed)
		superseded[id] = true
		want.add(fmt.Sprintf("%d,gold,%[1]d%s", id, added))
	}
	for id := range stored {
		if !superseded[id] {
			want.add(fmt.Sprintf("%d,tin,%d%s", id, id%1000, kept))
		} else if c.history {
			want.add(fmt.Sprintf("%d,tin,%d%s", id, id%1000, ended))
		}
	}
	answer, _, err := d.run(ctx, d.client(pgTarget, checksumQuery(postgresHash, values, "customers"), "drop table customers"))
	if err != nil {
		return err
	}
	return want.match(answer)
}
