alter table job_log add column notified text;
