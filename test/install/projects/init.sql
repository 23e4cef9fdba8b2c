create table arrivals (worker int);
create table seeded as select 42 as answer;
