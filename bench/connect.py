# Sends the last query of a job file to Spark Connect, with lineitem as a view.
import os
import sys

from pyspark.sql import SparkSession

url, job = sys.argv[1:]
spark = SparkSession.builder.remote(url).config("spark.sql.ansi.enabled", "false").getOrCreate()
spark.read.parquet(os.path.abspath("lineitem.parquet")).createTempView("lineitem")
query = "select " + open(job).read().split("\nselect ")[-1]
spark.sql(query).write.mode("append").parquet(os.path.abspath("out"))
spark.stop()
