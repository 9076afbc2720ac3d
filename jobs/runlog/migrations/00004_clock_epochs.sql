alter table job_log add column clock_epoch integer not null default 0;

create index job_log_by_epoch on job_log (workflow_name, clock_epoch, job_start_time);
