package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/etl-run/etl/internal/testserver"
)

// marker is in every credential, on both sides of any odd characters.
const marker = "Zq7marker"

// A leak is a credential that holds the marker, and a step that uses it and fails.
// @S@ is a secret with odd characters, @E@ is that percent-encoded, and @W@ is a plain word.
// @ECHO@ is a server that refuses every request and repeats it, and @SHUT@ refuses connections.
// @POSTGRES@ and the like are the test servers, whose password is another.
type leak struct {
	name string
	// step is a job's endpoint, as in putJobs, or a whole job or flow.
	step string
	// settings are lines of application.properties, env is variables, and flags are for the shell.
	settings, env, flags string
}

func leaks() []leak {
	const (
		postgres = "source=postgres connectionName=far tableName=t"
		mysql    = "source=mysql connectionName=far tableName=t"
		web      = "source=http connectionName=far url=/items retries=0"
		sftp     = "source=sftp connectionName=far fileNamePattern=x hdfsDir=in"
		kafka    = "source=batch_kafka connectionName=far topics=t topicMessageColumns=value"
		brokers  = "far.kafka.bootstrap.servers=@SHUT@\nfar.kafka.default.api.timeout.ms=100\n"
		vault    = "etl.vault.address=http://@ECHO@\nfar.postgres.url=${vault:secret/far#url}\n"
	)
	sink := func(kind, properties string) string {
		return "namespace: leak\nsource: [{type: file, config: {path: in.jsonl}}]\nsink: [{type: " + kind + ", mapping: [{name: a, type: string}], config: {properties: {" + properties + "}}}]"
	}
	return []leak{
		{name: "postgres login", step: postgres, env: "ETL_CONN_FAR=postgres://etl:@E@@@POSTGRES@/etl"},
		{name: "postgres URL not encoded", step: postgres, env: "ETL_CONN_FAR=postgres://etl:@S@@@SHUT@/etl"},
		{name: "postgres JDBC URL", step: postgres, settings: "far.postgres.url=jdbc:postgresql://@SHUT@/etl?password=@W@&sslmode=odd"},
		{name: "URL whose password looks like a query", step: postgres, env: "ETL_CONN_FAR=postgres://etl:@W@/a?b=c@@SHUT@/etl"},
		{name: "mysql login by --set", step: mysql, settings: "far.mysql.url=mysql://etl@@MYSQL@/etl", flags: "--set 'far.mysql.password=@S@'"},
		{name: "mysql URL not encoded", step: mysql, env: "ETL_CONN_FAR=mysql://etl:@S@@@SHUT@/etl"},
		{name: "URL of another system", step: mysql, env: "ETL_CONN_FAR=postgres://etl:@W@@@SHUT@/etl"},
		{name: "password in options", step: "target=postgres connectionName=far tableName=t options \x00password=${pw}\n-- writeMode=append\nselect 1 as a;",
			env: "ETL_CONN_FAR=postgres://etl@@POSTGRES@/etl", flags: "--var 'pw=@S@'"},
		{name: "run log", step: "target=do_nothing\nselect 1;", env: "ETL_RUNLOG_URL=mysql://etl:@E@@@MYSQL@/etl"},
		{name: "misspelt key", step: postgres, settings: "far.postgres.url=postgres://@SHUT@/etl\nfar.postgres.pasword=@W@"},
		{name: "damaged settings", step: postgres, settings: "far.postgres.url=postgres://@SHUT@/etl\nfar.postgres.password=\"@W@\"\n@W@"},
		{name: "--set without a key", step: postgres, flags: "--set @W@"},
		{name: "--var without a name", step: postgres, flags: "--var @W@"},
		{name: "--override", step: postgres, flags: "--override 'far.postgres.url=postgres://@SHUT@/etl,far.postgres.password=@W@'"},
		{name: "ENC value", step: postgres, settings: "far.postgres.url=postgres://etl@@POSTGRES@/etl", flags: `--set "far.postgres.password=$(echo @W@ | etl encrypt 2>/dev/null)"`},
		{name: "damaged ENC value", step: postgres, settings: "far.postgres.url=ENC(v1:@W@)"},
		{name: "Vault token", step: postgres, settings: vault, env: "VAULT_TOKEN=@W@"},
		{name: "Vault AppRole", step: postgres, settings: vault + "etl.vault.roleId=r@W@\netl.vault.secretId=@S@"},
		{name: "HTTP login and query", step: web, env: "ETL_CONN_FAR=http://ann:@E@@@ECHO@/?key=k@W@"},
		{name: "HTTP URL not encoded", step: web, env: "ETL_CONN_FAR=http://ann:@S@@@ECHO@/"},
		{name: "HTTP token and header", step: web + " header.X-Step=s@W@", settings: "far.http.url=http://@ECHO@\nfar.http.token=@S@\nfar.http.header.X-Key=h@W@"},
		{name: "OAuth", step: web, settings: "far.http.url=http://@ECHO@\nfar.http.oauth2.tokenUrl=http://@ECHO@/token?k=u@W@\nfar.http.oauth2.clientId=id\nfar.http.oauth2.clientSecret=@S@"},
		{name: "HTTP proxy", step: web, settings: "far.http.url=http://@SHUT@\nfar.http.proxy.host=127.0.0.1\nfar.http.proxy.port=@ECHOPORT@\nfar.http.proxy.user=u\nfar.http.proxy.password=@S@"},
		{name: "--var in a URL", step: "source=http url=http://@ECHO@/${apiKey}/items?k=${k} retries=0", flags: "--var apiKey=@W@ --var=k=k@W@"},
		{name: "--var in SQL", step: "target=console\nselect cast('${db_password}' as int);", flags: "--var 'db_password=@S@'"},
		{name: "--var in shortened SQL", step: "target=console\nselect nothing, '${token}';", flags: "--var token=" + strings.Repeat("@W@", 30)},
		{name: "--var in an HTTP retry", step: "source=http url=http://@SHUT@/${token}/items retries=1", flags: "--var token=@W@"},
		{name: "--var in a check", step: "target=console\n-- check\n--  condition=a = '${token}'\nselect 'b' as a;", flags: "--var token=@W@"},
		{name: "S3", step: "source=csv connectionName=far filePath=s3://bucket/t.csv", env: "ETL_CONN_FAR=http://etl:@E@@@S3@"},
		{name: "S3 session", step: "source=csv filePath=s3://bucket/t.csv",
			env: "AWS_ENDPOINT_URL=http://@ECHO@ AWS_REGION=x AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=@W@ AWS_SESSION_TOKEN=t@W@"},
		{name: "SFTP password", step: sftp, env: "ETL_CONN_FAR=sftp://etl:@E@@@SFTP@/?proxyHost=127.0.0.1&proxyPort=@ECHOPORT@&proxyUser=u&proxyPassword=@W@"},
		{name: "SSH key", step: sftp, settings: "far.sftp.url=sftp://etl@@SFTP@\nfar.sftp.privateKey=-----BEGIN @W@-----\nfar.sftp.passphrase=@S@"},
		{name: "FTP", step: "source=ftp connectionName=far filePath=x", env: "ETL_CONN_FAR=ftp://etl:@E@@@SHUT@"},
		{name: "Kafka login", step: kafka, settings: brokers + "far.kafka.security.protocol=SASL_PLAINTEXT\nfar.kafka.sasl.mechanism=PLAIN\n" +
			`far.kafka.sasl.jaas.config=a.PlainLoginModule required username="u" password="@W@";`},
		{name: "damaged Kafka login", step: kafka, settings: brokers + "far.kafka.security.protocol=SASL_PLAINTEXT\nfar.kafka.sasl.mechanism=PLAIN\nfar.kafka.sasl.jaas.config=password=\"@W@ x"},
		{name: "key store", step: kafka, settings: brokers + "far.kafka.security.protocol=SSL\nfar.kafka.ssl.keystore.location=in.jsonl\nfar.kafka.ssl.keystore.password=@S@"},
		{name: "workbook", step: "source=excel filePath=in.jsonl workbookPassword=@W@"},
		{name: "workbook key misspelt", step: "source=excel filePath=in.jsonl workbookPasword=@W@"},
		{name: "beside a fault in the job", step: "source=excel filePath=in.jsonl workbookPassword=@W@ workbookPassword=x@W@"},
		{name: "mail", step: "target=console\nselect error('no');", settings: "notification.smtp.password=@S@"},
		{name: "flow database", step: sink("postgresql", "host: 'jdbc:postgresql://@POSTGRES@/etl?password=u@W@', user: etl, password: '@S@', sql: 'insert into t values (%{a})'")},
		{name: "flow search", step: sink("elasticsearch", "host: 'http://u:u@W@@@ECHO@', user: etl, password: '@S@', index: i")},
		{name: "flow with a syntax error", step: sink("mysql", "password: '@W@' x, host: 'jdbc:mysql://@SHUT@/etl'")},
		{name: "flow with a wrong key", step: sink("mysql", "password: '@W@', hots: 'jdbc:mysql://u:@W@@@SHUT@/etl'")},
	}
}

