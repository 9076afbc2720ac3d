package mysql

import (
	"net/url"
	"testing"

	"github.com/etl-run/etl/datasource"
)

func TestUserWithRightsOnOneDatabase(t *testing.T) {
	onEachServer(t, func(t *testing.T, admin db) {
		address, err := url.Parse(admin.url)
		admin.must(err)
		name := address.Path[1:]
		admin.exec("create user " + name + " identified by 'plain'; grant all on " + name + ".* to " + name)
		defer admin.exec("drop user " + name)
		address.User = url.UserPassword(name, "plain")

		d := open(t, address.String())
		d.exec("create table t (id int primary key, name varchar(3))")
		d.must(d.write(datasource.Append, "id integer, name text", []string{"1|a"}))
		d.must(d.write(datasource.Overwrite, "id integer, name text", []string{"1|b", "2|c"}))
		d.must(d.write(datasource.Upsert, "id integer, name text", []string{"2|d"}))
		d.refused(d.write(datasource.Append, "id integer, name text", []string{"3|long"}), "name")
		d.expect("select * from t order by id", "1|b", "2|d")
	})
}
