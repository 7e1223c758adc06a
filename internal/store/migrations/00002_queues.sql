-- +goose Up
create table queues (
    name text primary key,
    last_sequence bigint not null
) without rowid;

-- Box says whether an entry is ready, scheduled, locked or dead. Lane is its session where that decides the order, else empty.
-- Due is when it leaves its box by itself, or 0.
create table queue_entries (
    queue text not null,
    box bigint not null,
    lane text not null,
    sequence bigint not null,
    due bigint not null,
    deliveries bigint not null,
    lock text not null,
    data blob not null,
    primary key (queue, box, lane, sequence)
) without rowid;
create index queue_entries_due on queue_entries (queue, due) where due > 0;

-- Head is no later than the session's first ready entry, and 0 when it has none.
create table queue_sessions (
    queue text not null,
    session text not null,
    head bigint not null,
    lock text not null,
    due bigint not null,
    state blob,
    primary key (queue, session)
) without rowid;
create index queue_sessions_free on queue_sessions (queue, head) where due = 0 and head > 0;
create index queue_sessions_locked on queue_sessions (queue, due) where due > 0;
