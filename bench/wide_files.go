package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// fileFormat is one of etl's file types, and how the DuckDB CLI reads and writes the same.
type fileFormat struct {
	name, connector, extension string
	// keys are further lines of directives.
	keys string
	// reader is a relation, with PATH and COLUMNS to fill in. Without one, etl is timed alone and reads its own files.
	reader, options string
	// continued are the options for rows that can be added to the end of a file.
	continued string
}

var (
	csvFormat = fileFormat{name: "csv", connector: "csv", extension: ".csv", options: "format csv", continued: "format csv, header false",
		reader: `read_csv('PATH', auto_detect = false, header = true, escape = '"', columns = {COLUMNS})`}
	jsonFormat = fileFormat{name: "json", connector: "json", extension: ".jsonl", options: "format json", continued: "format json",
		reader: "read_json('PATH', format = 'newline_delimited', columns = {COLUMNS})"}
	parquetFormat = fileFormat{name: "parquet", connector: "parquet", extension: ".parquet", options: "format parquet", reader: "read_parquet('PATH')"}
	textFormat    = fileFormat{name: "hdfs", connector: "hdfs", extension: ".txt", keys: "--  separator=|\n", options: textOptions, continued: textOptions,
		reader: "read_csv('PATH', auto_detect = false, header = false, delim = '|', quote = '', escape = '', columns = {COLUMNS})"}
	excelFormat = fileFormat{name: "excel", connector: "excel", extension: ".xlsx"}
)

const textOptions = "format csv, header false, delimiter '|', quote '', escape ''"

func (f fileFormat) gzipped() fileFormat {
	f.name, f.extension = f.name+"gz", f.extension+".gz"
	f.options, f.continued = f.options+", compression gzip", f.continued+", compression gzip"
	return f
}

// fileWork is a scenario whose tools start from files, and whose result the DuckDB CLI reads back.
type fileWork struct {
	scenario
	format fileFormat
	// before and after are lines of bash that run around each tool, untimed. $0 is etl.
	before, after []string
	// peer is absent where no other program does the work.
	peer tool
	// service, if set, is a server that the tools use.
	service output
}

type fileChore struct {
	name string
	fill func(*fileWork)
}

// wideFileCases time every file format, archive and service on every shape and size.
func wideFileCases(rows int, only *regexp.Regexp) (cases []benchCase) {
	add := func(format fileFormat, shapes []shape, chores ...fileChore) {
		for _, chore := range chores {
			for _, of := range shapes {
				for _, z := range sizes {
					if name := strings.Join([]string{"wide", format.name, chore.name, of.name, z.name}, "-"); only.MatchString(name) {
						w := &fileWork{scenario: scenario{store: localStore, shape: of, rows: z.of(rows / of.share)}, format: format}
						w.flags = []string{} // Each run starts without a run log.
						chore.fill(w)
						cases = append(cases, benchCase{name: name, job: "wide", output: w, peers: referenceOf(w.peer)})
					}
				}
			}
		}
	}
	all, flat := shapes[:len(shapes)-1], []shape{narrowShape, columnsShape, nullsShape}
	many := []shape{{name: "many", columns: narrowShape.columns, share: 200, textBytes: 12, manyFiles: true}}
	halves := []shape{{name: "many", columns: narrowShape.columns, share: 400, textBytes: 12, manyFiles: true}, {name: "large", columns: narrowShape.columns, share: 10, textBytes: 12}}
	whole := []fileChore{{"read", (*fileWork).readFile}, {"overwrite", (*fileWork).overwriteFile}, {"append", (*fileWork).appendFile}}
	partitioned := []fileChore{{"partition", func(w *fileWork) { w.partition("overwrite") }}, {"partitionappend", func(w *fileWork) { w.partition("append") }}}
	for _, format := range []fileFormat{csvFormat, jsonFormat, parquetFormat} {
		add(format, all, whole...)
		add(format, many, fileChore{"read", (*fileWork).readFiles})
		add(format, halves, partitioned...)
	}
	add(csvFormat.gzipped(), all, whole...)
	add(jsonFormat.gzipped(), all, whole...)
	add(textFormat, append(flat, longShape), whole...)
	add(excelFormat, flat, whole...)

	named := func(name string, format fileFormat) fileFormat { format.name = name; return format }
	add(named("hive", parquetFormat), halves, append(partitioned, fileChore{"read", (*fileWork).readTable})...)
	add(named("zip", csvFormat), append(many, longShape), fileChore{"pack", (*fileWork).zip})
	add(named("tar", csvFormat), append(many, longShape), fileChore{"unpack", (*fileWork).untar})
	add(named("http", jsonFormat), all, fileChore{"read", (*fileWork).request}, fileChore{"download", (*fileWork).download})
	add(named("kafka", jsonFormat), []shape{narrowShape, columnsShape, nullsShape, nestedShape}, fileChore{"append", (*fileWork).produce})
	add(named("es", jsonFormat), []shape{{name: "narrow", columns: narrowShape.columns, share: 400, textBytes: 12}}, fileChore{"append", (*fileWork).index})
	return cases
}

