create table if not exists quality_check_log (
    id               integer      not null,
    job_id           varchar(128) not null,
    job_name         varchar(300) not null,
    step_id          varchar(255) not null,
    "column"         text         not null,
    data_check_type  varchar(255) not null,
    check_name       text         not null,
    rule             text         not null,
    on_fail          varchar(32)  not null,
    status           varchar(32)  not null,
    ids              text         not null,
    error_type       varchar(32)  not null,
    warn_count       bigint       not null,
    error_count      bigint       not null,
    create_time      varchar(32)  not null,
    last_update_time varchar(32)  not null,
    primary key (job_id, step_id, id)
);
