create table staff (name varchar(50), id int primary key, salary decimal(18, 2), polled int);
insert into staff values ('Ada Sample', 1, 52000.50, null), ('René Exemple', 2, 61000.25, null);