// syncAll makes a reference's many files as durable as etl's, in the quickest way.
const syncAll = "sync --file-system out"

func referenceOf(peer tool) []tool {
	if peer.command == nil {
		return nil
	}
	return []tool{peer.wants(within(1.5))}
}

func bash(lines ...string) command {
	return command{"bash", "-e", "-o", "pipefail", "-c", strings.Join(lines, "\n")}
}

func (w *fileWork) reset(ctx context.Context, d *dataset) error {
	if err := w.scenario.reset(ctx, d); err != nil {
		return err
	}
	if w.service != nil {
		if err := w.service.reset(ctx, d); err != nil {
			return err
		}
	}
	// No tool is to wait for the writing of what was there before it.
	_, _, err := d.run(ctx, append(bash(slices.Concat([]string{"mkdir -p in"}, w.before, []string{syncAll})...), d.etl))
	return err
}

func (w *fileWork) check(ctx context.Context, d *dataset) error {
	if _, _, err := d.run(ctx, append(bash(w.after...), d.etl)); err != nil {
		return err
	}
	if w.service != nil {
		if err := w.service.check(ctx, d); err != nil {
			return err
		}
	}
	return w.scenario.check(ctx, d)
}

// beside makes lines of bash the reference.
func (w *fileWork) beside(program string, lines ...string) {
	w.peer = tool{program: program, command: func(*dataset) command { return bash(lines...) }}
}

func (w *fileWork) relation(f fileFormat, path string) string {
	return strings.NewReplacer("PATH", path, "COLUMNS", w.shape.columns.list("NAME: 'TYPE'")).Replace(f.reader)
}

func copyTo(query, path, options string) string {
	return duckdb(fmt.Sprintf("copy (%s) to '%s' (%s)", query, path, options)).shell()
}

// copyPartitions writes a folder name=VALUE for each value of key.
func (w *fileWork) copyPartitions(relation, folder, key, name string) string {
	others := fmt.Sprintf("columns(lambda c: c <> '%s')", name)
	values, options := others, w.format.options
	if w.format.connector == "json" { // The CLI partitions JSON only as text.
		values, options = "to_json(struct_pack(*"+others+"))", textOptions
	}
	return copyTo(fmt.Sprintf("select %s, %s as %s from %s", values, key, name, relation), folder, options+", partition_by "+name)
}

// once runs a line that makes path, unless an earlier run has.
func (w *fileWork) once(path, line string) string {
	w.before = append(w.before, "test -e "+path+" || { "+line+"; }")
	return path
}

func (w *fileWork) inputName(rows part) string {
	return fmt.Sprintf("in/%s-%d-%d", w.shape.name, rows.end, rows.version)
}

// input returns the path of a file with these rows.
func (w *fileWork) input(f fileFormat, rows part) string {
	path := w.inputName(rows) + f.extension
	if f.reader == "" {
		return w.once(path, runJob(w.from(parquetFormat, w.input(parquetFormat, rows))+into(f, path, "overwrite")))
	}
	return w.once(path, copyTo("from "+w.readCSV(rows), path, f.options))
}

func runJob(text string) string {
	return command{"printf", "%s", text}.shell() + ` >aside.sql; "$0" run aside.sql`
}

func (w *fileWork) from(f fileFormat, path string) string {
	step := "-- step=1\n-- source=" + f.connector + "\n--  filePath=" + path + "\n" + f.keys
	if f.connector == "parquet" {
		return step
	}
	return step + "--  columns=" + w.shape.columns.list("NAME TYPE") + "\n"
}

func into(f fileFormat, path, mode string) string {
	return "-- target=" + f.connector + "\n--  filePath=" + path + "\n" + f.keys + "-- writeMode=" + mode + "\n"
}

// leaves says where the tools write, and which rows.
func (w *fileWork) leaves(f fileFormat, path string, want ...part) {
	if f.reader == "" {
		w.after = append(w.after, runJob(w.from(f, path)+into(parquetFormat, parquetResult.name, "overwrite")))
		f, path = parquetFormat, parquetResult.name
	}
	w.result, w.want = "select "+w.shape.columns.list("NAME")+" from "+w.relation(f, path), want
}

func (w *fileWork) load(path string) {
	w.job = w.from(w.format, path) + into(parquetFormat, parquetResult.name, "overwrite")
	w.leaves(parquetFormat, parquetResult.name, w.stored())
	if w.format.reader != "" {
		w.beside("duckdb", copyTo("from "+w.relation(w.format, path), parquetResult.name, parquetFormat.options))
	}
}

func (w *fileWork) readFile() { w.load(w.input(w.format, w.stored())) }