// listener stands for a webhook and a lineage server. It repeats the requests that it refuses.
type listener struct {
	sync.Mutex
	heard strings.Builder
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/hook/") || strings.HasSuffix(r.URL.Path, "/lineage") {
		body, _ := io.ReadAll(r.Body)
		l.Lock()
		defer l.Unlock()
		fmt.Fprintf(&l.heard, "%s\n", body)
	}
	request, _ := httputil.DumpRequest(r, true)
	w.WriteHeader(http.StatusBadRequest)
	// Each client finds the text where its own service would put it.
	if strings.HasPrefix(r.URL.Path, "/v1/") {
		fmt.Fprintf(w, `{"errors":[%q]}`, request)
	} else {
		_, _ = w.Write(request)
	}
}

func TestSecretsStayHidden(t *testing.T) {
	t.Parallel()
	odd := marker + `/?#%&:@ +"=` + marker
	shut, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	must(t, shut.Close())
	words := []string{"@S@", odd, "@E@", strings.ReplaceAll(url.QueryEscape(odd), "+", "%20"), "@W@", marker, "@SHUT@", shut.Addr().String()}
	for _, name := range []string{"POSTGRES", "MYSQL", "S3", "SFTP"} {
		host := shut.Addr().String()
		if address, err := url.Parse(os.Getenv("ETL_TEST_" + name)); err == nil && address.Host != "" {
			host = address.Host
		}
		words = append(words, "@"+name+"@", host)
	}
	// Base64 spells the marker in one of three ways, by what comes before it.
	spellings := []string{marker}
	for i := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(marker[i:i+6])))
	}

	for _, c := range leaks() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if strings.Contains(c.step, "@POSTGRES@") {
				testserver.Postgres(t) // A flow waits for a server that is down.
			}
			var told listener
			echo := httptest.NewServer(&told)
			defer echo.Close()
			host, port := echo.Listener.Addr().String(), fmt.Sprint(echo.Listener.Addr().(*net.TCPAddr).Port)
			fill := strings.NewReplacer(append([]string{"@ECHO@", host, "@ECHOPORT@", port}, words...)...).Replace
			s := newSite(t)
			for _, variable := range append(strings.Fields(c.env), "ETL_CONN_HOOK=http://ann:@E@@@ECHO@/hook/@W@", "OPENLINEAGE_URL=http://@ECHO@", "OPENLINEAGE_API_KEY=@W@") {
				s = s.with(fill(variable))
			}
			recipient, file := testserver.NewAddress(), "leak.sql"
			var mail []string
			header := "-- job=leak\n--  notify\n--   notifyType=webhook\n--   connectionName=hook\n"
			if os.Getenv("ETL_TEST_SMTP") != "" {
				header += "--  notify\n--   recipients=" + recipient + "\n"
				mail = slices.DeleteFunc(testserver.SMTP(t), func(line string) bool { return c.name == "mail" && strings.Contains(line, "password") })
			}
			s.put("application.properties", strings.Join(append(mail, fill(c.settings)), "\n"))
			s.put("in.jsonl", `{"a":"b"}`+"\n")
			keys, rest, _ := strings.Cut(c.step, "\n")
			if strings.HasPrefix(c.step, "namespace") {
				s.put("flow.yaml", fill(c.step))
				keys, rest = "source=flow filePath=flow.yaml", ""
			} else if rest == "" {
				rest = "-- target=do_nothing"
			}
			s.put(file, fill(header+"-- step=1\n-- "+strings.NewReplacer(" ", "\n--  ", "\x00", " ").Replace(keys)+"\n"+rest))

			flags, run := " --log-level trace "+fill(c.flags), "etl run leak.sql --output json"
			if strings.HasPrefix(c.flags, "--override") {
				run = "etl single-job --name leak"
			}
			code, printed := s.shell(run + flags)
			if code <= 0 && c.name != "flow search" {
				t.Errorf("exit code %d:\n%s", code, printed)
			}
			_, planned := s.shell("etl plan leak.sql" + flags + "; etl plan leak.sql --graph" + flags)
			told.Lock()
			defer told.Unlock()
			// History and the page show only what the state folder holds.
			found := map[string]string{"the output": printed, "the plan": planned, "the webhook and lineage": told.heard.String(), "the state": stateOf(t, s.dir)}
			if mail != nil {
				found["mail"] = fmt.Sprint(testserver.Inbox(t, recipient))
			}
			for where, text := range found {
				for _, spelling := range spellings {
					if at := strings.Index(strings.ToLower(text), strings.ToLower(spelling)); at >= 0 {
						t.Errorf("%s shows the secret: %q", where, text[max(at-150, 0):min(at+50, len(text))])
					}
				}
			}
		})
	}
}

// stateOf returns the bytes of the run log, receipts, checkpoints and dead letters.
func stateOf(t *testing.T, dir string) string {
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(strings.TrimPrefix(path, dir), ".etl") {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}))
	return all.String()
}
