"""Runs the jobs beside this file for each day's data interval. Needs Airflow 3, and etl on the PATH."""

from pathlib import Path

import pendulum
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param
from airflow.timetables.interval import CronDataIntervalTimetable

PROJECT = Path(__file__).parent


def etl_run(job: str, refresh: str = "false") -> BashOperator:
    return BashOperator(
        task_id=job,
        # Values travel in the environment, so the shell never reads them as code.
        bash_command='exec etl run "$JOB" --from "$FROM" --to "$TO" --refresh="$REFRESH" --output json',
        env={
            "JOB": str(PROJECT / f"{job}.sql"),
            "FROM": "{{ data_interval_start.isoformat() }}",
            "TO": "{{ data_interval_end.isoformat() }}",
            "REFRESH": refresh,
        },
        append_env=True,
        # Any exit code but 0 is retried, also 75 (try later). A retry repeats no append.
        retries=3,
    )


with DAG(
    "orders",
    # A plain cron string would give an empty interval. The zone is that of the jobs.
    schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"),
    start_date=pendulum.datetime(2024, 3, 1, tz="UTC"),
    catchup=False,
    # One runner at a time holds a job's lock.
    max_active_runs=1,
    params={"refresh": Param(False, type="boolean", description="Compute the day's revenue again")},
):
    etl_run("load_orders") >> etl_run("daily_revenue", refresh="{{ params.refresh }}")
