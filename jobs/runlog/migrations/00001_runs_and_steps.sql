create table if not exists job_log (
    job_id           varchar(128) not null primary key,
    workflow_name    varchar(255) not null,
    period           varchar(32)  not null,
    job_name         varchar(300) not null,
    data_range_start varchar(128),
    data_range_end   varchar(128),
    job_start_time   varchar(32)  not null,
    job_end_time     varchar(32),
    status           varchar(32)  not null,
    create_time      varchar(32)  not null,
    last_update_time varchar(32)  not null,
    load_type        varchar(32)  not null,
    log_driven_type  varchar(32),
    file             text         not null,
    application_id   varchar(128),
    project_name     text         not null,
    runtime_args     text         not null,
    error            text         not null,
    env              varchar(255) not null,
    key_vars         text         not null,
    series           varchar(32)  not null,
    slot             varchar(512) not null,
    pass             varchar(64)  not null,
    origin           text         not null,
    pins             text         not null,
    finished         integer      not null,
    pending          integer      not null,
    finish_number    bigint
);

create index job_log_by_time on job_log (job_start_time);
create index job_log_by_workflow on job_log (workflow_name, job_start_time);
create index job_log_by_env on job_log (workflow_name, env, job_start_time);
create index job_log_by_status on job_log (status, workflow_name, job_start_time);
create index job_log_by_series on job_log (series, job_start_time);
create index job_log_by_slot on job_log (series, slot, job_start_time);
create index job_log_by_pending on job_log (series, pending, job_start_time);
create unique index job_log_by_finish on job_log (series, finish_number);

create table if not exists step_log (
    job_id        varchar(128) not null,
    step_id       varchar(255) not null,
    step_position integer      not null,
    status        varchar(32)  not null,
    start_time    varchar(32),
    end_time      varchar(32),
    duration      double precision not null,
    output        text         not null,
    source_count  bigint       not null,
    target_count  bigint       not null,
    success_count bigint       not null,
    failure_count bigint       not null,
    error         text         not null,
    source_type   varchar(64)  not null,
    target_type   varchar(64)  not null,
    write_mode    varchar(32)  not null,
    fingerprint   varchar(32)  not null,
    place         text         not null,
    primary key (job_id, step_id)
);

create table if not exists window_ledger (
    series        varchar(32)  not null,
    axis          varchar(64)  not null,
    span_start    bigint       not null,
    span_end      bigint       not null,
    end_mark      varchar(128) not null,
    pass          varchar(64)  not null,
    origin        text         not null,
    workflow_name varchar(255) not null,
    env           varchar(255) not null,
    key_vars      text         not null,
    primary key (series, axis, span_start)
);

create index window_ledger_by_workflow on window_ledger (workflow_name, axis);
