-- Ids are time-ordered and come from the application, not the database. Times are Unix microseconds.

-- +goose Up
create table meta (
    name text primary key,
    value text not null
) without rowid;

-- A writer that holds an older epoch can commit nothing.
create table leases (
    name text primary key,
    epoch bigint not null
) without rowid;

create table versions (
    hash text primary key,
    created bigint not null,
    data blob not null
);

-- Arrivals too large to be stored inside a batch, or that have to wait.
create table originals (
    id integer primary key,
    port text not null,
    state text not null,
    version text not null,
    position bigint not null,
    head blob not null
);
create index originals_unfinished on originals (port, state, id) where state <> 'done';

create table chunks (
    original bigint not null,
    number bigint not null,
    data blob not null
);
create unique index chunks_in_order on chunks (original, number);

-- Which batches and workflow instances refer to an original.
create table holds (
    original bigint not null,
    holder bigint not null,
    primary key (original, holder)
) without rowid;

create table receipts (
    location text not null,
    key text not null,
    value text not null,
    held bigint not null,
    primary key (location, key)
) without rowid;

create table seen_keys (
    scope text not null,
    key text not null,
    expires bigint not null,
    primary key (scope, key)
) without rowid;
create index seen_keys_by_expiry on seen_keys (expires);

create table batches (
    id integer primary key,
    mergeable boolean not null,
    summary blob not null,
    data blob not null
);
create index batches_mergeable on batches (id) where mergeable;

-- Finished small batches with their events. A batch's id lies between first and last.
create table segments (
    first integer primary key,
    last bigint not null,
    summary blob not null,
    data blob not null
);

-- Due is 0 for new work, the time of the next try for a retry, and -1 while the original is held.
-- It is -2 while the work is parked under the correlation key of a busy workflow instance.
-- Extract is a copy of the members, where they are few of the batch.
create table work (
    port text not null,
    due bigint not null,
    id bigint not null,
    batch bigint not null,
    count bigint not null,
    tries bigint not null,
    route bigint not null,
    members blob not null,
    extract blob,
    key text not null,
    primary key (port, due, id)
) without rowid;
create index work_by_batch on work (batch);
create index work_by_key on work (port, key, due, id) where key <> '';

create table lanes (
    port text primary key,
    number bigint not null,
    attempt blob
);

create table suspended (
    batch bigint not null,
    member bigint not null,
    port text not null,
    stage text not null,
    error text not null,
    at bigint not null,
    resumed boolean not null,
    primary key (batch, member, port)
) without rowid;
create index suspended_by_port on suspended (port, resumed);

create table events (
    batch bigint not null,
    id bigint not null,
    data blob not null,
    primary key (batch, id)
) without rowid;

-- How often each worker has started on the same work without finishing any of it.
create table strikes (
    worker text primary key,
    count bigint not null
) without rowid;

-- Parts that have something to tell the operator.
create table health (
    port text not null,
    part text not null,
    failing boolean not null,
    detail text not null,
    since bigint not null,
    primary key (port, part)
) without rowid;
