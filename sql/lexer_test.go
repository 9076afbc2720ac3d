package sql

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var dialects = []Dialect{DuckDB, Spark, Postgres, MySQL, SQLite}

func TestLex(t *testing.T) {
	letters := map[TokenKind]string{LineComment: "c", BlockComment: "c", Hint: "h", Word: "w", Number: "n", String: "s", QuotedName: "q", Symbol: "y"}
	for _, c := range []struct {
		dialect      Dialect
		script, want string
	}{
		{Postgres, `'a''b\' "c""d"`, `s:'a''b\' q:"c""d"`},
		{Postgres, `E'a\'b' date'x' U&"a"`, `s:E'a\'b' w:date s:'x' q:U&"a"`},
		{Postgres, "e'a'\n'b\\'' , 'c\\'", `s:e'a' s:'b\'' y:, s:'c\'`},
		{Postgres, `$f$ $$ ' $f$ $1 a$$b $$$$`, `s:$f$ $$ ' $f$ y:$ n:1 w:a$$b s:$$$$`},
		{Postgres, "/* a /* b */ c */x--y\rz", `c:/* a /* b */ c */ w:x c:--y w:z`},
		{DuckDB, `[1.5e-3,.5]::x t.a`, `y:[ n:1.5e-3 y:, n:.5 y:] y::: w:x w:t y:. w:a`},
		{MySQL, `'a\'b''c' "d\"" ` + "`e``\\`", `s:'a\'b''c' s:"d\"" q:` + "`e``\\`"},
		{DuckDB, "`it's;``` x", "q:`it's;``` w:x"},
		{MySQL, "1--1 # a\n-- b\n/* /* */ 2024_x", `n:1 y:- y:- n:1 c:# a c:-- b c:/* /* */ w:2024_x`},
		{MySQL, `/*!50003 a '*/' */`, `h:/*!50003 w:a s:'*/' h:*/`},
		{Spark, `'it''s' r'\' "a\"" /*+ b */`, `s:'it' s:'s' s:r'\' s:"a\"" h:/*+ w:b h:*/`},
		{Spark, "1L 1.5bd .5f 1e2D 1e-2 db.1st 2024_x 1.a", "n:1L n:1.5bd n:.5f n:1e2D n:1e-2 w:db y:. w:1st w:2024_x n:1 y:. w:a"},
		{Spark, "-- a\\\nb\nc", "c:-- a\\\nb w:c"},
		{SQLite, "[a'b] `c` x'00' $$", "q:[a'b] q:`c` s:x'00' y:$ y:$"},
	} {
		tokens, err := c.dialect.Lex(c.script)
		var got []string
		for _, token := range tokens {
			if token.Kind != Space {
				got = append(got, letters[token.Kind]+":"+token.Text)
			}
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got %s, %v\nwant %s", c.script, strings.Join(got, " "), err, c.want)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		script  string
		offset  int
		message string
	}{
		{DuckDB, "select 'a''", 7, "string is never closed"},
		{MySQL, `select 'a\'`, 7, "string is never closed"},
		{Postgres, "do $a$ x $b$", 3, "never closed with $a$"},
		{Postgres, "x /* /* */", 2, "comment is never closed"},
		{MySQL, "x /*! y", 2, "comment is never closed"},
		{SQLite, "select [a", 7, "quoted name is never closed"},
		{MySQL, "select 1;\nDELIMITER //", 10, "belongs to the mysql client"},
	} {
		_, err := c.dialect.Split(c.script)
		if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Offset != c.offset || !strings.Contains(syntax.Message, c.message) {
			t.Errorf("%s: got %#v", c.script, err)
		}
	}
}

func TestSplitKeepsEachStatementWhole(t *testing.T) {
	for dialect, statements := range map[Dialect][]string{
		DuckDB: {"begin", "select ';', $$;$$ /* ; */ + 1", "create function f(begin) as begin", "end"},
		Postgres: {
			"begin",
			"create or replace function f() returns int language sql begin atomic select case when a then 1 end; select 2 as end; end",
			"create procedure p() begin atomic end",
			"create function g() returns int as $$ begin return 1; end $$ language plpgsql",
			"create rule r as on insert to t do also (delete from a; delete from b)",
			"create trigger g before insert on t for each row execute function f()",
		},
		SQLite: {
			"create temp trigger g after update of begin on t when case when 1 then 1 end begin update t set end = new.begin, begin = 1; select begin from t; end",
			"create table event (begin int, end int)",
			"begin transaction",
		},
		MySQL: {
			"create definer=`a`@`b` procedure if not exists p(begin int) l: begin declare continue handler for not found begin end; " +
				"if if(a,1,0) then select 1; elseif if(b,1,0) then drop table if exists t; else select repeat('a', 2); end if; " +
				"case when if(a,1,0) then if b then select 1; end if; else select case a when 1 then 2 end; end case; " +
				"if case when a then 1 end then select 1; end if; " +
				"w: while a do leave w; end while w; repeat set a = 1; until a end repeat; loop select end from t; end loop; end l",
			"create trigger g before insert on t for each row if new.a then set new.b = 1; end if",
			"create trigger h before insert on t for each row set new.begin = if(new.end, 1, 2)",
			"create function f() returns int return case when 1 then 2 end",
			"create event e on schedule every 1 day do begin delete from t; end",
			"begin not atomic for i in 1..2 do select i; end for; end",
			"/*!50003 create*/ /*!50003 trigger g before insert on t for each row begin set a = 1; end */",
			"/*!40101 set names utf8 */",
			"create view v as select event, begin from t",
			"begin",
		},
	} {
		script := "-- first\n;" + strings.Join(statements, " ; -- between\n;\n") + ";\n/* last */"
		split, err := dialect.Split(script)
		var got []string
		for _, statement := range split {
			got = append(got, script[statement.Offset:][:len(statement.Text)])
		}
		if err != nil || !slices.Equal(got, statements) {
			t.Errorf("dialect %d: %v\n%s", dialect, err, strings.Join(got, "\n"))
		}
	}
}

func TestTokensAddUpAndQuotingMakesOne(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	pieces := rapid.SampledFrom(strings.Split("' \" ` \\ $ $$ [ ] - -- # /* */ /*! e r u& 1 . ; ( é \n begin end create trigger", " "))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		for _, dialect := range dialects {
			tokens, err := dialect.Lex(text)
			joined := ""
			for _, token := range tokens {
				if token.Offset != len(joined) || token.Text == "" {
					t.Fatalf("token %+v after %q", token, joined)
				}
				joined += token.Text
			}
			if err == nil && joined != text {
				t.Fatalf("got %q", joined)
			}
			if _, splitErr := dialect.Split(text); (splitErr == nil) != (err == nil) {
				t.Fatalf("Split: %v, Lex: %v", splitErr, err)
			}
			for _, quoted := range []string{dialect.QuoteString(text), dialect.QuoteName(text)} {
				if tokens, err := dialect.Lex(quoted); err != nil || len(tokens) != 1 {
					t.Fatalf("%s is %v, %v", quoted, tokens, err)
				}
			}
		}
	})
}
