"""Records real Spark's answers to the cases in testdata. Usage: record.py [GROUP...]"""

import datetime
import json
import pathlib
import re
import sys
import tempfile

from py4j.java_gateway import get_field
from pyspark.sql import SparkSession

TESTDATA = pathlib.Path(__file__).parent / "testdata"
STATEMENT = re.compile(r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|[^;])+""")
EPOCH = datetime.datetime(1970, 1, 1)
DAY = 86_400_000_000
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.legacy.timeParserPolicy": "LEGACY",
}


def kind_of(data_type):
    name = data_type.typeName()
    return "decimal" if name.startswith("decimal") else name


def spell(data_type):
    """Spells a type as Spark does, but with one name for all intervals."""
    kind = kind_of(data_type)
    if kind == "array":
        return f"array<{spell(data_type.elementType())}>"
    if kind == "map":
        return f"map<{spell(data_type.keyType())},{spell(data_type.valueType())}>"
    if kind == "struct":
        return "struct<" + ",".join(f"{f.name()}:{spell(f.dataType())}" for f in data_type.fields()) + ">"
    return "interval" if "interval" in kind else data_type.catalogString()


def moment(micros):
    try:
        return (EPOCH + datetime.timedelta(microseconds=micros)).isoformat(" ", "microseconds")
    except OverflowError:
        return str(micros)


def elements(array, data_type):
    return [cell(array, i, data_type) for i in range(array.numElements())]


def fields(row, data_types):
    return [cell(row, i, data_type) for i, data_type in enumerate(data_types)]


def cell(row, i, data_type):
    """Reads Spark's internal value, which no calendar or zone of Python's has touched."""
    if row.isNullAt(i):
        return None
    kind, value = kind_of(data_type), row.get(i, data_type)
    if kind == "array":
        return elements(value, data_type.elementType())
    if kind == "map":
        keys = elements(value.keyArray(), data_type.keyType())
        return [list(entry) for entry in zip(keys, elements(value.valueArray(), data_type.valueType()))]
    if kind == "struct":
        return fields(value, [f.dataType() for f in data_type.fields()])
    if kind == "string":
        return bytes(value.getBytes()).decode(errors="replace")
    if kind == "decimal":
        return format(value.toJavaBigDecimal(), "f")
    if kind == "binary":
        return bytes(value).hex()
    if kind == "date":
        return moment(value * DAY)
    if kind == "timestamp":
        return moment(value)
    if kind == "interval":
        months, days, micros = (get_field(value, name) for name in ("months", "days", "microseconds"))
        return f"{months} months {days * DAY + micros} us"
    if "interval" in kind:
        return f"{value} months 0 us" if "year" in kind or "month" in kind else f"0 months {value} us"
    return repr(value).lower()


def answer(spark, case):
    session = spark.newSession()._jsparkSession
    try:
        for statement in filter(str.strip, STATEMENT.findall(case)):
            frame = session.sql(statement)
        result = frame.queryExecution().executedPlan().executeCollect()
    except Exception as error:
        cause = getattr(error, "java_exception", None)
        message = str(cause.toString() if cause else error)
        return {"sql": case, "error": re.sub(r"^Job aborted.*?driver\): |#\d+", "", message.split("\n")[0].split("Exception: ", 1)[-1])[:200] or "failed"}
    columns = list(frame.schema().fields())
    data_types = [column.dataType() for column in columns]
    return {
        "sql": case,
        "names": [column.name() for column in columns],
        "types": [spell(data_type) for data_type in data_types],
        "rows": [fields(row, data_types) for row in result],
    }


def record(spark, group, known=()):
    """Writes a group's answers. Those in known are not asked again."""
    # Tasks find their settings here, and executeCollect does not pass on the session's.
    for key, value in SETTINGS.items():
        spark.sparkContext.setLocalProperty(key, value)
    known = {old["sql"]: old for old in known}
    lines = (TESTDATA / f"{group}.sql").read_text(encoding="utf-8").split("\n")
    cases = [line.strip() for line in lines if line.strip() and not line.startswith("--")]
    answers = [known.get(case) or answer(spark, case) for case in cases]
    text = "".join(json.dumps(a, ensure_ascii=False, separators=(",", ":")) + "\n" for a in answers)
    (TESTDATA / f"{group}.jsonl").write_text(text, encoding="utf-8")
    return f"{group}: {len(answers)} cases, of which Spark fails {sum('error' in a for a in answers)}"


def main():
    with tempfile.TemporaryDirectory() as warehouse:
        builder = SparkSession.builder.master("local[1]").config("spark.sql.warehouse.dir", warehouse)
        for key, value in SETTINGS.items():
            builder = builder.config(key, value)
        spark = builder.getOrCreate()
        spark.sparkContext.setLogLevel("OFF")
        for group in sys.argv[1:] or sorted(path.stem for path in TESTDATA.glob("*.sql")):
            print(record(spark, group))


if __name__ == "__main__":
    main()
