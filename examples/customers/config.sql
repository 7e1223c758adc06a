-- opens and closes are cron expressions; both null means always open.
create table receive_locations (id varchar(20) primary key, folder varchar(200), mask varchar(40), opens varchar(60), closes varchar(60));
insert into receive_locations values
  ('always', 'in/1001', '*.txt', null, null),
  ('office hours', 'in/2002', '*.txt', '0 8 * * MON-FRI', '0 17 * * *');
