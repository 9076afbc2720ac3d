create table if not exists stream_log (
    job_id           varchar(128) not null,
    step_id          varchar(255) not null,
    read_count       bigint       not null,
    written_count    bigint       not null,
    dropped_count    bigint       not null,
    rejected_count   bigint       not null,
    lag_count        bigint       not null,
    last_update_time varchar(32)  not null,
    primary key (job_id, step_id)
);
