-- An instance is known by the message that started it. Only one that waits or is suspended has a row.

-- +goose Up
-- Wake is when it next has something to do by itself, or 0. Busy says that a step of its was under way outside the store.
create table instances (
    batch bigint not null,
    member bigint not null,
    workflow text not null,
    version text not null,
    wake bigint not null,
    busy boolean not null,
    suspended boolean not null,
    ending boolean not null,
    data blob not null,
    primary key (batch, member, workflow)
) without rowid;
create index instances_waking on instances (workflow, wake) where wake > 0;
create index instances_busy on instances (workflow) where busy;
create index instances_by_version on instances (workflow, version);

-- Large values of an instance, written once and read when a step needs them.
create table cells (
    batch bigint not null,
    member bigint not null,
    workflow text not null,
    number bigint not null,
    data blob not null
);
create unique index cells_of_instance on cells (batch, member, workflow, number);

create table subscriptions (
    workflow text not null,
    key text not null,
    batch bigint not null,
    member bigint not null,
    primary key (workflow, key, batch, member)
) without rowid;
