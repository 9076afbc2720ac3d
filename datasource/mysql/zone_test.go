package mysql

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/testserver"
)

// Berlin's 27 October 2024 has 25 hours, and rows 3 and 4 are both at 02:30.
var autumn = []string{
	"1|2024-10-26 23:59:59+02:00", "2|2024-10-27 00:00:00+02:00", "3|2024-10-27 02:30:00+02:00",
	"4|2024-10-27 02:30:00+01:00", "5|2024-10-27 23:59:59+01:00", "6|2024-10-28 00:00:00+01:00",
}

func (d db) inBerlin() {
	zone, err := time.LoadLocation("Europe/Berlin")
	d.must(err)
	d.Env.Zone = zone
	d.Env.Window = datasource.Window{Start: time.Date(2024, 10, 27, 0, 0, 0, 0, zone), End: time.Date(2024, 10, 28, 0, 0, 0, 0, zone)}
	d.must(d.write(datasource.Append, "id integer, at timestamptz", autumn, "primaryKeys=id"))
}

func TestTimestampsWithoutZoneTables(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		d.inBerlin()
		d.exec("create view plain as select * from t; create view daily as select date(at) as day from t; create view stacked as select * from daily")
		d.expect("select cast(unix_timestamp(at) as signed) from t where id in (3, 4) order by id", "1729989000", "1729992600")
		d.expect("select * from plain order by at", autumn...)
		d.expect("select id, t.at from t where t.at >= '2024-10-27 00:00:00' and `at` < '2024-10-28' order by id", autumn[1:5]...)
		d.expect("select max(at) as latest from t where at between '2024-01-01' and '2024-10-27T02:30:00+02:00'", "2024-10-27 02:30:00+02:00")
		if known, _ := d.read("select count(*) from mysql.time_zone_name"); known[0] == "0" {
			for _, query := range []string{"select date(at) from t", "select * from stacked"} {
				_, err := d.read(query)
				d.refused(err, "Europe/Berlin", "mysql_tzinfo_to_sql")
			}
		}
		d.must(d.write(datasource.Replace, "id integer, at timestamptz", autumn[3:4], "windowColumn=at"))
		d.expect("select id from t order by id", "1", "4", "6")
		d.exec("delete from t where at < '2024-10-27'")
		d.Env.Zone = time.UTC
		d.expect("select id, date(at) from t where at > '2024-10-27T02:00:00+01:00' order by id", "4|2024-10-27", "6|2024-10-27")
	})
}

func TestPin(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	z := &zones{job: berlin, offset: time.FixedZone("+01:00", 3600)}
	for statement, safe := range map[string]bool{
		"select *, date(day), now() from t where day = '2024-07-01' order by at desc": true,
		"select count(at), min(t.at), at as seen from t where at is not null":         true,
		"update t set at = now() where at < now(6)":                                   true,
		"insert into t (id) values (1)":                                               true,
		"select hour(at) from t":                                                      false,
		"select coalesce(day, at, day) from t":                                        false,
		"select at as seen from t having date(seen) = day":                            false,
		"select * from (select at as seen from t) s":                                  false,
		"select at from t union select day from u":                                    false,
		"select * from t union select * from u":                                       false,
		"select 1 from t where at > day":                                              false,
		"select 1 from t where at > '2024-07-01' + interval 1 day":                    false,
		"select 1 from t where at > '2024-10-27 02:30:00'":                            false,
		"select 1 from t where either > '2024-07-01'":                                 false,
		"select from_unixtime(id) from t":                                             false,
		"select unix_timestamp(day) from t":                                           false,
		"insert into t values (1, '2024-07-01')":                                      false,
		"insert into t (at) values ('2024-07-01')":                                    false,
		"call refresh()": false,
	} {
		pinned, obstacle := codeOf(statement).pin(stamps{"at": true, "either": false}, z)
		if (obstacle == "") != safe || safe && pinned != statement {
			t.Errorf("%s: became %s, with obstacle %q", statement, pinned, obstacle)
		}
	}
}

// ownServer starts a MariaDB that is set up unlike the shared ones.
func ownServer(t *testing.T) string {
	testserver.MariaDB(t) // skips where there are no servers
	if _, err := exec.LookPath("mariadbd"); err != nil {
		t.Skip("mariadbd is not on the PATH")
	}
	dir, err := os.MkdirTemp("", "etl") // t.TempDir is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(dir, "socket")
	server := exec.Command("mariadbd", "--no-defaults", "--datadir="+dir, "--socket="+socket, "--user=root",
		"--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=8M",
		"--local-infile=0", "--max-allowed-packet=64K", "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL")
	server.Env = append(os.Environ(), "TZ=Europe/Berlin")
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		_ = os.RemoveAll(dir)
	})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if probe, err := net.Dial("unix", socket); err == nil {
			_ = probe.Close()
			break
		}
	}
	open(t, "mariadb://root@localhost?socket="+socket).exec("create database own")
	return "mariadb://root@localhost/own?socket=" + socket
}

func TestServerInTheJobsZoneWithoutLocalInfile(t *testing.T) {
	t.Parallel()
	d := open(t, ownServer(t))
	d.inBerlin()
	d.expect("select * from t order by id", autumn...)
	d.expect("select date(at), count(*) from t group by 1 order by 1", "2024-10-26|1", "2024-10-27|4", "2024-10-28|1")
	d.expect("select id, at from t where hour(at) = 0 order by id", autumn[1], autumn[5])
	_, err := d.read("select at from t where hour(at) = 2")
	d.refused(err, `column "at"`, "happens twice")

	lines := strings.Fields(strings.Repeat(`it's\`+strings.Repeat("x", 995)+" ", 500))
	d.must(d.write(datasource.Append, "v varchar", append(lines, ""), "tableName=notes"))
	d.refused(d.write(datasource.Append, "v varchar", []string{"a", strings.Repeat("x", 70000)}, "tableName=notes"), "row 2", "max_allowed_packet")
	d.expect(`select count(v), sum(length(v)), "text" from notes`, "501|500000|text")
}