// readFiles reads one folder of small files.
func (w *fileWork) readFiles() {
	folder := w.inputName(w.stored()) + "-" + w.format.name
	w.once(folder, w.copyPartitions(w.readCSV(w.stored()), folder, "id // 10", "file")+
		"; perl -e 'for (glob qq($ARGV[0]/*/*)) { rename $_, y{=}{}dr =~ s{/data_}{-}r =~ s{[.]\\w+$}{}r . $ARGV[1] or die } rmdir for glob qq($ARGV[0]/*=*)' "+folder+" "+w.format.extension)
	w.load(folder + "/*" + w.format.extension)
}

// writeFile has the tools write rows where the stored ones are. It returns both files.
func (w *fileWork) writeFile(mode string, rows part, want ...part) (source, target string) {
	source, target = w.input(parquetFormat, rows), "out/data"+w.format.extension
	w.before = append(w.before, "cp "+w.input(w.format, w.stored())+" "+target)
	w.job = w.from(parquetFormat, source) + into(w.format, target, mode)
	w.leaves(w.format, target, want...)
	return source, target
}

func (w *fileWork) overwriteFile() {
	if source, target := w.writeFile("overwrite", w.fresh(), w.fresh()); w.format.reader != "" {
		w.beside("duckdb", copyTo("from '"+source+"'", target, w.format.options))
	}
}

func (w *fileWork) appendFile() {
	switch source, target := w.writeFile("append", w.fresh(), w.stored(), w.fresh()); {
	case w.format.continued != "":
		w.beside("duckdb", copyTo("from '"+source+"'", "out/more", w.format.continued), "cat out/more >>"+target)
	case w.format.reader != "":
		w.beside("duckdb", copyTo("from '"+target+"' union all from '"+source+"'", target, w.format.options))
	}
}

// partition writes a folder for each ten rows of the shape many, and otherwise 30.
func (w *fileWork) partition(mode string) {
	if w.shape.moreDays = 28; w.shape.manyFiles {
		w.shape.name, w.shape.moreDays = "days", max(w.rows/10-2, 0)
	}
	source, format, target := w.input(parquetFormat, w.stored()), w.format, "out/default.db/t"
	format.keys += "--  partitionBy=day\n"
	w.job = w.from(parquetFormat, source) + into(format, target, mode)
	if w.format.name == "hive" {
		w.job = w.from(parquetFormat, source) + "-- target=hive\n--  tableName=t\n--  partitionBy=day\n-- writeMode=" + mode + "\n"
		w.before = append(w.before, "echo etl.warehouse.dir=out >application.properties")
	}
	w.beside("duckdb", "mkdir out/default.db", w.copyPartitions("'"+source+"'", target, "day", "day"), syncAll)
	// The files lack the column day.
	stored := append(columns{w.shape.columns[0]}, w.shape.columns[2:]...)
	format.reader = strings.Replace(format.reader, "COLUMNS", stored.list("NAME: 'TYPE'"), 1)
	format.reader = strings.TrimSuffix(format.reader, ")") + ", hive_partitioning = true)"
	w.leaves(format, target+"/day=*/*", w.stored())
}

func (w *fileWork) readTable() {
	w.partition("overwrite")
	w.before = append(w.before, runJob(w.job))
	w.job = "-- step=1\n" + into(parquetFormat, parquetResult.name, "overwrite") + "select * from t\n"
	w.beside("duckdb", copyTo(w.result, parquetResult.name, parquetFormat.options))
	w.leaves(parquetFormat, parquetResult.name, w.stored())
}

// splitInto cuts the stored rows into files of ten, or of one if they are long.
func (w *fileWork) splitInto(folder string) string {
	lines := 10
	if w.shape.textBytes > 1000 {
		lines = 1
	}
	return fmt.Sprintf("mkdir -p %s; tail -n +2 %s | split -a 6 -d -l %d - %[1]s/f", folder, w.file(spelling{}, w.stored()), lines)
}

// joined checks the rows that a line of bash prints.
func (w *fileWork) joined(line string) {
	w.after, w.want = []string{"{ echo " + w.shape.columns.list("NAME") + "; " + line + "; } >out/result.csv"}, []part{w.stored()}
}

func (w *fileWork) zip() {
	w.before = append(w.before, w.splitInto("out/loose"))
	w.job = transformer("ZipFiles", "fileBasePath=out/loose", "fileStart=f000000", "fileEnd=g000000", "zipFilePath=out", "zipFileName=all.zip") + "-- target=do_nothing\n"
	w.beside("zip", "zip -q -r -j -m out/all.zip out/loose")
	w.joined("unzip -p out/all.zip")
}

func (w *fileWork) untar() {
	folder := w.inputName(w.stored()) + "-tar"
	w.once(folder, w.splitInto(folder+"/loose")+"; (cd "+folder+"/loose; ls | tar -c -z -T - -f ../all.tar.gz)")
	w.job = "-- step=1\n-- source=compresstar\n--  tarPath=" + folder + "/all\n--  targetPath=out/loose\n-- target=do_nothing\n"
	w.beside("tar", "mkdir out/loose", "tar -x -z -f "+folder+"/all.tar.gz -C out/loose", syncAll)
	w.joined("find out/loose -name 'f*' -exec cat {} +")
}
