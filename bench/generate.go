package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"
)

// lineitem has the shape of TPC-H's largest table. Every tool reads these type names alike.
var lineitem = columns{
	{"l_orderkey", "bigint"}, {"l_partkey", "bigint"}, {"l_suppkey", "bigint"}, {"l_linenumber", "bigint"},
	{"l_quantity", money}, {"l_extendedprice", money}, {"l_discount", money}, {"l_tax", money},
	{"l_returnflag", "text"}, {"l_linestatus", "text"},
	{"l_shipdate", "date"}, {"l_commitdate", "date"}, {"l_receiptdate", "date"},
	{"l_shipinstruct", "text"}, {"l_shipmode", "text"}, {"l_comment", "text"},
}

// totals is the result of the group-by jobs.
var totals = columns{
	{"l_returnflag", "text"}, {"l_linestatus", "text"},
	{"quantity", "decimal(38,2)"}, {"price", "decimal(38,2)"}, {"items", "bigint"},
}

const money = "decimal(15,2)"

type column struct{ name, sqlType string }

type columns []column

// list joins the columns with commas, putting NAME and TYPE into the template for each.
func (cs columns) list(template string) string {
	parts := make([]string, len(cs))
	for i, c := range cs {
		parts[i] = strings.NewReplacer("NAME", c.name, "TYPE", c.sqlType).Replace(template)
	}
	return strings.Join(parts, ",")
}

// expected holds the right results, worked out by the generator and by none of the measured tools.
type expected struct{ lineitem, totals checksum }

var (
	instructions = []string{"DELIVER IN PERSON", "COLLECT COD", "TAKE BACK RETURN", "NONE"}
	shipModes    = []string{"AIR", "REG AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"}
	words        = strings.Fields(`pallet crate invoice dock late early sealed fragile heavy partial customs
		cleared, held. resend weekly express carton label torn signed for by the at gate night shift driver`)
)

// generate writes lineitem as CSV with a header, the same for a given number of rows.
func generate(file io.Writer, rows int) (expected, error) {
	type group struct{ flag, status string }
	type sums struct{ quantity, price, items int }
	var (
		want        expected
		out         = bufio.NewWriterSize(file, 1<<20)
		random      = rand.New(rand.NewPCG(1, 2))
		pick        = func(from ...string) string { return from[random.IntN(len(from))] }
		groups      = map[group]sums{}
		order, line = 1, 0
		dates       [2600]string
	)
	for day := range dates {
		dates[day] = time.Date(1992, 1, 1+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	fmt.Fprintln(out, lineitem.list("NAME"))
	for range rows {
		if line++; line > 1+random.IntN(12) {
			order, line = order+1+random.IntN(6), 1
		}
		units := 1 + random.IntN(50)
		quantity, price := units*100, units*(90_000+random.IntN(120_000))
		g := group{pick("A", "N", "R"), pick("F", "O")}
		shipped := random.IntN(len(dates) - 60)
		comment := pick(words...)
		for length := 11 + random.IntN(32); len(comment) < length; {
			comment += " " + pick(words...)
		}
		fields := fmt.Sprintf("%d,%d,%d,%d,%s,%s,0.%02d,0.%02d,%s,%s,%s,%s,%s,%s,%s,",
			order, 1+random.IntN(200_000), 1+random.IntN(10_000), line,
			cents(quantity), cents(price), random.IntN(11), random.IntN(9), g.flag, g.status,
			dates[shipped], dates[shipped+random.IntN(60)], dates[shipped+1+random.IntN(30)],
			pick(instructions...), pick(shipModes...))

		want.lineitem.add(fields + comment)
		s := groups[g]
		groups[g] = sums{s.quantity + quantity, s.price + price, s.items + 1}
		if strings.Contains(comment, ",") {
			comment = `"` + comment + `"`
		}
		fmt.Fprintln(out, fields+comment)
	}
	for g, s := range groups {
		want.totals.add(fmt.Sprintf("%s,%s,%s,%s,%d", g.flag, g.status, cents(s.quantity), cents(s.price), s.items))
	}
	return want, out.Flush()
}

func cents(n int) string { return fmt.Sprintf("%d.%02d", n/100, n%100) }
